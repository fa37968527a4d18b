//! The names of the headers that listeners read and write, which are Spring Kafka's.
//!
//! Text is UTF-8, and numbers are signed and big-endian.

/// What ties a reply to its request: any bytes, and from Spring the 16 of a UUID.
pub const CORRELATION_ID: &str = "kafka_correlationId";
/// The topic that a request's reply goes to.
pub const REPLY_TOPIC: &str = "kafka_replyTopic";
/// The partition that a request's reply goes to, in 4 bytes.
pub const REPLY_PARTITION: &str = "kafka_replyPartition";

/// The name of the value's type.
pub const TYPE_ID: &str = "__TypeId__";
/// The W3C trace context of the record's sender.
pub const TRACEPARENT: &str = "traceparent";

/// The topic that a dead letter came from.
pub const DLT_ORIGINAL_TOPIC: &str = "kafka_dlt-original-topic";
/// Its partition there, in 4 bytes.
pub const DLT_ORIGINAL_PARTITION: &str = "kafka_dlt-original-partition";
/// Its offset there, in 8 bytes.
pub const DLT_ORIGINAL_OFFSET: &str = "kafka_dlt-original-offset";
/// Its timestamp there, in 8 bytes.
pub const DLT_ORIGINAL_TIMESTAMP: &str = "kafka_dlt-original-timestamp";
/// Who set that timestamp: `CreateTime` or `LogAppendTime`.
pub const DLT_ORIGINAL_TIMESTAMP_TYPE: &str = "kafka_dlt-original-timestamp-type";
/// The group that could not handle it. Retry topics use this name too.
pub const DLT_ORIGINAL_CONSUMER_GROUP: &str = "kafka_dlt-original-consumer-group";
/// The type of a dead letter's failure.
pub const DLT_EXCEPTION_FQCN: &str = "kafka_dlt-exception-fqcn";
/// The type of the error that caused that failure.
pub const DLT_EXCEPTION_CAUSE_FQCN: &str = "kafka_dlt-exception-cause-fqcn";
/// The failure's message.
pub const DLT_EXCEPTION_MESSAGE: &str = "kafka_dlt-exception-message";
/// The failure with all its causes.
pub const DLT_EXCEPTION_STACKTRACE: &str = "kafka_dlt-exception-stacktrace";
/// The type of the failure, if it was the key that could not be decoded.
pub const DLT_KEY_EXCEPTION_FQCN: &str = "kafka_dlt-key-exception-fqcn";
/// The message of that failure.
pub const DLT_KEY_EXCEPTION_MESSAGE: &str = "kafka_dlt-key-exception-message";
/// That failure with all its causes.
pub const DLT_KEY_EXCEPTION_STACKTRACE: &str = "kafka_dlt-key-exception-stacktrace";

/// As [`DLT_ORIGINAL_TOPIC`], in retry topics and in the dead letters that follow them.
pub const ORIGINAL_TOPIC: &str = "kafka_original-topic";
/// As [`DLT_ORIGINAL_PARTITION`], likewise.
pub const ORIGINAL_PARTITION: &str = "kafka_original-partition";
/// As [`DLT_ORIGINAL_OFFSET`], likewise.
pub const ORIGINAL_OFFSET: &str = "kafka_original-offset";
/// As [`DLT_ORIGINAL_TIMESTAMP`], likewise.
pub const ORIGINAL_TIMESTAMP: &str = "kafka_original-timestamp";
/// As [`DLT_ORIGINAL_TIMESTAMP_TYPE`], likewise.
pub const ORIGINAL_TIMESTAMP_TYPE: &str = "kafka_original-timestamp-type";
/// As [`DLT_EXCEPTION_FQCN`], likewise.
pub const EXCEPTION_FQCN: &str = "kafka_exception-fqcn";
/// As [`DLT_EXCEPTION_CAUSE_FQCN`], likewise.
pub const EXCEPTION_CAUSE_FQCN: &str = "kafka_exception-cause-fqcn";
/// As [`DLT_EXCEPTION_MESSAGE`], likewise.
pub const EXCEPTION_MESSAGE: &str = "kafka_exception-message";
/// As [`DLT_EXCEPTION_STACKTRACE`], likewise.
pub const EXCEPTION_STACKTRACE: &str = "kafka_exception-stacktrace";
/// As [`DLT_KEY_EXCEPTION_FQCN`], likewise.
pub const KEY_EXCEPTION_FQCN: &str = "kafka_key-exception-fqcn";
/// As [`DLT_KEY_EXCEPTION_MESSAGE`], likewise.
pub const KEY_EXCEPTION_MESSAGE: &str = "kafka_key-exception-message";
/// As [`DLT_KEY_EXCEPTION_STACKTRACE`], likewise.
pub const KEY_EXCEPTION_STACKTRACE: &str = "kafka_key-exception-stacktrace";

/// Which try the next one is, in 4 bytes. It is 2 in the first retry topic.
pub const RETRY_ATTEMPTS: &str = "retry_topic-attempts";
/// When that try is due, in milliseconds since 1970, in as few bytes as hold the number.
pub const RETRY_BACKOFF_TIMESTAMP: &str = "retry_topic-backoff-timestamp";
/// The timestamp of the record that first failed, in the same form.
pub const RETRY_ORIGINAL_TIMESTAMP: &str = "retry_topic-original-timestamp";
