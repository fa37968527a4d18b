// Written by `cargo xtask codegen`. Do not edit.

crate::frame::messages! {
    TransactionLogKey(0..=0, flexible i16::MAX) {
        transactional_id: String [0],
    }

    TransactionLogValue(0..=1, flexible 1) {
        producer_id: i64 [0..],
        producer_epoch: i16 [0..],
        transaction_timeout_ms: i32 [0..],
        transaction_status: i8 [0..],
        transaction_partitions: Option<Vec<PartitionsSchema>> [0..] null [0..],
        transaction_last_update_timestamp_ms: i64 [0..],
        transaction_start_timestamp_ms: i64 [0..],
        previous_producer_id: i64 [1..] tag 0 = -1,
        next_producer_id: i64 [1..] tag 1 = -1,
        client_transaction_version: i16 [1..] tag 2,
        next_producer_epoch: i16 [1..] tag 3 = -1,
    }

    PartitionsSchema {
        topic: String [0..],
        partition_ids: Vec<i32> [0..],
    }
}
