//! One member of a group.

use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::messages::group_records::MemberMetadata;
use klamm_protocol::messages::join_group::JoinGroupRequestProtocol as Protocol;

/// What a member said about itself when it joined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Profile {
    /// A static member has one. It keeps its place when its process is replaced.
    pub(super) instance_id: Option<String>,
    pub(super) client_id: String,
    pub(super) client_host: String,
    pub(super) session_timeout: Duration,
    pub(super) rebalance_timeout: Duration,
    /// The preferred one first, and no name twice.
    pub(super) protocols: Vec<Protocol>,
}

impl Profile {
    /// What the member sent along with `protocol`.
    pub(super) fn metadata(&self, protocol: Option<&str>) -> Bytes {
        let offered = self.protocols.iter().find(|offered| Some(&*offered.name) == protocol);
        offered.map(|offered| offered.metadata.clone()).unwrap_or_default()
    }

    /// Takes what a later join may change. As in Kafka, the client id and host stay the first ones.
    pub(super) fn updated(&self, later: Profile) -> Profile {
        let Profile { session_timeout, rebalance_timeout, protocols, .. } = later;
        Profile { session_timeout, rebalance_timeout, protocols, ..self.clone() }
    }

    pub(super) fn size_bytes(&self) -> usize {
        let size = |offered: &Protocol| offered.name.len() + offered.metadata.len();
        self.instance_id.as_ref().map_or(0, String::len)
            + self.client_id.len()
            + self.client_host.len()
            + self.protocols.iter().map(size).sum::<usize>()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub(super) profile: Profile,
    pub(super) assignment: Bytes,
    /// It has not been part of a generation yet, so waiting for one does not keep it alive.
    pub(super) is_new: bool,
}

impl Member {
    /// A record holds the metadata of the chosen protocol only.
    pub(super) fn from_record(record: MemberMetadata, protocol: &str) -> (String, Member) {
        let session_timeout = millis(record.session_timeout);
        let rebalance_timeout = match record.rebalance_timeout {
            -1 => session_timeout,
            timeout => millis(timeout),
        };
        let profile = Profile {
            instance_id: record.group_instance_id,
            client_id: record.client_id,
            client_host: record.client_host,
            session_timeout,
            rebalance_timeout,
            protocols: vec![Protocol { name: protocol.into(), metadata: record.subscription }],
        };
        (record.member_id, Member { profile, assignment: record.assignment, is_new: false })
    }

    pub(super) fn to_record(&self, id: &str, protocol: Option<&str>) -> MemberMetadata {
        let profile = &self.profile;
        // Both came from an `i32`.
        let to_wire = |timeout: Duration| timeout.as_millis() as i32;
        MemberMetadata {
            member_id: id.into(),
            group_instance_id: profile.instance_id.clone(),
            client_id: profile.client_id.clone(),
            client_host: profile.client_host.clone(),
            rebalance_timeout: to_wire(profile.rebalance_timeout),
            session_timeout: to_wire(profile.session_timeout),
            subscription: profile.metadata(protocol),
            assignment: self.assignment.clone(),
        }
    }
}

/// Reads a timeout from the wire. A negative one has passed already.
pub(super) fn millis(timeout: i32) -> Duration {
    Duration::from_millis(u64::try_from(timeout).unwrap_or(0))
}
