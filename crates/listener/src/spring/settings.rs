use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_client::Error;

use super::keys::Scope;
use super::quoting::shown;
use crate::listener::{Backoff, Listeners};
use crate::misconfigured;

const BOOTSTRAP: &str = "bootstrap.servers";
const DEFAULT_SERVER: &str = "localhost:9092";

/// What the keys come to. `None` leaves a builder's default.
#[derive(Clone, Default)]
pub(super) struct Settings {
    /// By Java's names, for each [`Scope`].
    pub(super) client: [BTreeMap<String, String>; 4],
    /// The keys without effect, each with the reason.
    pub(super) ignored: Vec<(String, &'static str)>,
    pub(super) listeners: Listeners,
    pub(super) retry: Retry,
    pub(super) default_topic: Option<String>,
    /// The producer's, and the template's own.
    pub(super) transaction_id_prefix: Option<String>,
    pub(super) template_transaction_id_prefix: Option<String>,
    pub(super) auto_create: Option<bool>,
    pub(super) fail_fast: Option<bool>,
    pub(super) modify_topic_configs: Option<bool>,
}

/// The keys of `retry.topic`.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Retry {
    pub(super) enabled: Option<bool>,
    pub(super) attempts: Option<u32>,
    pub(super) delay: Option<Duration>,
    pub(super) multiplier: Option<f64>,
    pub(super) max_delay: Option<Duration>,
}

impl Settings {
    /// Calls a method of the listeners' builder, if its argument is valid.
    pub(super) fn listen<T>(
        &mut self,
        method: fn(Listeners, T) -> Listeners,
        argument: Result<T, String>,
    ) -> Result<(), String> {
        self.listeners = method(self.listeners.clone(), argument?);
        Ok(())
    }

    /// The defaults are Spring Boot's.
    pub(super) fn settle_retry_topics(&mut self) {
        let Retry { enabled, attempts, delay, multiplier, max_delay } = self.retry;
        if enabled == Some(true) {
            let delay = delay.unwrap_or(Duration::from_secs(1));
            let longest = max_delay.filter(|max| !max.is_zero()).unwrap_or(Duration::from_secs(30));
            let longest = longest.max(delay);
            let backoff = Backoff::exponential(delay, longest).tries(attempts.unwrap_or(3));
            let backoff = backoff.multiplier(multiplier.unwrap_or(1.0));
            self.listeners = self.listeners.clone().retry_topics(backoff);
        } else if enabled.is_none() && self.retry != Retry::default() {
            self.ignore("spring.kafka.retry.topic.*", "it needs spring.kafka.retry.topic.enabled");
        }
    }

    pub(super) fn ignore(&mut self, key: &str, why: &'static str) {
        self.ignored.push((key.to_owned(), why));
    }

    /// A client setting of a scope, or else the common one.
    pub(super) fn get(&self, scope: Scope, name: &str) -> Option<&str> {
        let of = |scope: Scope| self.client[scope as usize].get(name);
        of(scope).or(of(Scope::Common)).map(String::as_str)
    }

    /// A scope's client settings, laid over the common ones.
    pub(super) fn all(&self, scope: Scope) -> impl Iterator<Item = (&String, &String)> {
        self.client[Scope::Common as usize].iter().chain(&self.client[scope as usize])
    }

    /// Files often name the brokers for the consumer or the producer alone, and one client serves
    /// both here.
    pub(super) fn share_servers(&mut self) -> Result<(), Error> {
        let list = |servers| str::split(servers, ',').map(str::trim).collect::<BTreeSet<_>>();
        let [consumer, producer] =
            [Scope::Consumer, Scope::Producer].map(|s| self.get(s, BOOTSTRAP));
        if let Some((consumer, producer)) = consumer.zip(producer)
            && list(consumer).is_disjoint(&list(producer))
        {
            return Err(misconfigured(format!(
                "the consumer's bootstrap-servers ({}) and the producer's ({}) have no broker in \
                 common, and one client speaks to one cluster: use a file for each",
                shown(consumer),
                shown(producer)
            )));
        }
        let servers = consumer.or(producer).unwrap_or(DEFAULT_SERVER).to_owned();
        self.client[Scope::Common as usize].insert(BOOTSTRAP.to_owned(), servers);
        Ok(())
    }

    /// The same for TLS and SASL. If the two differ, the client refuses one of them when it is built.
    pub(super) fn share_security(&mut self) {
        let is_security =
            |name: &str| ["security.", "ssl.", "sasl."].iter().any(|it| name.starts_with(it));
        for scope in [Scope::Producer, Scope::Consumer] {
            let mut own = self.client[scope as usize].clone();
            own.retain(|name, _| is_security(name));
            self.client[Scope::Common as usize].extend(own);
        }
    }
}
