use klamm_protocol::Uuid;
use klamm_protocol::messages::create_partitions::*;
use klamm_protocol::messages::delete_topics::*;

use super::*;

fn outcomes(results: &[CreatableTopicResult]) -> Vec<(&str, E)> {
    results.iter().map(|result| (&*result.name, result.error_code)).collect()
}

#[test]
fn a_new_topic_is_described_in_the_reply() {
    let mut cluster = Cluster::new();
    let configs = [("retention.ms", Some("4")), ("retention.ms", Some("5"))];
    let reply = cluster.create(&[with(topic("t", 3, -1), &configs)]).remove(0);
    let stored = cluster.image.topic("t").unwrap();
    assert_eq!((reply.error_code, reply.error_message), (E::NONE, None));
    assert_eq!((reply.topic_id, reply.num_partitions, reply.replication_factor), (stored.id, 3, 1));
    let configs = reply.configs.unwrap();
    let config = |name| configs.iter().find(|config| config.name == name).unwrap();
    assert_eq!(
        (config("retention.ms").value.as_deref(), config("retention.ms").config_source),
        (Some("5"), 1)
    );
    assert_eq!(config("cleanup.policy").value.as_deref(), Some("delete"));
    assert_eq!((stored.partitions.len(), &*stored.configs["retention.ms"]), (3, "5"));
}

