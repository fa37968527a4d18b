mod logins;
mod parsers;
mod strangers;
mod tls;
mod tokens;

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use klamm_net::{BoxFuture, Socket, plain_socket};
use klamm_protocol::Uuid;

use crate::client::{Connector, Conversation, Failure};
use crate::sasl::Mechanism;
use crate::sasl::scram::{Credential, Hash};
use crate::server::{Acceptor, Admitted, Backend, NotAdmitted};
use crate::{ConfigError, Options, Protocol, System};

type Pairs<'a> = &'a [(&'a str, &'a str)];

struct NoUsers;

impl Backend for NoUsers {
    fn credential(&self, _: &str, _: Hash) -> Option<Credential> {
        None
    }

    fn any_credential(&self, _: Hash) -> Option<Credential> {
        None
    }

    fn cluster_id(&self) -> Uuid {
        Uuid([1; 16])
    }

    fn api_versions(&self, _: Bytes) -> BoxFuture<'_, Option<BytesMut>> {
        Box::pin(async { None })
    }
}

fn acceptor(protocol: &str, settings: Pairs<'_>) -> Result<Arc<Acceptor>, ConfigError> {
    let (protocol, options) = (Protocol::from_name(protocol).unwrap(), options(settings));
    Acceptor::new(Arc::new(System), "OUTSIDE", protocol, &options, None).map(Arc::new)
}

fn connector(protocol: &str, settings: Pairs<'_>) -> Result<Connector, ConfigError> {
    let (protocol, options) = (Protocol::from_name(protocol).unwrap(), options(settings));
    let mechanism = Mechanism::from_setting("sasl.mechanism", options.get("sasl.mechanism"));
    Connector::new(Arc::new(System), protocol, mechanism, &options, None)
}

fn options(settings: Pairs<'_>) -> Options {
    let delay = ("connection.failed.authentication.delay.ms", "0");
    settings.iter().copied().chain([delay]).collect()
}

/// Small, so that writes have to wait.
fn pipe() -> (Box<dyn Socket>, Box<dyn Socket>) {
    let (near, far) = tokio::io::duplex(4096);
    (plain_socket(near), plain_socket(far))
}

/// What each end makes of a connection to `localhost`.
async fn meet(
    connector: &Connector,
    acceptor: &Arc<Acceptor>,
) -> (Result<Box<dyn Socket>, Failure>, Result<Admitted, NotAdmitted>) {
    let (near, far) = pipe();
    let dial = async {
        let mut socket = connector.encrypt(near, "localhost").await?;
        connector.log_in(Conversation { socket: &mut socket, client_id: None, version: 2 }).await?;
        Ok(socket)
    };
    tokio::join!(dial, acceptor.admit(far, &NoUsers))
}

async fn principal(connector: &Connector, acceptor: &Arc<Acceptor>) -> String {
    let (dialled, admitted) = meet(connector, acceptor).await;
    assert!(dialled.is_ok(), "{:?}", dialled.err());
    admitted.unwrap().principal.as_deref().unwrap_or("nobody").to_owned()
}

async fn refusal(connector: &Connector, acceptor: &Arc<Acceptor>) -> String {
    match meet(connector, acceptor).await {
        (Err(Failure::Refused { why, .. }), Err(_)) => why,
        (dialled, admitted) => panic!("{:?} {admitted:?}", dialled.err()),
    }
}

#[track_caller]
fn says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words) && !text.contains("hunter2"), "{text}");
}
