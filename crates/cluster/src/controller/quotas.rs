//! AlterClientQuotas and DescribeClientQuotas.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use klamm_protocol::messages::alter_client_quotas::{EntityData, EntryData, EntryResult, OpData};
use klamm_protocol::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, DescribeClientQuotasRequest,
    DescribeClientQuotasResponse, describe_client_quotas as described,
};
use klamm_protocol::wire::Float;
use klamm_protocol::{ErrorCode, Refusal};

use super::{Command, Context, Decision, code_and_message, named_twice, repeated};
use crate::metadata::quota::{Entity, Flow, Quotas, Rates, Scope};

/// The most entities that have quotas.
pub const MAX_QUOTA_ENTITIES: usize = 50_000;
/// The longest name of a user or client id that is given one.
const MAX_NAME_BYTES: usize = 1024;

const USER: &str = "user";
const CLIENT_ID: &str = "client-id";
const IP: &str = "ip";
/// Kafka's other quotas for users and clients.
const UNENFORCED: [&str; 2] = ["request_percentage", "controller_mutation_rate"];

const MATCH_EXACT: i8 = 0;
const MATCH_DEFAULT: i8 = 1;
const MATCH_SPECIFIED: i8 = 2;

/// Sets and removes quotas. Each entity's changes succeed or fail together.
#[derive(Clone, Debug)]
pub struct AlterQuotas(pub AlterClientQuotasRequest);

impl AlterQuotas {
    pub fn refuse(
        request: &AlterClientQuotasRequest,
        refusal: &Refusal,
    ) -> AlterClientQuotasResponse {
        let entries = request.entries.iter().map(|it| result(&it.entity, Err(refusal.clone())));
        AlterClientQuotasResponse { entries: entries.collect(), ..Default::default() }
    }
}

impl Command for AlterQuotas {
    type Reply = AlterClientQuotasResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<AlterClientQuotasResponse> {
        // An entity is a map, and has one answer however often it is named.
        let mut asked = BTreeMap::new();
        for entry in &self.0.entries {
            let parts = entry.entity.iter().map(|it| (&*it.entity_type, it.entity_name.as_deref()));
            match asked.entry(BTreeMap::from_iter(parts)) {
                Entry::Vacant(place) => drop(place.insert((entry, true))),
                Entry::Occupied(mut earlier) => earlier.get_mut().1 = false,
            }
        }
        let (mut quotas, mut records) = (context.image.quotas().clone(), Vec::new());
        let mut alter = |parts: &BTreeMap<&str, Option<&str>>, entry: &EntryData| {
            let entity = entity(parts)?;
            let old = quotas.of(&entity);
            let new = edited(old, &entry.ops)?;
            if new == old {
                return Ok(());
            } else if old == Rates::default() && quotas.iter().len() >= MAX_QUOTA_ENTITIES {
                let why = format!("At most {MAX_QUOTA_ENTITIES} entities can have quotas.");
                return Err(ErrorCode::POLICY_VIOLATION.because(why));
            }
            quotas.apply(new.into_record(&entity));
            records.push(new.into_record(&entity).into());
            Ok(())
        };
        let entries = asked.iter().map(|(parts, &(entry, is_once))| {
            result(&entry.entity, if is_once { alter(parts, entry) } else { Err(named_twice()) })
        });
        let reply = AlterClientQuotasResponse { entries: entries.collect(), ..Default::default() };
        Decision::unless(self.0.validate_only, records, reply)
    }
}

fn result(entity: &[EntityData], outcome: Result<(), Refusal>) -> EntryResult {
    let (error_code, error_message) = code_and_message(outcome);
    EntryResult { error_code, error_message, entity: entity.to_vec() }
}

fn invalid<T>(why: impl Into<String>) -> Result<T, Refusal> {
    Err(ErrorCode::INVALID_REQUEST.because(why.into()))
}

fn entity(parts: &BTreeMap<&str, Option<&str>>) -> Result<Entity, Refusal> {
    let mut entity = Entity::default();
    for (&kind, &name) in parts {
        let scope = match kind {
            USER => &mut entity.user,
            CLIENT_ID => &mut entity.client_id,
            IP => {
                return invalid(
                    "Klamm does not enforce connection_creation_rate, or any ip quota.",
                );
            }
            _ => return invalid(format!("Quotas are for user and client-id, not {kind:?}.")),
        };
        *scope = match name {
            None => Scope::Default,
            Some(name) if (1..=MAX_NAME_BYTES).contains(&name.len()) => Scope::Named(name.into()),
            Some(_) => return invalid(format!("A {kind} must have 1 to {MAX_NAME_BYTES} bytes.")),
        };
    }
    if parts.is_empty() { invalid("A quota needs a user or a client-id.") } else { Ok(entity) }
}