#[test]
fn a_mistake_in_a_new_topic_gets_kafkas_code_and_changes_nothing() {
    let mut cluster = Cluster::new();
    cluster.create(&[topic("a.b", 1, 1)]);
    let offset = cluster.image.offset();
    for (topic, code) in [
        (topic("a.b", 0, 0), E::TOPIC_ALREADY_EXISTS),
        (topic("a_b", 1, 1), E::INVALID_TOPIC_EXCEPTION),
        (topic("", 1, 1), E::INVALID_TOPIC_EXCEPTION),
        (topic("a/b", 0, 1), E::INVALID_TOPIC_EXCEPTION),
        (topic("__cluster_metadata", 1, 1), E::INVALID_REQUEST),
        (topic("t", 0, 1), E::INVALID_PARTITIONS),
        (topic("t", -2, 1), E::INVALID_PARTITIONS),
        (topic("t", 0, 2), E::INVALID_PARTITIONS),
        (topic("t", 0, 0), E::INVALID_REPLICATION_FACTOR),
        (topic("t", 1, -2), E::INVALID_REPLICATION_FACTOR),
        (topic("t", 1, 2), E::INVALID_REPLICATION_FACTOR),
        (topic("t", 10_001, 1), E::POLICY_VIOLATION),
        (with(topic("t", 0, 1), &[("retention.ms", None)]), E::INVALID_CONFIG),
        (with(topic("t", 0, 1), &[("retention.ms", Some("x"))]), E::INVALID_CONFIG),
        (with(topic("t", 1, 1), &[("nonsense", Some("1"))]), E::INVALID_CONFIG),
        (with(topic("a.b", 1, 1), &[("nonsense", Some("1"))]), E::TOPIC_ALREADY_EXISTS),
        (CreatableTopic { num_partitions: 1, ..assigned("t", &[(0, &[1])]) }, E::INVALID_REQUEST),
        (
            CreatableTopic { replication_factor: 1, ..assigned("t", &[(0, &[1])]) },
            E::INVALID_REQUEST,
        ),
        (assigned("t", &[(0, &[])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[(0, &[2])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[(0, &[1, 1])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[(1, &[1])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[(-1, &[1])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[(0, &[1]), (0, &[1])]), E::INVALID_REPLICA_ASSIGNMENT),
    ] {
        let reply = cluster.create(std::slice::from_ref(&topic)).remove(0);
        assert_eq!(reply.error_code, code, "{topic:?}");
        assert_eq!(
            (reply.topic_id, reply.num_partitions, reply.configs),
            (Uuid::ZERO, -1, Some(vec![]))
        );
    }
    assert_eq!(cluster.image.offset(), offset);
}

#[test]
fn topics_in_one_request_fare_by_themselves() {
    let mut cluster = Cluster::new();
    let one = |name| topic(name, 1, 1);
    let shuffled = assigned("ok", &[(1, &[1]), (0, &[1])]);
    let reply = cluster.create(&[one("twice"), shuffled, one("x.y"), one("x_y"), one("twice")]);
    let expected =
        [("ok", E::NONE), ("x.y", E::NONE), ("x_y", E::NONE), ("twice", E::INVALID_REQUEST)];
    assert_eq!(outcomes(&reply), expected);
    assert_eq!(cluster.names(), ["ok", "x.y", "x_y"]);
    let reply = cluster.create(&[topic("p", 6000, 1), one("ok"), topic("q", 6000, 1), one("ok")]);
    assert_eq!(outcomes(&reply), ["p", "ok", "q", "ok"].map(|name| (name, E::POLICY_VIOLATION)));
}

#[test]
fn validation_replies_as_creation_would_and_changes_nothing() {
    let mut cluster = Cluster::new();
    for version in 2..=7 {
        let topics = vec![topic("t", -1, -1), topic("u", 0, 1)];
        let request = CreateTopicsRequest { topics, validate_only: true, ..Default::default() };
        let reply = cluster.send(CreateTopics { request, version }).topics;
        assert_eq!(outcomes(&reply), [("t", E::NONE), ("u", E::INVALID_PARTITIONS)]);
    }
    assert!(cluster.names().is_empty());
}

#[test]
fn defaults_come_from_the_settings_and_replicas_spread_evenly() {
    let mut cluster =
        Cluster::of(3, &[("num.partitions", "6"), ("default.replication.factor", "2")]);
    cluster.create(&[topic("t", -1, -1)]);
    let partitions = &cluster.image.topic("t").unwrap().partitions;
    for id in [1, 2, 3].map(NodeId) {
        assert_eq!(partitions.iter().filter(|it| it.leader == Some(id)).count(), 2);
        assert_eq!(partitions.iter().filter(|it| it.replicas.contains(&id)).count(), 4);
    }
    let uneven = assigned("u", &[(0, &[1]), (1, &[1, 2])]);
    assert_eq!(cluster.create(&[uneven])[0].error_code, E::INVALID_REPLICA_ASSIGNMENT);
}

#[test]
fn no_count_however_large_gets_past_the_limits() {
    let mut cluster = Cluster::of(2, &[]);
    let huge = cluster.create(&[
        topic("a", i32::MAX, 1),
        topic("b", i32::MAX, 1),
        topic("c", i32::MIN, 1),
    ]);
    assert!(huge.iter().all(|result| result.error_code == E::POLICY_VIOLATION));
    cluster.create(&[topic("a", 1, 1), topic("b", 1, 1)]);
    assert_eq!(grow(&mut cluster, &[("a", i32::MAX, None)], false), [E::POLICY_VIOLATION]);
    let both = [("a", 6001, None), ("b", 6001, None)];
    assert_eq!(grow(&mut cluster, &both, true), [E::NONE, E::POLICY_VIOLATION]);

    for n in 0.. {
        let room = (MAX_PARTITIONS_IN_CLUSTER - cluster.image.partition_count()).min(10_000);
        if room == 0 {
            break;
        }
        assert_eq!(cluster.create(&[topic(&n.to_string(), room as i32, 1)])[0].error_code, E::NONE);
    }
    assert_eq!(cluster.create(&[topic("over", 1, 1)])[0].error_code, E::POLICY_VIOLATION);
    assert_eq!(grow(&mut cluster, &[("a", 2, None)], false), [E::POLICY_VIOLATION]);
}

type Growth<'a> = (&'a str, i32, Option<&'a [&'a [i32]]>);

fn grow(cluster: &mut Cluster, topics: &[Growth<'_>], validate_only: bool) -> Vec<E> {
    let assignment = |ids: &&[i32]| CreatePartitionsAssignment { broker_ids: ids.to_vec() };
    let topics = topics.iter().map(|&(name, count, assignments)| CreatePartitionsTopic {
        name: name.into(),
        count,
        assignments: assignments.map(|all| all.iter().map(assignment).collect()),
    });
    let request =
        CreatePartitionsRequest { topics: topics.collect(), timeout_ms: 9000, validate_only };
    cluster.send(CreatePartitions(request)).results.iter().map(|result| result.error_code).collect()
}

#[test]
fn partitions_are_only_ever_added() {
    let mut cluster = Cluster::new();
    cluster.create(&[topic("t", 2, 1)]);
    let mistakes: [(Growth<'_>, E); 10] = [
        (("none", 3, None), E::UNKNOWN_TOPIC_OR_PARTITION),
        (("a/b", 3, None), E::UNKNOWN_TOPIC_OR_PARTITION),
        (("t", 2, None), E::INVALID_PARTITIONS),
        (("t", 1, None), E::INVALID_PARTITIONS),
        (("t", -1, None), E::INVALID_PARTITIONS),
        (("t", 3, Some(&[])), E::INVALID_REPLICA_ASSIGNMENT),
        (("t", 3, Some(&[&[1], &[1]])), E::INVALID_REPLICA_ASSIGNMENT),
        (("t", 3, Some(&[&[]])), E::INVALID_REPLICA_ASSIGNMENT),
        (("t", 3, Some(&[&[2]])), E::INVALID_REPLICA_ASSIGNMENT),
        (("t", 3, Some(&[&[1, 1]])), E::INVALID_REPLICA_ASSIGNMENT),
    ];
    for (growth, code) in mistakes {
        assert_eq!(grow(&mut cluster, &[growth], false), [code], "{growth:?}");
    }
    let twice = [("none", 3, None), ("t", 3, None), ("t", 4, None)];
    assert_eq!(
        grow(&mut cluster, &twice, false),
        [E::INVALID_REQUEST, E::UNKNOWN_TOPIC_OR_PARTITION]
    );
    assert_eq!(grow(&mut cluster, &[("t", 10_003, None)], true), [E::POLICY_VIOLATION]);
    assert_eq!(grow(&mut cluster, &[("t", 9, None)], true), [E::NONE]);
    assert_eq!(cluster.image.partition_count(), 2);
    assert_eq!(grow(&mut cluster, &[("t", 3, Some(&[&[1]]))], false), [E::NONE]);
    assert_eq!(grow(&mut cluster, &[("t", 5, None)], false), [E::NONE]);
    assert_eq!(cluster.image.topic("t").unwrap().partitions.len(), 5);
}

/// Checks the results in any order, as Kafka shuffles them.
fn check_delete(
    cluster: &mut Cluster,
    version: i16,
    asked: &[(Option<&str>, Uuid)],
    expected: &[(Option<&str>, Uuid, E)],
) {
    let mut request = DeleteTopicsRequest { timeout_ms: 9000, ..Default::default() };
    for &(name, topic_id) in asked {
        match version {
            6 => request.topics.push(DeleteTopicState { name: name.map(Into::into), topic_id }),
            _ => request.topic_names.push(name.unwrap().into()),
        }
    }
    let reply = cluster.run(DeleteTopics { request, version }).responses;
    let mut results: Vec<_> =
        reply.iter().map(|it| (it.name.as_deref(), it.topic_id, it.error_code)).collect();
    let mut expected = expected.to_vec();
    results.sort();
    expected.sort();
    assert_eq!(results, expected, "{asked:?}");
}

#[test]
fn a_topic_is_deleted_by_its_name_or_its_id_given_once() {
    let cluster = &mut Cluster::new();
    let created =
        cluster.create(&[topic("a", 1, 1), topic("b", 1, 1), topic("c", 1, 1), topic("d", 1, 1)]);
    let [a, b, c, d] = [0, 1, 2, 3].map(|n| created[n].topic_id);
    let (zero, unknown, invalid) = (Uuid::ZERO, Uuid([7; 16]), E::INVALID_REQUEST);
    let (name, id) = ((Some("a"), zero), (None, a));
    check_delete(cluster, 6, &[(None, zero), (None, zero)], &[(None, zero, invalid); 2]);
    check_delete(cluster, 6, &[(Some("a"), a)], &[(Some("a"), a, invalid)]);
    check_delete(cluster, 6, &[name, name, name], &[(Some("a"), zero, invalid)]);
    check_delete(cluster, 5, &[name, name], &[(Some("a"), zero, invalid)]);
    check_delete(cluster, 6, &[id, id], &[(None, a, invalid)]);
    check_delete(cluster, 6, &[name, id], &[(Some("a"), a, invalid)]);
    check_delete(cluster, 6, &[name, id, id], &[(None, a, invalid), (Some("a"), a, invalid)]);
    check_delete(cluster, 6, &[(None, unknown)], &[(None, unknown, E::UNKNOWN_TOPIC_ID)]);
    for name in ["none", "a/b", "", "__cluster_metadata"].map(Some) {
        check_delete(cluster, 6, &[(name, zero)], &[(name, zero, E::UNKNOWN_TOPIC_OR_PARTITION)]);
    }
    assert_eq!(cluster.names(), ["a", "b", "c", "d"]);
    check_delete(
        cluster,
        6,
        &[name, (None, b)],
        &[(Some("a"), a, E::NONE), (Some("b"), b, E::NONE)],
    );
    check_delete(cluster, 1, &[(Some("c"), zero)], &[(Some("c"), c, E::NONE)]);
    let mixed = [(Some("d"), zero), (Some("d"), zero), (None, d)];
    check_delete(cluster, 6, &mixed, &[(Some("d"), zero, invalid), (Some("d"), d, E::NONE)]);
    assert_eq!(cluster.image.partition_count(), 0);
    assert_ne!(cluster.create(&[topic("a", 1, 1)])[0].topic_id, a);
}

#[test]
fn deletion_can_be_turned_off() {
    let cluster = &mut Cluster::of(2, &[("delete.topic.enable", "false")]);
    cluster.create(&[topic("t", 1, 1)]);
    let (name, zero) = (Some("t"), Uuid::ZERO);
    check_delete(cluster, 2, &[(name, zero)], &[(name, zero, E::INVALID_REQUEST)]);
    check_delete(cluster, 3, &[(name, zero)], &[(name, zero, E::TOPIC_DELETION_DISABLED)]);
    assert_eq!(cluster.names(), ["t"]);
}
