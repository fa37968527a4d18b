use klamm_client::consumer::ConsumerHandle;
use klamm_client::{Error, TopicPartition};

/// A seek that has been decided on, and is made later.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Seek {
    Offset(i64),
    Beginning,
    End,
    Time(i64),
}

impl Seek {
    pub(crate) fn apply(
        self,
        consumer: &ConsumerHandle,
        name: &TopicPartition,
    ) -> Result<(), Error> {
        match self {
            Seek::Offset(offset) => consumer.seek(name, offset),
            Seek::Beginning => consumer.seek_to_beginning(name),
            Seek::End => consumer.seek_to_end(name),
            // A negative time would ask for one of the log's ends.
            Seek::Time(timestamp) => consumer.seek_to_time(name, timestamp.max(0)),
        }
    }
}
