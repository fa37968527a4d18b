//! Securing a client's connections, and the application's own source of tokens.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use klamm_net::BoxFuture;
use klamm_protocol::Timestamp;
use klamm_security::System;
use klamm_security::client::{Connector, Failure, Token, TokenSource};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::config::SecurityConfig;
use crate::shared::{AbortOnDrop, runtime_thread};
use crate::{BoxError, Error, ErrorKind, FOREVER};

/// A token for OAUTHBEARER, as a [token source](crate::ClientBuilder::token_source) gives it.
/// `Debug` does not show it.
#[derive(Clone, Debug)]
#[must_use]
pub struct BearerToken(Token);

impl BearerToken {
    /// A token without an expiry, which serves one login.
    pub fn new(token: impl Into<String>) -> BearerToken {
        BearerToken(Token { value: token.into().into(), expiry: None, extensions: Vec::new() })
    }

    /// Lets it serve every login until a fifth of the time to `expiry` is left.
    pub fn expires_at(mut self, expiry: SystemTime) -> BearerToken {
        self.0.expiry = Some(Timestamp(0) + expiry.duration_since(UNIX_EPOCH).unwrap_or_default());
        self
    }

    /// As [`expires_at`](Self::expires_at), counted from now.
    pub fn expires_in(self, lifetime: Duration) -> BearerToken {
        self.expires_at(SystemTime::now() + lifetime.min(FOREVER))
    }

    /// Sends a SASL extension with it, such as Confluent Cloud's `logicalCluster`.
    pub fn extension(mut self, name: impl Into<String>, value: impl Into<String>) -> BearerToken {
        self.0.extensions.push((name.into(), value.into().into()));
        self
    }
}

type Fetch = dyn Fn() -> BoxFuture<'static, Result<BearerToken, BoxError>> + Send + Sync;

/// The application's function that gives tokens.
#[derive(Clone)]
pub(crate) struct TokenFn(pub(crate) Arc<Fetch>);

impl fmt::Debug for TokenFn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TokenFn")
    }
}

/// Runs that function on a thread of its own. On the I/O thread it could hold up heartbeats, and
/// the application's runtime may be blocked on the very call that needs the token.
struct TokenThread {
    fetch: TokenFn,
    runtime: Handle,
    _thread: oneshot::Sender<()>,
}

impl TokenSource for TokenThread {
    fn token(&self) -> BoxFuture<'_, Result<Token, Failure>> {
        Box::pin(async {
            let fetch = self.fetch.0.clone();
            let task =
                self.runtime.spawn(async move { fetch().await.map_err(|it| it.to_string()) });
            let _stop = AbortOnDrop(task.abort_handle());
            let token = task.await.unwrap_or_else(|_| Err("it panicked".into()));
            token.map(|token| token.0).map_err(|why| {
                Failure::Passing(format!("the token source failed: {}", why.escape_debug()))
            })
        })
    }
}

/// None for plain text. It reads the files that the settings name.
pub(crate) fn connector(
    config: &SecurityConfig,
    tokens: Option<TokenFn>,
) -> Result<Option<Arc<Connector>>, Error> {
    let SecurityConfig { protocol, options } = config;
    if tokens.is_some() && !protocol.has_sasl {
        let why = "a token source needs security.protocol to be SASL_SSL or SASL_PLAINTEXT";
        return Err(Error::new(ErrorKind::Config, why));
    }
    for (family, is_used) in [("ssl.", protocol.has_tls), ("sasl.", protocol.has_sasl)] {
        if let Some((name, _)) = options.family(family).next().filter(|_| !is_used) {
            tracing::warn!("the setting {family}{name} has no effect with this security.protocol");
        }
    }
    if protocol.is_plaintext() {
        return Ok(None);
    }
    let source = tokens.map(|fetch| {
        let (runtime, _thread) = runtime_thread("klamm-tokens")?;
        Ok::<Box<dyn TokenSource>, Error>(Box::new(TokenThread { fetch, runtime, _thread }))
    });
    let made = Connector::new(
        Arc::new(System),
        *protocol,
        config.mechanism(),
        options,
        source.transpose()?,
    );
    made.map(|connector| Some(Arc::new(connector)))
        .map_err(|why| Error::new(ErrorKind::Config, why.0))
}
