//! The rates that users, client ids and addresses are held to.

use std::collections::BTreeMap;
use std::fmt;

use klamm_protocol::messages::alter_client_quotas::{EntityData, EntryData, OpData};
use klamm_protocol::messages::describe_client_quotas::ComponentData;
use klamm_protocol::messages::{AlterClientQuotasRequest, DescribeClientQuotasRequest};
use klamm_protocol::wire::Float;

use super::operation::{Answers, Fault, Operation, Response, Route, accepted, fits};
use super::question::{Question, Reply};
use super::{Admin, Results};
use crate::Error;

const MATCH_EXACT: i8 = 0;
const MATCH_DEFAULT: i8 = 1;
const MATCH_ANY: i8 = 2;

/// What a part of a [`QuotaEntity`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum QuotaEntityType {
    /// A user's name, without `User:`.
    User,
    /// A `client.id`.
    ClientId,
    /// An address. It cannot be combined with the others, and only Apache Kafka has quotas for it.
    Ip,
}

impl QuotaEntityType {
    fn to_wire(self) -> &'static str {
        match self {
            QuotaEntityType::User => "user",
            QuotaEntityType::ClientId => "client-id",
            QuotaEntityType::Ip => "ip",
        }
    }
}

/// What has quotas: a user, a client id, or the pair of them.
///
/// ```
/// # use klamm_client::admin::{QuotaEntity, QuotaEntityType::{ClientId, User}};
/// let each_of_alices_clients = QuotaEntity::new().named(User, "alice").default_of(ClientId);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuotaEntity(BTreeMap<QuotaEntityType, Option<String>>);

impl QuotaEntity {
    /// One that has no parts yet.
    pub fn new() -> QuotaEntity {
        QuotaEntity::default()
    }

    /// Narrows it to the one of this name.
    #[must_use]
    pub fn named(mut self, kind: QuotaEntityType, name: impl Into<String>) -> QuotaEntity {
        self.0.insert(kind, Some(name.into()));
        self
    }

    /// Makes it stand for each one of this type that has no quota of its own.
    #[must_use]
    pub fn default_of(mut self, kind: QuotaEntityType) -> QuotaEntity {
        self.0.insert(kind, None);
        self
    }

    /// Its parts, the user first. A default has no name.
    pub fn parts(&self) -> impl Iterator<Item = (QuotaEntityType, Option<&str>)> {
        self.0.iter().map(|(kind, name)| (*kind, name.as_deref()))
    }

    /// None if it has a part of an unknown type.
    fn from_wire(parts: impl Iterator<Item = (String, Option<String>)>) -> Option<QuotaEntity> {
        let known = [QuotaEntityType::User, QuotaEntityType::ClientId, QuotaEntityType::Ip];
        let part = |(kind, name)| Some((known.into_iter().find(|it| it.to_wire() == kind)?, name));
        parts.map(part).collect::<Option<_>>().map(QuotaEntity)
    }
}

impl fmt::Display for QuotaEntity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts().map(|(kind, name)| match name {
            Some(name) => format!("{} {name:?}", kind.to_wire()),
            None => format!("the default {}", kind.to_wire()),
        });
        f.write_str(&Vec::from_iter(parts).join(" with "))
    }
}

/// Which entities to describe. At first it matches all.
#[derive(Clone, Debug, Default)]
pub struct QuotaFilter {
    parts: BTreeMap<QuotaEntityType, (i8, Option<String>)>,
    is_strict: bool,
}

impl QuotaFilter {
    /// One that matches every entity.
    pub fn new() -> QuotaFilter {
        QuotaFilter::default()
    }

    /// Only entities that have the parts of this one.
    #[must_use]
    pub fn containing(mut self, entity: QuotaEntity) -> QuotaFilter {
        let how = |name: &Option<String>| if name.is_some() { MATCH_EXACT } else { MATCH_DEFAULT };
        self.parts.extend(entity.0.into_iter().map(|(kind, name)| (kind, (how(&name), name))));
        self
    }

    /// Only entities that have a part of this type, be it a name or the default.
    #[must_use]
    pub fn any(mut self, kind: QuotaEntityType) -> QuotaFilter {
        self.parts.insert(kind, (MATCH_ANY, None));
        self
    }

    /// Only entities that have no parts but those asked for.
    #[must_use]
    pub fn strict(self) -> QuotaFilter {
        QuotaFilter { is_strict: true, ..self }
    }
}

/// Changes to one entity's quotas. They succeed or fail together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaChanges {
    entity: QuotaEntity,
    changes: BTreeMap<String, Option<Float>>,
    validate_only: bool,
}

