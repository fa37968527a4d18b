//! What stands for TLS in a build without it.

use std::io;
use std::sync::Arc;

use klamm_net::Socket;

use crate::client::Failure;
use crate::{ConfigError, Options, World};

pub(crate) enum TlsClient {}

impl TlsClient {
    pub(crate) fn new(_: &Options) -> Result<TlsClient, ConfigError> {
        Err(ConfigError("this build has no TLS: turn on the `tls` feature of `klamm`".into()))
    }

    pub(crate) async fn connect(
        &self,
        _: &Arc<dyn World>,
        _: Box<dyn Socket>,
        _: &str,
    ) -> Result<Box<dyn Socket>, Failure> {
        match *self {}
    }
}

pub(crate) fn refusal(_: &io::Error) -> Option<String> {
    None
}
