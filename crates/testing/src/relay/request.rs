//! As much of a request as the rules need.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_protocol::messages::{FetchRequest, ProduceRequest};
use klamm_protocol::wire::{Message, Reader};
use klamm_protocol::{ApiKey, RequestHeader, Uuid};

/// A partition in a fetch: its topic's name or id, by the request's version, and its number.
pub(super) type Fetched = (String, Uuid, i32);

pub(super) struct Request {
    pub(super) header: RequestHeader,
    body: Bytes,
    /// All that a fetch asks for, which may be more than it spells out.
    pub(super) fetched: BTreeSet<Fetched>,
}

/// The partitions of the latest fetch session on a connection.
#[derive(Default)]
pub(super) struct FetchSession(BTreeSet<Fetched>);

impl Request {
    pub(super) fn read(frame: &Bytes, session: &mut FetchSession) -> Option<Request> {
        let mut reader = Reader::new(frame);
        let header = RequestHeader::decode(&mut reader).ok()?;
        let body = frame.slice(frame.len() - reader.remaining()..);
        let mut request = Request { header, body, fetched: BTreeSet::new() };
        if request.header.key == ApiKey::Fetch {
            session.update(request.decode()?);
            request.fetched = session.0.clone();
        }
        Some(request)
    }

    pub(super) fn decode<M: Message>(&self) -> Option<M> {
        M::decode(&self.body, self.header.version).ok()
    }

    pub(super) fn has_reply(&self) -> bool {
        self.header.key != ApiKey::Produce
            || self.decode::<ProduceRequest>().is_none_or(|produce| produce.acks != 0)
    }
}

impl FetchSession {
    fn update(&mut self, fetch: FetchRequest) {
        if fetch.session_epoch <= 0 {
            self.0.clear();
        }
        for topic in fetch.topics {
            let partitions = topic.partitions.iter().map(|partition| partition.partition);
            self.0.extend(partitions.map(|index| (topic.topic.clone(), topic.topic_id, index)));
        }
        for topic in fetch.forgotten_topics_data {
            for index in topic.partitions {
                self.0.remove(&(topic.topic.clone(), topic.topic_id, index));
            }
        }
    }
}
