//! What a member is under either protocol.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::{ErrorCode, Uuid};

use super::Subscription;
use super::classic::Classic;
use super::incremental::Incremental;
use crate::Error;
use crate::cluster::Cluster;
use crate::config::GroupProtocol;

pub(crate) type TopicIds = BTreeMap<Arc<str>, Uuid>;

/// Who the coordinator takes this member to be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    /// In the classic protocol, empty until the coordinator has given one.
    pub(crate) member_id: String,
    /// The group's generation, or the member's epoch.
    pub(crate) generation: Option<i32>,
}

/// What both protocols keep.
#[derive(Debug)]
pub(crate) struct Seat {
    pub(crate) identity: Identity,
    /// Its partitions may already be another's, and the application has yet to hear of it.
    pub(super) is_lost: bool,
    pub(crate) subscription: Subscription,
    /// What the subscription comes to, in order. None until a pattern has been matched.
    pub(crate) topics: Option<Vec<String>>,
}

impl Seat {
    pub(super) fn new(subscription: Subscription) -> Seat {
        let topics = subscription.topics(None, false);
        Seat { identity: Identity::default(), is_lost: false, subscription, topics }
    }

    /// Works out the subscription's topics, and says whether they have changed.
    pub(super) fn match_topics(&mut self, cluster: Option<&Cluster>, no_internal: bool) -> bool {
        let topics = self.subscription.topics(cluster, no_internal);
        let has_changed = topics.is_some() && topics != self.topics;
        if has_changed {
            self.topics = topics;
        }
        has_changed
    }

    pub(super) fn subscribes_to(&self, topic: &str) -> bool {
        self.topics.iter().any(|all| all.binary_search_by(|one| one.as_str().cmp(topic)).is_ok())
    }
}

#[derive(Debug)]
pub(crate) enum Membership {
    Classic(Classic),
    Incremental(Incremental),
}

impl Membership {
    /// `id` is a random one, for the protocol in which members name themselves.
    pub(crate) fn new(protocol: GroupProtocol, subscription: Subscription, id: Uuid) -> Membership {
        match protocol {
            GroupProtocol::Classic => Membership::Classic(Classic::new(subscription)),
            GroupProtocol::Consumer => Membership::Incremental(Incremental::new(subscription, id)),
        }
    }

    pub(crate) fn seat(&self) -> &Seat {
        match self {
            Membership::Classic(member) => &member.seat,
            Membership::Incremental(member) => &member.seat,
        }
    }

    pub(super) fn seat_mut(&mut self) -> &mut Seat {
        match self {
            Membership::Classic(member) => &mut member.seat,
            Membership::Incremental(member) => &mut member.seat,
        }
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.seat().is_lost
    }

    /// Whether the coordinator may be keeping a place for it.
    pub(super) fn is_known(&self) -> bool {
        match self {
            Membership::Classic(member) => !member.seat.identity.member_id.is_empty(),
            Membership::Incremental(member) => member.is_known,
        }
    }

    /// The topics that a leader has shared out, whether or not it reads them itself.
    pub(crate) fn topics_of_others(&self) -> Vec<Arc<str>> {
        match self {
            Membership::Classic(member) => member.counts.keys().cloned().collect(),
            Membership::Incremental(_) => Vec::new(),
        }
    }

    /// The ids under which its partitions were assigned. The classic protocol has none.
    pub(crate) fn topic_ids(&self) -> TopicIds {
        match self {
            Membership::Classic(_) => TopicIds::new(),
            Membership::Incremental(member) => member.topic_ids(),
        }
    }

    pub(crate) fn subscribe(&mut self, subscription: Subscription) {
        match self {
            Membership::Classic(member) => member.subscribe(subscription),
            Membership::Incremental(member) => member.subscribe(subscription),
        }
    }

    pub(crate) fn on_metadata(&mut self, cluster: &Cluster, exclude_internal: bool) {
        match self {
            Membership::Classic(member) => member.on_metadata(cluster, exclude_internal),
            Membership::Incremental(member) => member.on_metadata(cluster, exclude_internal),
        }
    }

    /// Acts on the refusal of a commit that was sent as `sender`.
    pub(crate) fn on_commit_refusal(&mut self, sender: &Identity, error: &Error) {
        match self {
            // A join may have begun the next generation. And the coordinator also says that it
            // rebalances while it only awaits the leader's sync.
            Membership::Classic(member) => {
                if !member.is_joining() && error.code() != Some(ErrorCode::REBALANCE_IN_PROGRESS) {
                    member.on_refusal(sender, error);
                }
            }
            Membership::Incremental(member) => member.on_commit_refusal(sender, error),
        }
    }
}
