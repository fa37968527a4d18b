//! The broker settings for transactions.

use super::{boolean, int};
use crate::settings::{Key, Kind};

pub(super) const KEYS: &[Key] = &[
    int("transaction.max.timeout.ms", 1)
        .or("900000")
        .acts("The longest transaction.timeout.ms that a producer may ask for."),
    int("transaction.abort.timed.out.transaction.cleanup.interval.ms", 1)
        .or("10000")
        .harmless("No effect: a transaction is aborted as soon as it has timed out."),
    int("transactional.id.expiration.ms", 1)
        .or("604800000")
        .acts("How long a transactional id is kept after its last transaction."),
    int("transaction.remove.expired.transaction.cleanup.interval.ms", 1)
        .or("3600000")
        .acts("How often the broker looks for transactional ids that have expired."),
    boolean("transaction.partition.verification.enable").or("true").dynamic().acts(
        "Whether a leader checks, for producers of the older protocol, that a partition is in the \
         transaction before its first write.",
    ),
    int("transaction.state.log.num.partitions", 1)
        .or("50")
        .acts("The partitions that the transactions topic is made with."),
    Key::new("transaction.state.log.replication.factor", Kind::Short(1, i16::MAX)).or("3").acts(
        "The replicas of the transactions topic. With fewer brokers it starts with fewer, and \
         grows as brokers appear.",
    ),
    int("transaction.state.log.min.isr", 1)
        .or("2")
        .acts("The min.insync.replicas that the transactions topic is made with."),
    int("transaction.state.log.segment.bytes", 1)
        .or("104857600")
        .acts("The segment size that the transactions topic is made with."),
    int("transaction.state.log.load.buffer.size", 1)
        .or("5242880")
        .harmless("No effect: the transactions topic is read in pieces of a fixed size."),
];
