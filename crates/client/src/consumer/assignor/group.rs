//! What an assignor is shown, and what it gives back.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use crate::TopicPartition;

/// A group as its leader sees it in a rebalance.
#[derive(Clone, Debug)]
pub struct Group {
    members: Vec<Member>,
    partition_counts: BTreeMap<Arc<str>, i32>,
}

impl Group {
    /// A group of these members, and how many partitions each topic has. The consumer makes one
    /// for its assignor; make your own to test an assignor, or to hand part of the work to another.
    pub fn new<T: Into<Arc<str>>>(
        members: impl IntoIterator<Item = Member>,
        partition_counts: impl IntoIterator<Item = (T, i32)>,
    ) -> Group {
        // Java compares strings by their UTF-16 units.
        let units = |text: &str| text.encode_utf16().collect::<Vec<u16>>();
        let mut members = Vec::from_iter(members);
        members.sort_by_cached_key(|member| {
            (member.instance_id.is_none(), member.instance_id().map(units), units(&member.id))
        });
        let counts = partition_counts.into_iter().map(|(topic, n)| (topic.into(), n.max(0)));
        Group { members, partition_counts: counts.collect() }
    }

    /// The members: first the static ones by instance id, then the others by member id. So a static
    /// member keeps its place when it comes back with a new member id.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The topics that some member subscribes to and that exist, by name.
    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.partition_counts.keys().map(|topic| &**topic)
    }

    /// How many partitions a topic has, if it is one of [`topics`](Group::topics).
    pub fn partition_count(&self, topic: &str) -> Option<i32> {
        self.partition_counts.get(topic).copied()
    }

    /// A topic's partitions in order; none unless it is one of [`topics`](Group::topics).
    pub fn partitions(&self, topic: &str) -> impl Iterator<Item = TopicPartition> {
        self.partition_counts.get_key_value(topic).into_iter().flat_map(|(topic, &count)| {
            (0..count).map(|partition| TopicPartition::new(topic.clone(), partition))
        })
    }

    /// Each topic that exists and has subscribers, with their places in `members`, rising.
    pub(super) fn subscribers(&self) -> BTreeMap<&str, Vec<usize>> {
        let mut subscribers = BTreeMap::<&str, Vec<usize>>::new();
        for (place, member) in self.members.iter().enumerate() {
            for topic in &member.topics {
                subscribers.entry(topic).or_default().push(place);
            }
        }
        subscribers.retain(|topic, _| self.partition_counts.contains_key(*topic));
        subscribers
    }

    /// Names the owners of `shares`, which are in the order of `members`.
    pub(super) fn hand_out(
        &self,
        shares: Vec<Vec<TopicPartition>>,
    ) -> BTreeMap<String, Assignment> {
        let ids = self.members.iter().map(|member| member.id.clone());
        ids.zip(shares.into_iter().map(Assignment::new)).collect()
    }
}

/// A member of a group, and what it said when it joined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub(crate) id: String,
    pub(crate) instance_id: Option<String>,
    pub(crate) rack: Option<String>,
    pub(crate) generation: Option<i32>,
    pub(crate) user_data: Option<Bytes>,
    topics: Vec<String>,
    owned: Vec<TopicPartition>,
}

impl Member {
    /// A member that subscribes to `topics` and owns nothing.
    pub fn new(
        id: impl Into<String>,
        topics: impl IntoIterator<Item = impl Into<String>>,
    ) -> Member {
        Member {
            id: id.into(),
            instance_id: None,
            rack: None,
            generation: None,
            user_data: None,
            topics: sorted(topics),
            owned: Vec::new(),
        }
    }

    /// Sets the [instance id](Member::instance_id).
    #[must_use]
    pub fn with_instance_id(self, instance_id: impl Into<String>) -> Member {
        Member { instance_id: Some(instance_id.into()), ..self }
    }

    /// Sets the [rack](Member::rack).
    #[must_use]
    pub fn with_rack(self, rack: impl Into<String>) -> Member {
        Member { rack: Some(rack.into()), ..self }
    }

    /// Sets the [owned](Member::owned) partitions.
    #[must_use]
    pub fn with_owned(self, owned: impl IntoIterator<Item = impl Into<TopicPartition>>) -> Member {
        Member { owned: sorted(owned), ..self }
    }

    /// Sets the [generation](Member::generation).
    #[must_use]
    pub fn with_generation(self, generation: i32) -> Member {
        Member { generation: (generation >= 0).then_some(generation), ..self }
    }

    /// Sets the [user data](Member::user_data).
    #[must_use]
    pub fn with_user_data(self, user_data: impl Into<Bytes>) -> Member {
        Member { user_data: Some(user_data.into()), ..self }
    }

    /// The id that the coordinator gave it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its `group.instance.id`, if it is a static member.
    pub fn instance_id(&self) -> Option<&str> {
        self.instance_id.as_deref()
    }

    /// Its `client.rack`.
    pub fn rack(&self) -> Option<&str> {
        self.rack.as_deref()
    }

    /// The topics that it subscribes to, by name. They need not exist.
    pub fn topics(&self) -> &[String] {
        &self.topics
    }

    /// The partitions that it says it still reads, in order; none if it rebalances eagerly.
    /// A member that missed a rebalance may claim what another has been given since.
    pub fn owned(&self) -> &[TopicPartition] {
        &self.owned
    }

    /// The generation in which it was last given partitions, if it says. Older clients do not.
    pub fn generation(&self) -> Option<i32> {
        self.generation
    }

    /// What its assignor gave as [`user_data`](super::Assignor::user_data).
    pub fn user_data(&self) -> Option<&Bytes> {
        self.user_data.as_ref()
    }
}

/// What the leader gives one member.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment {
    partitions: Vec<TopicPartition>,
    pub(crate) user_data: Option<Bytes>,
}

impl Assignment {
    /// An assignment of these partitions.
    pub fn new(partitions: impl IntoIterator<Item = impl Into<TopicPartition>>) -> Assignment {
        Assignment { partitions: sorted(partitions), user_data: None }
    }

    /// Adds bytes for the member's assignor.
    #[must_use]
    pub fn with_user_data(self, user_data: impl Into<Bytes>) -> Assignment {
        Assignment { user_data: Some(user_data.into()), ..self }
    }

    /// The partitions, in order, each once.
    pub fn partitions(&self) -> &[TopicPartition] {
        &self.partitions
    }

    /// The bytes that the leader's assignor added.
    pub fn user_data(&self) -> Option<&Bytes> {
        self.user_data.as_ref()
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = impl Into<T>>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().map(Into::into).collect();
    items.sort_unstable();
    items.dedup();
    items
}
