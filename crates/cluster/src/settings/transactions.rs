//! The settings that transaction coordinators go by.

use std::time::Duration;

use super::value::Values;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransactionSettings {
    pub max_timeout: Duration,
    pub id_expiration: Duration,
    pub expiration_check_interval: Duration,
    pub verifies_partitions: bool,
    pub topic_partitions: i32,
    pub topic_replication_factor: i16,
    pub topic_min_in_sync: i32,
    pub topic_segment_bytes: u64,
}

impl TransactionSettings {
    pub(super) fn new(values: &Values) -> TransactionSettings {
        TransactionSettings {
            max_timeout: values.millis("transaction.max.timeout.ms"),
            id_expiration: values.millis("transactional.id.expiration.ms"),
            expiration_check_interval: values
                .millis("transaction.remove.expired.transaction.cleanup.interval.ms"),
            verifies_partitions: values.boolean("transaction.partition.verification.enable"),
            topic_partitions: values.integer("transaction.state.log.num.partitions"),
            topic_replication_factor: values.integer("transaction.state.log.replication.factor"),
            topic_min_in_sync: values.integer("transaction.state.log.min.isr"),
            topic_segment_bytes: values.integer("transaction.state.log.segment.bytes"),
        }
    }
}
