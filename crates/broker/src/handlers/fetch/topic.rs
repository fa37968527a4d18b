//! How a fetch refers to a topic. That is hashed and compared for each partition, so it must be
//! cheap whatever the request says.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use klamm_cluster::metadata::MAX_TOPIC_NAME_BYTES;
use klamm_protocol::{ErrorCode, Uuid};

use super::FIRST_WITH_TOPIC_IDS;
use crate::view::{LocalTopic, View};

/// A topic as the request names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum TopicRef {
    Name(Arc<str>),
    Overlong(Overlong),
    Id(Uuid),
}

impl TopicRef {
    pub(super) fn find<'a>(&self, view: &'a View) -> Result<&'a LocalTopic, ErrorCode> {
        match self {
            TopicRef::Name(name) | TopicRef::Overlong(Overlong(name)) => view.topic(name),
            TopicRef::Id(id) => view.topic_by_id(*id),
        }
    }
}

/// A name too long to be a topic's. A request has one copy of each, so its address identifies it.
#[derive(Clone, Debug, Eq)]
pub(super) struct Overlong(pub(super) Arc<str>);

impl PartialEq for Overlong {
    fn eq(&self, other: &Overlong) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Hash for Overlong {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

/// The overlong names of one request.
#[derive(Default)]
pub(super) struct Names(BTreeSet<Arc<str>>);

impl Names {
    pub(super) fn refer(&mut self, version: i16, name: &str, id: Uuid) -> TopicRef {
        if version >= FIRST_WITH_TOPIC_IDS {
            return TopicRef::Id(id);
        } else if name.len() <= MAX_TOPIC_NAME_BYTES {
            return TopicRef::Name(name.into());
        }
        let copy = self.0.get(name).cloned().unwrap_or_else(|| name.into());
        self.0.insert(copy.clone());
        TopicRef::Overlong(Overlong(copy))
    }

    /// Whether every name so far could be a topic's.
    pub(super) fn are_plain(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct CountedBytes(usize);

    impl Hasher for CountedBytes {
        fn write(&mut self, bytes: &[u8]) {
            self.0 += bytes.len();
        }

        fn finish(&self) -> u64 {
            self.0 as u64
        }
    }

    #[test]
    fn an_overlong_name_equals_only_itself_and_is_not_read_to_hash_it() {
        let mut names = Names::default();
        let [first, again, other] =
            ["a", "a", "b"].map(|letter| names.refer(12, &letter.repeat(30_000), Uuid::ZERO));
        assert!(first == again && first != other && !names.are_plain());
        let mut counted = CountedBytes(0);
        first.hash(&mut counted);
        assert!(counted.0 < MAX_TOPIC_NAME_BYTES);
    }
}
