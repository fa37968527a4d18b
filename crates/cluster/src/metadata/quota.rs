//! Client quotas: the rates that users and client ids are held to, and which of them applies.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::wire_structs;

wire_structs! {
    /// Replaces all the quotas of a user, a client id, or the pair of them.
    QuotaRecord(0..=0, flexible 0) {
        /// Null if the entity has no user, and empty for the default one.
        user: Option<String> [0..] null [0..],
        /// Likewise.
        client_id: Option<String> [0..] null [0..],
        /// 0 for none.
        produce_bytes_per_second: i64 [0..],
        fetch_bytes_per_second: i64 [0..],
    }
}

/// The traffic that a quota limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Flow {
    Produce,
    Fetch,
}

impl Flow {
    pub const ALL: [Flow; 2] = [Flow::Fetch, Flow::Produce];

    /// The quota's name in Kafka.
    pub fn key(self) -> &'static str {
        match self {
            Flow::Produce => "producer_byte_rate",
            Flow::Fetch => "consumer_byte_rate",
        }
    }
}

/// Whom an entity means among users, or among client ids.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Never empty.
    Named(Arc<str>),
    /// Each one that has no quota of its own, separately.
    Default,
    /// All of them together: the entity lacks this part.
    #[default]
    All,
}

impl Scope {
    fn from_stored(name: Option<String>) -> Scope {
        match name.as_deref() {
            None => Scope::All,
            Some("") => Scope::Default,
            Some(name) => Scope::Named(name.into()),
        }
    }

    fn to_stored(&self) -> Option<String> {
        match self {
            Scope::All => None,
            Scope::Default => Some(String::new()),
            Scope::Named(name) => Some(name.to_string()),
        }
    }
}

/// What has quotas.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entity {
    pub user: Scope,
    pub client_id: Scope,
}

/// An entity's quotas, in bytes a second on each broker. None is above `i64::MAX`, or zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rates([Option<u64>; 2]);

impl Rates {
    pub fn get(&self, flow: Flow) -> Option<u64> {
        self.0[flow as usize]
    }

    pub(crate) fn set(&mut self, flow: Flow, rate: Option<u64>) {
        self.0[flow as usize] = rate;
    }

    pub(crate) fn into_record(self, entity: &Entity) -> QuotaRecord {
        let stored = |flow| self.get(flow).map_or(0, |rate| rate as i64);
        QuotaRecord {
            user: entity.user.to_stored(),
            client_id: entity.client_id.to_stored(),
            produce_bytes_per_second: stored(Flow::Produce),
            fetch_bytes_per_second: stored(Flow::Fetch),
        }
    }
}

/// The quota that applies to a connection. All that get an equal one share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota<'a> {
    pub bytes_per_second: u64,
    /// None if all users share it.
    pub user: Option<&'a str>,
    /// None if all client ids share it.
    pub client_id: Option<&'a str>,
}

/// Every entity that has a quota.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quotas(BTreeMap<Entity, Rates>);

impl Quotas {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Entity, &Rates)> {
        self.0.iter()
    }

    pub fn of(&self, entity: &Entity) -> Rates {
        self.0.get(entity).copied().unwrap_or_default()
    }

    /// The most specific one, where the user counts for more than the client id.
    pub fn find<'a>(&self, flow: Flow, user: &'a str, client_id: &'a str) -> Option<Quota<'a>> {
        let scopes = |name: &str| [Scope::Named(name.into()), Scope::Default, Scope::All];
        let client_ids = scopes(client_id);
        scopes(user).into_iter().find_map(|users| {
            client_ids.iter().find_map(|clients| {
                let entity = Entity { user: users.clone(), client_id: clients.clone() };
                Some(Quota {
                    bytes_per_second: self.of(&entity).get(flow)?,
                    user: (entity.user != Scope::All).then_some(user),
                    client_id: (entity.client_id != Scope::All).then_some(client_id),
                })
            })
        })
    }

    pub(crate) fn apply(&mut self, record: QuotaRecord) {
        let stored = [record.produce_bytes_per_second, record.fetch_bytes_per_second];
        let rates = Rates(stored.map(|rate| u64::try_from(rate).ok().filter(|&rate| rate > 0)));
        let [user, client_id] = [record.user, record.client_id].map(Scope::from_stored);
        match rates {
            Rates([None, None]) => self.0.remove(&Entity { user, client_id }),
            _ => self.0.insert(Entity { user, client_id }, rates),
        };
    }

    pub(super) fn records(&self) -> impl Iterator<Item = QuotaRecord> {
        self.0.iter().map(|(entity, rates)| rates.into_record(entity))
    }
}
