//! The broker settings for the quorum, for brokers' sessions, and for replication.

use super::{boolean, int, list, long};
use crate::settings::broker::RACK_AWARE_SELECTOR;
use crate::settings::{Key, Kind};

const SELECTORS: &[&str] =
    &["", RACK_AWARE_SELECTOR, "org.apache.kafka.common.replica.LeaderSelector"];

pub(super) const KEYS: &[Key] = &[
    // The quorum.
    Key::new("process.roles", Kind::ListOf(&["broker", "controller"]))
        .or("broker,controller")
        .acts("What this node does: a broker holds partitions, and a controller the metadata."),
    list("controller.quorum.voters")
        .or("")
        .acts("The controllers that found the cluster, each as id@host:port."),
    list("controller.quorum.bootstrap.servers").or("").acts(
        "Where the controllers are, each as host:port, unless controller.quorum.voters is set.",
    ),
    boolean("controller.quorum.auto.join.enable")
        .or("false")
        .acts("Whether a new controller becomes a voter by itself once it has caught up."),
    int("controller.quorum.election.timeout.ms", 1)
        .or("750")
        .acts("How long a voter goes without word of the active controller before it stands."),
    int("controller.quorum.request.timeout.ms", 1)
        .or("2000")
        .acts("How long a node waits for a controller's answer."),
    // Brokers.
    int("broker.heartbeat.interval.ms", 1)
        .or("500")
        .acts("How often a broker tells the controller that it is alive."),
    int("broker.session.timeout.ms", 1).or("3000").acts(
        "How long the controller goes without a broker's heartbeat before it fences that broker \
         and moves its leaderships. The active controller's value applies.",
    ),
    int("initial.broker.registration.timeout.ms", 1)
        .or("60000")
        .acts("How long a starting broker tries to register before it gives up."),
    boolean("controlled.shutdown.enable")
        .or("true")
        .acts("Whether a broker hands over its leaderships before it stops."),
    boolean("auto.leader.rebalance.enable")
        .or("true")
        .acts("Whether the controller gives the lead back to each partition's first replica."),
    long("leader.imbalance.check.interval.seconds", 1)
        .or("300")
        .acts("How often the controller gives the lead back to first replicas."),
    long("log.dir.failure.timeout.ms", 1)
        .or("5000")
        .acts("A directory whose writes hang for this long hands over its leaderships."),
    // Replication.
    long("replica.lag.time.max.ms", 1)
        .or("30000")
        .acts("A follower that has not caught up for this long leaves the in-sync set."),
    int("replica.fetch.wait.max.ms", 0)
        .or("500")
        .acts("How long a follower's fetch waits at the leader when there is nothing new."),
    int("replica.fetch.max.bytes", 0).or("1048576").acts(
        "The most that a follower fetches of one partition at a time. A first batch that is \
         larger still goes.",
    ),
    int("replica.fetch.response.max.bytes", 0)
        .or("10485760")
        .acts("The most that a follower fetches from one leader at a time."),
    int("replica.fetch.backoff.ms", 0)
        .or("100")
        .acts("How long a follower rests after a fetch has failed."),
    int("replica.socket.timeout.ms", 1)
        .or("5000")
        .acts("How long a follower waits for its leader's answer before it connects again."),
    Key::new("replica.selector.class", Kind::OneOf(SELECTORS))
        .only("Kafka's RackAwareReplicaSelector or LeaderSelector, with its package", |_| true)
        .acts(
            "With org.apache.kafka.common.replica.RackAwareReplicaSelector, a consumer that sets \
             client.rack reads from an in-sync replica in that rack.",
        ),
    long("leader.replication.throttled.rate", 0).dynamic().acts(
        "The bytes a second that this broker sends to followers that are out of sync, of the \
         replicas in leader.replication.throttled.replicas.",
    ),
    long("follower.replication.throttled.rate", 0).dynamic().acts(
        "The bytes a second that this broker fetches while out of sync, of the replicas in \
         follower.replication.throttled.replicas.",
    ),
];
