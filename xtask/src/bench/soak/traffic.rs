//! The soak's load: three topics that stay, and all that comes and goes.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use klamm_protocol::messages::join_group::JoinGroupRequestProtocol;
use klamm_protocol::messages::leave_group::MemberIdentity;
use klamm_protocol::messages::offset_commit::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_protocol::messages::{
    DeleteGroupsRequest, FindCoordinatorRequest, JoinGroupRequest, LeaveGroupRequest,
    MetadataRequest, OffsetCommitRequest, SyncGroupRequest,
};
use klamm_protocol::{ErrorCode, Uuid};

use super::writer::{Entry, Writer};
use crate::bench::load::{self, only, outcome, retry};
use crate::peers::connection::Connection;

/// Everything that a broker forgets after a while, it forgets within seconds.
pub(super) const BROKER: &[(&str, &str)] = &[
    ("log.segment.bytes", "1048576"),
    ("log.roll.ms", "10000"),
    ("log.retention.check.interval.ms", "1000"),
    ("log.cleaner.backoff.ms", "1000"),
    ("log.cleaner.delete.retention.ms", "10000"),
    ("producer.id.expiration.ms", "20000"),
    ("offsets.topic.num.partitions", "2"),
    ("group.initial.rebalance.delay.ms", "0"),
];

/// Of the compacted topic.
const KEYS: u64 = 500;

pub(super) struct Traffic {
    address: SocketAddr,
    sized: Writer,
    timed: Writer,
    compacted: Writer,
    /// What compaction must keep.
    newest: BTreeMap<Vec<u8>, Vec<u8>>,
    records: u64,
}

fn new_topic(address: SocketAddr, settings: &[(&str, &str)]) -> Result<Writer> {
    Writer::open(address, load::create_topic_at(address, 1, settings)?.1)
}

fn succeeded(what: &str, code: ErrorCode) -> Result<()> {
    outcome(code, ()).map_err(|code| anyhow!("{what}: {code}"))
}

impl Traffic {
    pub(super) fn start(address: SocketAddr) -> Result<Traffic> {
        Ok(Traffic {
            address,
            sized: new_topic(address, &[("retention.bytes", "4194304")])?,
            timed: new_topic(address, &[("retention.ms", "20000")])?,
            compacted: new_topic(address, &[("cleanup.policy", "compact")])?,
            newest: BTreeMap::new(),
            records: 0,
        })
    }

    /// The next records, each of which starts with its number.
    fn entries(&mut self, count: u64, size: usize) -> Vec<Entry> {
        self.records += count;
        let entry = |number: u64| {
            let mut value = vec![number as u8; size];
            value[..8].copy_from_slice(&number.to_be_bytes());
            ((number % KEYS).to_be_bytes().to_vec(), value)
        };
        (self.records - count..self.records).map(entry).collect()
    }

    pub(super) fn tick(&mut self) -> Result<()> {
        let [large, small, keyed] =
            [(16, 1024), (10, 100), (10, 100)].map(|(count, size)| self.entries(count, size));
        self.sized.write(&large)?;
        self.timed.write(&small)?;
        self.compacted.write(&keyed)?;
        self.newest.extend(keyed);
        Ok(())
    }

    pub(super) fn churn(&mut self) -> Result<()> {
        let entries = [(); 2].map(|()| self.entries(1, 100));
        Writer::open(self.address, self.sized.topic_id)?.write(&entries[0])?;
        let mut passing = new_topic(self.address, &[])?;
        passing.write(&entries[1])?;
        self.join_and_leave(self.sized.topic_id)?;
        load::delete_topic(self.address, passing.topic_id, &[], 0)?;
        Connection::open(self.address)?.call(&MetadataRequest::default()).map(drop)
    }

    /// A new group gets a member, which commits and leaves, and is then deleted.
    fn join_and_leave(&self, topic_id: Uuid) -> Result<()> {
        let (mut connection, group_id) =
            (Connection::open(self.address)?, self.records.to_string());
        let coordinator_keys = vec![group_id.clone()];
        let find = FindCoordinatorRequest { coordinator_keys, ..Default::default() };
        let protocol = JoinGroupRequestProtocol { name: "range".into(), metadata: Bytes::new() };
        let mut join = JoinGroupRequest {
            group_id: group_id.clone(),
            session_timeout_ms: 60_000,
            rebalance_timeout_ms: 60_000,
            protocol_type: "soak".into(),
            protocols: vec![protocol],
            ..Default::default()
        };
        let generation_id = retry(Instant::now(), "joining a group", || {
            connection.call(&find)?;
            let reply = connection.call(&join)?;
            join.member_id = reply.member_id;
            Ok(outcome(reply.error_code, reply.generation_id))
        })?;
        let member = || (group_id.clone(), join.member_id.clone());

        let (group_id, member_id) = member();
        let sync = SyncGroupRequest {
            group_id,
            generation_id,
            member_id,
            protocol_type: Some(join.protocol_type.clone()),
            protocol_name: Some(join.protocols[0].name.clone()),
            ..Default::default()
        };
        succeeded("syncing a group", connection.call(&sync)?.error_code)?;

        let (group_id, member_id) = member();
        let committed_offset = self.sized.end;
        let partitions =
            vec![OffsetCommitRequestPartition { committed_offset, ..Default::default() }];
        let commit = OffsetCommitRequest {
            group_id,
            generation_id_or_member_epoch: generation_id,
            member_id,
            topics: vec![OffsetCommitRequestTopic { topic_id, partitions, ..Default::default() }],
            ..Default::default()
        };
        let committed = only(only(connection.call(&commit)?.topics)?.partitions)?;
        succeeded("committing", committed.error_code)?;

        let (group_id, member_id) = member();
        let members = vec![MemberIdentity { member_id, ..Default::default() }];
        let leave = LeaveGroupRequest { group_id, members, ..Default::default() };
        succeeded("leaving a group", only(connection.call(&leave)?.members)?.error_code)?;

        let delete = DeleteGroupsRequest { groups_names: vec![member().0] };
        succeeded("deleting a group", only(connection.call(&delete)?.results)?.error_code)
    }

    /// Checks that retention and compaction have worked, and gives the number of records.
    pub(super) fn finish(mut self) -> Result<u64> {
        for (kind, writer) in [("size", &mut self.sized), ("time", &mut self.timed)] {
            let is_gone = writer.read(0)?.err() == Some(ErrorCode::OFFSET_OUT_OF_RANGE);
            ensure!(is_gone, "retention by {kind} has deleted nothing");
        }
        let (mut kept, mut count, mut offset) = (BTreeMap::new(), 0, 0);
        while offset < self.compacted.end {
            let fetched = self.compacted.read(offset)?;
            let (entries, next) = fetched.map_err(|code| anyhow!("fetching: {code}"))?;
            (count, offset) = (count + entries.len() as i64, next);
            kept.extend(entries);
        }
        ensure!(kept == self.newest, "the compacted topic lacks the newest record of a key");
        ensure!(count < offset / 2, "compaction has left {count} of {offset} records");
        Ok(self.records)
    }
}
