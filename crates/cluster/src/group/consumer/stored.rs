//! A consumer group's records in `__consumer_offsets`, in Kafka's formats.
//!
//! Compaction keeps each key's last record wherever that stands, so a load first collects them all,
//! and makes a group of them only at the end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::Timestamp;
use klamm_protocol::messages::consumer_group_records::{
    ClassicMemberMetadata, ClassicProtocol,
    ConsumerGroupCurrentMemberAssignmentValue as StandingValue, ConsumerGroupMemberMetadataKey,
    ConsumerGroupMemberMetadataValue as ProfileValue, ConsumerGroupMetadataKey,
    ConsumerGroupMetadataValue as EpochValue, ConsumerGroupRegularExpressionValue as PatternValue,
    ConsumerGroupTargetAssignmentMemberValue as TargetValue,
    ConsumerGroupTargetAssignmentMetadataValue as TargetEpochValue, TopicPartition,
    TopicPartitions,
};
use klamm_protocol::messages::join_group::JoinGroupRequestProtocol as Protocol;
use klamm_protocol::wire::Message;

use super::member::{
    Classic, Held, Member, Partitions, Phase, Profile, Standing, Subscription, by_topic,
};
use super::pattern::Resolved;
use super::{Assignor, ConsumerGroup, FIRST_EPOCH};
use crate::group::member::millis;
use crate::group::records::{
    self, ConsumerRecord, EPOCH_TYPE, Encoded, PATTERN_TYPE, PROFILE_TYPE, STANDING_TYPE,
    TARGET_EPOCH_TYPE, TARGET_TYPE, batched_bytes,
};
use crate::group::step::Step;

/// The last record for each of one group's keys.
#[derive(Debug, Default)]
pub(in crate::group) struct Stored {
    epoch: Option<EpochValue>,
    target_epoch: Option<TargetEpochValue>,
    profiles: BTreeMap<String, ProfileValue>,
    standings: BTreeMap<String, StandingValue>,
    targets: BTreeMap<String, TargetValue>,
    patterns: BTreeMap<String, PatternValue>,
}

