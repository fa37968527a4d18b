use std::fmt;

use super::ConsumerRecord;
use crate::serialization::Field;
use crate::{BoxError, Error, ErrorKind};

/// A record that could not be deserialized, or a batch that is damaged. Get it from
/// [`Error::undecodable`].
///
/// The consumer stays in front of it, and fails there again, until the application
/// [steps over](super::ConsumerHandle::step_over) it, seeks, or pauses the partition.
#[derive(Debug)]
pub struct Undecodable {
    record: ConsumerRecord,
    field: Option<Field>,
    cause: BoxError,
}

impl Undecodable {
    #[cold]
    pub(super) fn error(record: ConsumerRecord, field: Option<Field>, cause: BoxError) -> Error {
        let at = format!("{} at offset {}", record.topic_partition(), record.offset);
        let (kind, message) = match field {
            Some(field) => {
                (ErrorKind::Serialization, format!("the {field} of {at} cannot be read: {cause}"))
            }
            None => (ErrorKind::Protocol, format!("the batch of {at} cannot be read: {cause}")),
        };
        let undecodable = Undecodable { record: record.detach(), field, cause };
        Error::caused(kind, message, Box::new(undecodable))
    }

    /// The record with its position and raw bytes. For a damaged batch, it has the offset of the
    /// first unread record, and the whole batch as its value.
    pub fn record(&self) -> &ConsumerRecord {
        &self.record
    }

    /// Which part the deserializer refused. None if the batch is damaged.
    pub fn field(&self) -> Option<Field> {
        self.field
    }
}

impl fmt::Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the consumer stays there until it is stepped over")
    }
}

impl std::error::Error for Undecodable {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.cause)
    }
}

impl Error {
    /// The record that a consumer could not read, if that is what went wrong.
    pub fn undecodable(&self) -> Option<&Undecodable> {
        std::error::Error::source(self)?.downcast_ref()
    }
}
