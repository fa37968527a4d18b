//! One mechanism that a listener offers, from its settings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::bearer::Validator;
use super::mechanism_prefix;
use super::scram_users::ScramUsers;
use crate::jaas::{self, Module};
use crate::sasl::Mechanism;
use crate::{ConfigError, Options, Secret, World};

const MECHANISMS: &str = "sasl.enabled.mechanisms";
const JAAS: &str = "sasl.jaas.config";

pub(super) struct Offer {
    pub(super) mechanism: Mechanism,
    pub(super) users: Users,
    pub(super) max_session: Option<Duration>,
}

pub(super) enum Users {
    Plain(BTreeMap<String, Secret>),
    Scram(ScramUsers),
    Bearer(Box<Validator>),
}

impl Offer {
    /// `options` are the listener's. Blocks.
    pub(super) fn all(
        options: &Options,
        between_nodes: Option<Mechanism>,
    ) -> Result<Vec<Offer>, ConfigError> {
        let mut offers: Vec<Offer> = Vec::new();
        let names = options.list(MECHANISMS);
        for at in 0..names.len().max(1) {
            let mechanism = Mechanism::from_setting(MECHANISMS, names.get(at).copied())?;
            if offers.iter().all(|offer| offer.mechanism != mechanism) {
                offers.push(Offer::new(mechanism, options, between_nodes == Some(mechanism))?);
            }
        }
        match between_nodes.filter(|it| offers.iter().all(|offer| offer.mechanism != *it)) {
            Some(it) => {
                Err(ConfigError(format!("nodes log in by {it}, and {MECHANISMS} lacks it")))
            }
            None => Ok(offers),
        }
    }

    fn new(
        mechanism: Mechanism,
        listeners: &Options,
        is_between_nodes: bool,
    ) -> Result<Offer, ConfigError> {
        let prefix = mechanism_prefix(mechanism);
        let options = listeners.under(&prefix);
        let (module, handler) = match mechanism {
            Mechanism::Plain => (Module::Plain, "PlainServerCallbackHandler"),
            Mechanism::Scram(_) => (Module::Scram, "ScramServerCallbackHandler"),
            Mechanism::OAuthBearer => (Module::OAuthBearer, "OAuthBearerValidatorCallbackHandler"),
        };
        options.check_class("sasl.server.callback.handler.class", &[handler])?;
        // An entry for all mechanisms counts only for those of its module.
        let is_own = listeners.get(&format!("{prefix}{JAAS}")).is_some();
        let entry = options.get(JAAS).map(jaas::parse).transpose()?;
        let entry = entry.filter(|entry| is_own || entry.module == module);
        let entry = entry.map(|entry| entry.options).unwrap_or_default();
        let listed = entry.family("user_").map(|(name, secret)| (name.to_owned(), secret.clone()));
        if entry.family("user_").any(|(name, it)| name.is_empty() || it.expose().is_empty()) {
            return Err(ConfigError(format!("{JAAS} has a user with an empty name or password")));
        }
        let users = match mechanism {
            Mechanism::Plain if entry.family("user_").next().is_none() => {
                return Err(ConfigError(format!(
                    "PLAIN has no users: add user_NAME=\"password\" to the listener's {prefix}{JAAS}"
                )));
            }
            Mechanism::Plain => Users::Plain(listed.collect()),
            Mechanism::Scram(hash) => {
                let own = entry.get("username").zip(entry.get("password"));
                let own = own.filter(|_| is_between_nodes).map(|it| (it.0.into(), it.1.into()));
                Users::Scram(ScramUsers::new(hash, own.into_iter().chain(listed)))
            }
            Mechanism::OAuthBearer => Users::Bearer(Box::new(Validator::new(&options, &entry)?)),
        };
        let max_session_ms = options.number("connections.max.reauth.ms", 0)?;
        let max_session = (max_session_ms > 0).then(|| Duration::from_millis(max_session_ms));
        Ok(Offer { mechanism, users, max_session })
    }

    pub(super) async fn prepare(&self, world: &Arc<dyn World>) -> Result<(), ConfigError> {
        match &self.users {
            Users::Bearer(validator) => validator.load(world).await.map_err(ConfigError),
            Users::Plain(_) | Users::Scram(..) => Ok(()),
        }
    }
}