impl Stored {
    pub(in crate::group) fn apply(&mut self, record: ConsumerRecord) {
        fn set<V>(map: &mut BTreeMap<String, V>, key: String, value: Option<V>) {
            match value {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        match record {
            ConsumerRecord::Epoch(value) => self.epoch = value,
            ConsumerRecord::TargetEpoch(value) => self.target_epoch = value,
            ConsumerRecord::Profile(id, value) => set(&mut self.profiles, id, value),
            ConsumerRecord::Standing(id, value) => set(&mut self.standings, id, value),
            ConsumerRecord::Target(id, value) => set(&mut self.targets, id, value),
            ConsumerRecord::Pattern(regex, value) => set(&mut self.patterns, regex, value),
        }
    }

    pub(in crate::group) fn is_empty(&self) -> bool {
        self.epoch.is_none()
            && self.target_epoch.is_none()
            && self.profiles.is_empty()
            && self.standings.is_empty()
            && self.targets.is_empty()
            && self.patterns.is_empty()
    }

    pub(in crate::group) fn into_group(mut self, step: &mut Step, group_id: &str) -> ConsumerGroup {
        let mut group = ConsumerGroup::new(group_id, step.now.wall);
        if let Some(EpochValue { epoch, metadata_hash }) = self.epoch {
            (group.epoch, group.topics_hash) = (epoch, metadata_hash);
        }
        if let Some(TargetEpochValue { assignment_epoch, assignment_timestamp }) = self.target_epoch
        {
            group.target_epoch = assignment_epoch.max(FIRST_EPOCH);
            group.target_since = Timestamp(assignment_timestamp);
        }
        for (id, profile) in self.profiles {
            let target = self.targets.remove(&id).unwrap_or_default().topic_partitions.into_iter();
            let target =
                target.flat_map(|it| it.partitions.into_iter().map(move |n| (it.topic_id, n)));
            let standing = read_standing(self.standings.remove(&id).unwrap_or_default());
            let member =
                Member { profile: read_profile(profile), standing, target: target.collect() };
            group.roster.insert(&id, member);
        }
        let patterns = self.patterns.into_iter();
        group.patterns = patterns.map(|(regex, it)| (regex, Resolved::loaded(it.topics))).collect();
        // A crash between two batches may have left it behind.
        group.drop_unused_patterns(step);
        group
    }
}

impl ConsumerGroup {
    /// All that a new or converted group has. It has no regular expression yet.
    pub(super) fn records(&self) -> Vec<Encoded> {
        let members = self.roster.iter().flat_map(|(id, _)| self.member_records(id));
        [self.epoch_record(), self.target_epoch_record()].into_iter().chain(members).collect()
    }

    /// Appends a tombstone for each record of the group.
    pub(in crate::group) fn erase(&self, step: &mut Step) {
        for (id, _) in self.roster.iter() {
            step.outcome.records.extend(member_tombstones(&self.group_id, id));
        }
        for regex in self.patterns.keys() {
            step.append(pattern_record(step, &self.group_id, regex, None));
        }
        for kind in [TARGET_EPOCH_TYPE, EPOCH_TYPE] {
            step.append(of_group(kind, &self.group_id, None::<EpochValue>));
        }
    }

    pub(super) fn epoch_record(&self) -> Encoded {
        let value = EpochValue { epoch: self.epoch, metadata_hash: self.topics_hash };
        of_group(EPOCH_TYPE, &self.group_id, Some(value))
    }

    pub(super) fn target_epoch_record(&self) -> Encoded {
        let (assignment_epoch, assignment_timestamp) = (self.target_epoch, self.target_since.0);
        let value = TargetEpochValue { assignment_epoch, assignment_timestamp };
        of_group(TARGET_EPOCH_TYPE, &self.group_id, Some(value))
    }

    pub(super) fn member_records(&self, id: &str) -> [Encoded; 3] {
        let profile = profile_record(&self.group_id, id, &self.roster[id].profile);
        [profile, self.target_record(id), self.standing_record(id)]
    }

    pub(super) fn target_record(&self, id: &str) -> Encoded {
        let topics = by_topic(self.roster[id].target.iter().copied()).into_iter();
        let topics = topics.map(|(topic_id, partitions)| TopicPartition { topic_id, partitions });
        let value = TargetValue { topic_partitions: topics.collect() };
        of_part(TARGET_TYPE, &self.group_id, id, Some(value))
    }

    pub(super) fn standing_record(&self, id: &str) -> Encoded {
        let standing = &self.roster[id].standing;
        let value = StandingValue {
            member_epoch: standing.epoch,
            previous_member_epoch: standing.previous_epoch,
            state: standing.phase as i8,
            assigned_partitions: write_held(&standing.assigned),
            partitions_pending_revocation: write_held(&standing.revoking),
        };
        of_part(STANDING_TYPE, &self.group_id, id, Some(value))
    }
}

/// Whether the records of a member with this target will fit in a batch. Each topic may come to
/// stand twice: with partitions that the member keeps, and with those that it gives up.
pub(super) fn has_room(step: &Step, group_id: &str, id: &str, target: &Partitions) -> bool {
    const FIXED_BYTES: usize = 32;
    const TOPIC_BYTES: usize = 2 * 32;
    const PARTITION_BYTES: usize = 8;
    let key = of_part(STANDING_TYPE, group_id, id, None::<StandingValue>);
    let topics = by_topic(target.iter().copied()).len();
    let value_bytes = FIXED_BYTES + topics * TOPIC_BYTES + target.len() * PARTITION_BYTES;
    step.empty_batch().take(batched_bytes(&key) + value_bytes)
}

/// The profile is a member's first record and goes last, so that no other is ever without it.
pub(super) fn member_tombstones(group_id: &str, id: &str) -> [Encoded; 3] {
    [STANDING_TYPE, TARGET_TYPE, PROFILE_TYPE]
        .map(|it| of_part(it, group_id, id, None::<TargetValue>))
}

pub(super) fn profile_record(group_id: &str, id: &str, profile: &Profile) -> Encoded {
    // Each came from an `i32`.
    let to_wire = |timeout: Duration| timeout.as_millis() as i32;
    let offer =
        |it: &Protocol| ClassicProtocol { name: it.name.clone(), metadata: it.metadata.clone() };
    let value = ProfileValue {
        instance_id: profile.instance_id.clone(),
        rack_id: profile.rack_id.clone(),
        client_id: profile.client_id.clone(),
        client_host: profile.client_host.clone(),
        subscribed_topic_names: profile.subscription.names.iter().cloned().collect(),
        subscribed_topic_regex: Some(profile.subscription.regex.clone().unwrap_or_default()),
        rebalance_timeout_ms: to_wire(profile.rebalance_timeout),
        server_assignor: profile.assignor.map(|assignor| assignor.name().into()),
        classic_member_metadata: profile.classic.as_ref().map(|classic| ClassicMemberMetadata {
            session_timeout_ms: to_wire(classic.session_timeout),
            supported_protocols: classic.protocols.iter().map(offer).collect(),
        }),
    };
    of_part(PROFILE_TYPE, group_id, id, Some(value))
}

pub(super) fn pattern_record(
    step: &Step,
    group_id: &str,
    regex: &str,
    resolved: Option<&Resolved>,
) -> Encoded {
    let value = resolved.map(|resolved| PatternValue {
        topics: resolved.topics.iter().cloned().collect(),
        version: resolved.metadata_offset(),
        timestamp: step.now.wall.0,
    });
    of_part(PATTERN_TYPE, group_id, regex, value)
}

fn of_group(kind: i16, group_id: &str, value: Option<impl Message>) -> Encoded {
    let key = ConsumerGroupMetadataKey { group_id: group_id.into() };
    (records::encode(kind, &key, 0), value.map(|value| records::encode(0, &value, 0)))
}

/// The keys of a member's records and of a regular expression's have one layout.
fn of_part(kind: i16, group_id: &str, name: &str, value: Option<impl Message>) -> Encoded {
    let key = ConsumerGroupMemberMetadataKey { group_id: group_id.into(), member_id: name.into() };
    (records::encode(kind, &key, 0), value.map(|value| records::encode(0, &value, 0)))
}

fn write_held(held: &Held) -> Vec<TopicPartitions> {
    let mut epochs = held.values().copied();
    let topics = by_topic(held.keys().copied()).into_iter().map(|(topic_id, partitions)| {
        let assignment_epochs = Some(epochs.by_ref().take(partitions.len()).collect());
        TopicPartitions { topic_id, partitions, assignment_epochs }
    });
    topics.collect()
}

fn read_standing(value: StandingValue) -> Standing {
    let read_held = |topics: Vec<TopicPartitions>| {
        let mut held = Held::new();
        for TopicPartitions { topic_id, partitions, assignment_epochs } in topics {
            let unknown = std::iter::repeat(value.member_epoch.max(0));
            let epochs = assignment_epochs.into_iter().flatten().chain(unknown);
            held.extend(partitions.into_iter().map(|index| (topic_id, index)).zip(epochs));
        }
        held
    };
    Standing {
        epoch: value.member_epoch,
        previous_epoch: value.previous_member_epoch,
        phase: match value.state {
            0 => Phase::Stable,
            2 => Phase::Waiting,
            _ => Phase::Revoking,
        },
        assigned: read_held(value.assigned_partitions),
        revoking: read_held(value.partitions_pending_revocation),
    }
}

fn read_profile(value: ProfileValue) -> Profile {
    let offer = |ClassicProtocol { name, metadata }| Protocol { name, metadata };
    let classic = value.classic_member_metadata.filter(|it| !it.supported_protocols.is_empty());
    Profile {
        instance_id: value.instance_id,
        rack_id: value.rack_id,
        client_id: value.client_id,
        client_host: value.client_host,
        subscription: Arc::new(Subscription {
            names: value.subscribed_topic_names.into_iter().collect(),
            regex: value.subscribed_topic_regex.filter(|regex| !regex.is_empty()),
        }),
        rebalance_timeout: millis(value.rebalance_timeout_ms),
        assignor: value.server_assignor.as_deref().and_then(Assignor::named),
        classic: classic.map(|classic| Classic {
            session_timeout: millis(classic.session_timeout_ms),
            protocols: classic.supported_protocols.into_iter().map(offer).collect(),
        }),
    }
}
