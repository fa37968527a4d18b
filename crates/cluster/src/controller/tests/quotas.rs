use klamm_protocol::messages::AlterClientQuotasRequest;
use klamm_protocol::messages::alter_client_quotas::{EntityData, EntryData, OpData};
use klamm_protocol::wire::Float;

use super::*;
use crate::metadata::quota::{Flow, Quota};

const PRODUCE: &str = "producer_byte_rate";

/// An entity is like "user=alice client-id", where a type alone is its default.
fn entry(entity: &str, key: &str, value: Option<f64>) -> EntryData {
    let part = |part: &str| EntityData {
        entity_type: part.split('=').next().unwrap().into(),
        entity_name: part.split_once('=').map(|(_, name)| name.into()),
    };
    let op =
        OpData { key: key.into(), value: Float(value.unwrap_or(0.0)), remove: value.is_none() };
    EntryData { entity: entity.split_whitespace().map(part).collect(), ops: vec![op] }
}

fn alter(cluster: &mut Cluster, entries: Vec<EntryData>) -> Vec<(E, String)> {
    let reply =
        cluster.run(AlterQuotas(AlterClientQuotasRequest { entries, validate_only: false }));
    let outcomes = reply.entries.into_iter();
    outcomes.map(|it| (it.error_code, it.error_message.unwrap_or_default())).collect()
}

#[test]
fn the_most_specific_quota_applies_and_says_who_shares_it() {
    let order = [
        "user=alice client-id=app",
        "user=alice client-id",
        "user=alice",
        "user client-id=app",
        "user client-id",
        "user",
        "client-id=app",
        "client-id",
    ];
    let mut cluster = Cluster::new();
    let others = ["user=bob", "user=alice client-id=other", "client-id=other"];
    let all = (1..).zip(order.iter().chain(&others));
    alter(&mut cluster, all.map(|(rate, it)| entry(it, PRODUCE, Some(rate.into()))).collect());
    assert_eq!(Image::restore(cluster.image.snapshot()).unwrap(), cluster.image);
    assert_eq!(cluster.image.quotas().find(Flow::Fetch, "alice", "app"), None);

    for (bytes_per_second, entity) in (1..).zip(order) {
        let user = entity.contains("user").then_some("alice");
        let client_id = entity.contains("client-id").then_some("app");
        let found = cluster.image.quotas().find(Flow::Produce, "alice", "app");
        assert_eq!(found, Some(Quota { bytes_per_second, user, client_id }), "{entity}");
        alter(&mut cluster, vec![entry(entity, PRODUCE, None)]);
    }
    assert_eq!(cluster.image.quotas().find(Flow::Produce, "alice", "app"), None);
    assert_eq!(cluster.image.quotas().iter().len(), others.len());
}

#[test]
fn what_would_not_be_enforced_is_refused_by_name() {
    let mut cluster = Cluster::new();
    let long = format!("user={}", "x".repeat(1025));
    for (entity, key, value, cause) in [
        ("user", "request_percentage", 5.0, "does not enforce request_percentage"),
        ("user", "controller_mutation_rate", 5.0, "does not enforce controller_mutation_rate"),
        ("ip", "connection_creation_rate", 5.0, "does not enforce connection_creation_rate"),
        ("user", "producer_rate", 5.0, "are producer_byte_rate and consumer_byte_rate"),
        ("user", PRODUCE, f64::NAN, "a whole number above 0"),
        ("user", PRODUCE, f64::INFINITY, "a whole number above 0"),
        (&long, PRODUCE, 5.0, "1 to 1024 bytes"),
    ] {
        let (code, why) = alter(&mut cluster, vec![entry(entity, key, Some(value))]).remove(0);
        assert!(code == E::INVALID_REQUEST && why.contains(cause), "{why}");
    }
    assert!(cluster.image.quotas().is_empty());
}

#[test]
fn the_number_of_entities_is_limited_and_those_within_it_can_still_change() {
    let mut cluster = Cluster::new();
    let user = |number: usize, rate| entry(&format!("user={number:06}"), PRODUCE, Some(rate));
    let outcomes = alter(&mut cluster, (0..=MAX_QUOTA_ENTITIES).map(|it| user(it, 1.0)).collect());
    let (last, rest) = outcomes.split_last().unwrap();
    assert!(rest.iter().all(|(code, _)| *code == E::NONE));
    assert_eq!(*last, (E::POLICY_VIOLATION, "At most 50000 entities can have quotas.".into()));
    assert_eq!(alter(&mut cluster, vec![user(0, 2.0)])[0].0, E::NONE);
}
