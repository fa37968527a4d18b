//! What a client proves itself with, from its settings.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::TokenSource;
use super::endpoint::Endpoint;
use super::token::Tokens;
use crate::sasl::Mechanism;
use crate::sasl::scram::{Hash, Salted};
use crate::{ConfigError, Options, Secret, World, jaas};

pub(super) enum Identity {
    Plain { user: String, password: Secret },
    Scram(Scram),
    Bearer(Tokens),
}

pub(super) struct Scram {
    pub(super) hash: Hash,
    pub(super) user: String,
    password: Secret,
    /// With the salt and iterations that it was made for, which are the same on every broker.
    salted: Mutex<Option<(Vec<u8>, u32, Salted)>>,
}

impl Identity {
    pub(super) fn new(
        world: &Arc<dyn World>,
        mechanism: Mechanism,
        options: &Options,
        tokens: Option<Box<dyn TokenSource>>,
    ) -> Result<Identity, ConfigError> {
        let jaas = options.get("sasl.jaas.config").map(jaas::parse).transpose()?;
        let jaas = jaas.map(|jaas| jaas.options).unwrap_or_default();
        if tokens.is_none() {
            check_classes(options)?;
        }
        if jaas.flag("tokenauth") {
            return Err(ConfigError("delegation tokens (tokenauth) are not supported".into()));
        }
        let user = options.get("sasl.username").or(jaas.get("username"));
        let password = options.get("sasl.password").or(jaas.get("password"));
        let login = user.zip(password).map(|(user, password)| (user.into(), password.into()));
        let login = login.ok_or_else(|| {
            ConfigError(format!("{mechanism} needs a username and a password in sasl.jaas.config"))
        });
        Ok(match mechanism {
            Mechanism::Plain => login.map(|(user, password)| Identity::Plain { user, password })?,
            Mechanism::Scram(hash) => {
                let (user, password) = login?;
                Identity::Scram(Scram { hash, user, password, salted: Mutex::default() })
            }
            Mechanism::OAuthBearer => {
                let source = match tokens {
                    Some(source) => source,
                    None => Box::new(Endpoint::new(world, options, &jaas)?),
                };
                Identity::Bearer(Tokens::new(source, extensions(options, &jaas)?))
            }
        })
    }

    pub(super) fn mechanism(&self) -> Mechanism {
        match self {
            Identity::Plain { .. } => Mechanism::Plain,
            Identity::Scram(scram) => Mechanism::Scram(scram.hash),
            Identity::Bearer(_) => Mechanism::OAuthBearer,
        }
    }
}

impl Scram {
    pub(super) async fn salted(&self, world: &Arc<dyn World>, salt: &[u8], rounds: u32) -> Salted {
        let mut known = self.salted.lock().await;
        if let Some((.., salted)) = known.as_ref().filter(|it| it.0 == salt && it.1 == rounds) {
            return salted.clone();
        }
        let (hash, password, own_salt) = (self.hash, self.password.clone(), salt.to_vec());
        let salted = world.blocking(move || hash.salt(&password, &own_salt, rounds)).await;
        *known = Some((salt.to_vec(), rounds, salted.clone()));
        salted
    }
}

fn check_classes(options: &Options) -> Result<(), ConfigError> {
    let retrievers = ["DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever"];
    options.check_class("sasl.login.class", &["DefaultLogin", "OAuthBearerRefreshingLogin"])?;
    options
        .check_class("sasl.login.callback.handler.class", &["OAuthBearerLoginCallbackHandler"])?;
    options.check_class("sasl.oauthbearer.jwt.retriever.class", &retrievers)?;
    options.check_class(
        "sasl.client.callback.handler.class",
        &["SaslClientCallbackHandler", "OAuthBearerSaslClientCallbackHandler"],
    )
}

/// Java's `extension_NAME="value"`, and librdkafka's list of `NAME=value`.
fn extensions(options: &Options, jaas: &Options) -> Result<Vec<(String, Secret)>, ConfigError> {
    let java = jaas.family("extension_").map(|(name, value)| Some((name.into(), value.clone())));
    let listed = options.list("sasl.oauthbearer.extensions").into_iter();
    let listed =
        listed.map(|it| it.split_once('=').map(|(name, value)| (name.into(), value.into())));
    let all: Option<_> = java.chain(listed).collect();
    all.ok_or_else(|| {
        ConfigError("sasl.oauthbearer.extensions must be a list of name=value".into())
    })
}