fn edited(mut rates: Rates, changes: &[OpData]) -> Result<Rates, Refusal> {
    if !repeated(changes.iter().map(|change| &change.key)).is_empty() {
        return invalid("The request changes one quota twice.");
    }
    for &OpData { ref key, value: Float(value), remove } in changes {
        let is_whole = (1.0..=i64::MAX as f64).contains(&value) && value.fract() <= 1e-6;
        match Flow::ALL.into_iter().find(|flow| flow.key() == key) {
            Some(flow) if remove => rates.set(flow, None),
            Some(flow) if is_whole => rates.set(flow, Some(value as i64 as u64)),
            Some(_) => return invalid(format!("{key} must be a whole number above 0.")),
            None if remove => {}
            None if UNENFORCED.contains(&key.as_str()) => {
                return invalid(format!("Klamm does not enforce {key}, so it cannot be set."));
            }
            None => {
                let [fetch, produce] = Flow::ALL.map(Flow::key);
                return invalid(format!("The quotas are {produce} and {fetch}, not {key:?}."));
            }
        }
    }
    Ok(rates)
}

/// Any broker answers this from its own image.
pub fn describe_quotas(
    quotas: &Quotas,
    request: &DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    let filter = match filter(&request.components) {
        Ok(filter) => filter,
        Err(Refusal { code: error_code, message }) => {
            let (error_message, entries) = (Some(message), None);
            return DescribeClientQuotasResponse {
                error_code,
                error_message,
                entries,
                throttle_time_ms: 0,
            };
        }
    };
    let matches = |kind: &str, scope: &Scope| match filter.get(kind) {
        None => !request.strict || *scope == Scope::All,
        Some(None) => *scope != Scope::All,
        Some(Some(wanted)) => scope == wanted,
    };
    let found = quotas.iter().filter(|(Entity { user, client_id }, _)| {
        matches(USER, user) && matches(CLIENT_ID, client_id) && !filter.contains_key(IP)
    });
    let entries = Some(found.map(|(entity, rates)| description(entity, rates)).collect());
    DescribeClientQuotasResponse { entries, ..Default::default() }
}

/// What each type of entity must be, or none if it only has to be there.
fn filter(
    components: &[described::ComponentData],
) -> Result<BTreeMap<&str, Option<Scope>>, Refusal> {
    let mut filter = BTreeMap::new();
    for described::ComponentData { entity_type: kind, match_type, match_name } in components {
        if kind.is_empty() || filter.contains_key(kind.as_str()) {
            return invalid("Each part of a filter needs an entity type of its own.");
        } else if ![USER, CLIENT_ID, IP].contains(&kind.as_str()) {
            let why = format!("There are no entities of type {kind:?}.");
            return Err(ErrorCode::UNSUPPORTED_VERSION.because(why));
        }
        let wanted = match (*match_type, match_name) {
            (MATCH_EXACT, Some(name)) => Some(Scope::Named(name.as_str().into())),
            (MATCH_DEFAULT, None) => Some(Scope::Default),
            (MATCH_SPECIFIED, None) => None,
            _ => return invalid("An exact match needs a name, and other matches take none."),
        };
        filter.insert(kind.as_str(), wanted);
    }
    if filter.contains_key(IP) && filter.len() > 1 {
        return invalid("A filter for an ip cannot name a user or a client-id too.");
    }
    Ok(filter)
}

fn description(entity: &Entity, rates: &Rates) -> described::EntryData {
    let part = |(kind, scope): (&str, &Scope)| {
        let entity_name = match scope {
            Scope::All => return None,
            Scope::Default => None,
            Scope::Named(name) => Some(name.to_string()),
        };
        Some(described::EntityData { entity_type: kind.to_owned(), entity_name })
    };
    let value = |flow: Flow| {
        let value = Float(rates.get(flow)? as f64);
        Some(described::ValueData { key: flow.key().to_owned(), value })
    };
    let parts = [(CLIENT_ID, &entity.client_id), (USER, &entity.user)];
    described::EntryData {
        entity: parts.into_iter().filter_map(part).collect(),
        values: Flow::ALL.into_iter().filter_map(value).collect(),
    }
}
