//! The settings of TLS and SASL, which may also be given to one listener or one mechanism.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::{Configs, Key, SettingsError, quoted, table};

const PREFIX: &str = "listener.name.";
const MECHANISMS: [&str; 4] = ["plain", "scram-sha-256", "scram-sha-512", "oauthbearer"];

/// What was given for TLS and SASL, by its full name. `Debug` shows only the names.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SecuritySettings(pub(super) Arc<Configs>);

impl SecuritySettings {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Refuses a setting for a listener or a mechanism that there is not. Ignoring it could leave
    /// the one that was meant open.
    pub(super) fn check_scopes(&self, listeners: &BTreeSet<String>) -> Result<(), SettingsError> {
        let is_listener = |name: &str| listeners.contains(&name.to_ascii_uppercase());
        for (name, (scope, _)) in self.0.keys().filter_map(|name| Some((name, scoped(name)?))) {
            let parts = scope.rsplit_once('.');
            if !is_listener(scope)
                && !parts.is_some_and(|(own, last)| is_listener(own) && MECHANISMS.contains(&last))
            {
                return Err(SettingsError::Invalid(format!(
                    "{} is for {}, which is no listener in listener.security.protocol.map, nor \
                     such a listener and one of {}",
                    quoted(name),
                    quoted(scope),
                    MECHANISMS.join(", ")
                )));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for SecuritySettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// Takes `listener.name.SCOPE.KEY` apart.
pub(super) fn scoped(name: &str) -> Option<(&str, &'static Key)> {
    let rest = name.strip_prefix(PREFIX)?;
    rest.match_indices('.').find_map(|(at, _)| {
        let key = table::broker_key(&rest[at + 1..]).filter(|key| key.per_listener)?;
        Some((&rest[..at], key))
    })
}