impl QuotaChanges {
    /// No changes yet.
    pub fn new(entity: QuotaEntity) -> QuotaChanges {
        QuotaChanges { entity, changes: BTreeMap::new(), validate_only: false }
    }

    /// Sets a quota, such as `producer_byte_rate` or `consumer_byte_rate`.
    #[must_use]
    pub fn set(mut self, quota: impl Into<String>, value: f64) -> QuotaChanges {
        self.changes.insert(quota.into(), Some(Float(value)));
        self
    }

    /// Removes a quota. One that is not set is no error.
    #[must_use]
    pub fn delete(mut self, quota: impl Into<String>) -> QuotaChanges {
        self.changes.insert(quota.into(), None);
        self
    }

    /// Whether only to ask if the changes could be made.
    #[must_use]
    pub fn validate_only(self, validate_only: bool) -> QuotaChanges {
        QuotaChanges { validate_only, ..self }
    }
}

type Described = BTreeMap<QuotaEntity, BTreeMap<String, f64>>;

impl Admin {
    /// The quotas that are set on the entities which match, by their names.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_client_quotas(
        &self,
        filter: QuotaFilter,
    ) -> Result<BTreeMap<QuotaEntity, BTreeMap<String, f64>>, Error> {
        self.ask(filter).await
    }

    /// Sets and removes quotas.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the entities may still change.
    pub async fn alter_client_quotas(
        &self,
        changes: impl IntoIterator<Item = QuotaChanges>,
    ) -> Results<QuotaEntity, ()> {
        self.perform(Alter, Vec::from_iter(changes)).await
    }
}

impl Question for QuotaFilter {
    type Request = DescribeClientQuotasRequest;
    type Answer = Described;

    const ROUTE: Route<'static> = Route::Any;

    fn what(&self) -> String {
        "describing quotas".to_owned()
    }

    fn check(&self) -> Result<(), &'static str> {
        self.parts.values().filter_map(|(_, name)| name.as_deref()).try_for_each(fits)
    }

    fn request(&self, _: i32) -> DescribeClientQuotasRequest {
        let components = self.parts.iter().map(|(kind, (match_type, name))| ComponentData {
            entity_type: kind.to_wire().to_owned(),
            match_type: *match_type,
            match_name: name.clone(),
        });
        DescribeClientQuotasRequest { components: components.collect(), strict: self.is_strict }
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<Described, Fault> {
        accepted(reply.error_code, reply.error_message)?;
        let entries = reply.entries.into_iter().flatten().filter_map(|entry| {
            let parts = entry.entity.into_iter().map(|it| (it.entity_type, it.entity_name));
            let quotas = entry.values.into_iter().map(|it| (it.key, it.value.0));
            Some((QuotaEntity::from_wire(parts)?, quotas.collect()))
        });
        Ok(entries.collect())
    }
}

struct Alter;

impl Operation for Alter {
    type Item = QuotaChanges;
    type Key = QuotaEntity;
    type Output = ();
    type Request = AlterClientQuotasRequest;

    fn key(item: &QuotaChanges) -> QuotaEntity {
        item.entity.clone()
    }

    fn what(&self, entity: &QuotaEntity) -> String {
        format!("changing the quotas of {entity}")
    }

    fn check(&self, item: &QuotaChanges) -> Result<(), &'static str> {
        item.changes.keys().chain(item.entity.0.values().flatten()).try_for_each(|it| fits(it))
    }

    fn route(&self, _: &QuotaChanges) -> Route<'_> {
        Route::Any
    }

    fn switch(item: &QuotaChanges) -> bool {
        item.validate_only
    }

    fn request(&self, items: &[&QuotaChanges], _: i32) -> AlterClientQuotasRequest {
        let entries = items.iter().map(|item| {
            let entity = item.entity.0.iter().map(|(kind, name)| EntityData {
                entity_type: kind.to_wire().to_owned(),
                entity_name: name.clone(),
            });
            let ops = item.changes.iter().map(|(key, value)| OpData {
                key: key.clone(),
                value: value.unwrap_or_default(),
                remove: value.is_none(),
            });
            EntryData { entity: entity.collect(), ops: ops.collect() }
        });
        AlterClientQuotasRequest {
            entries: entries.collect(),
            validate_only: items[0].validate_only,
        }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&QuotaChanges], response: Response<Self>) -> Answers<Self> {
        let answers = response.entries.into_iter().filter_map(|entry| {
            let parts = entry.entity.into_iter().map(|it| (it.entity_type, it.entity_name));
            Some((QuotaEntity::from_wire(parts)?, accepted(entry.error_code, entry.error_message)))
        });
        Ok(answers.collect())
    }
}
