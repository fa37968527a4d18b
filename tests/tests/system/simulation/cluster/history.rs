//! What the cluster has said that a partition holds, and whether its replicas bear that out.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use klamm_log::directory::DataDir;
use klamm_log::{Log, LogConfig, ReadRequest, Storage, Wait};
use klamm_protocol::{LeaderEpoch, Offset, PartitionIndex, Uuid};
use klamm_tests::records::{Stored, TIME, committed};

use super::admin::Layout;
use super::bank::BALANCES;
use super::clients::{TABLE, World};
use super::machine::Machine;
use super::routing::Route;

/// More than a batch holds. Deleting a producer's last batch would let it be forgotten.
const UNDELETED_RECORDS: i64 = 8;

pub(super) struct History {
    pub(super) topic: &'static str,
    pub(super) index: i32,
    pub(super) route: Route,
    /// Every record that was acknowledged or consumed.
    promised: BTreeMap<i64, Stored>,
    pub(super) acknowledged: usize,
    /// Where the acknowledged records end, and an epoch whose leader has acknowledged that.
    acknowledged_end: (i64, Option<i32>),
    /// The consumer's.
    pub(super) position: i64,
    latest: i64,
    deletable: i64,
}

impl History {
    pub(super) fn new(topic: &'static str, index: i32) -> History {
        History {
            topic,
            index,
            route: Route { epoch: -1, node: -1 },
            promised: BTreeMap::new(),
            acknowledged: 0,
            acknowledged_end: (0, None),
            position: 0,
            latest: 0,
            deletable: 0,
        }
    }

    pub(super) fn acknowledge(&mut self, records: &[Stored], epoch: Option<i32>) {
        records.iter().for_each(|record| self.promise(record));
        self.acknowledged += records.len();
        let end = records.last().map_or(0, |last| last.offset + 1);
        if end > self.acknowledged_end.0 {
            self.acknowledged_end = (end, epoch);
        }
    }

    pub(super) fn consume(&mut self, records: &[Stored], next: i64) {
        let mut expected = self.position;
        for record in records.iter().filter(|record| record.offset >= self.position) {
            let is_next =
                record.offset == expected || self.topic == TABLE && record.offset > expected;
            assert!(is_next, "{self}: offset {expected} was lost, and {record:?} came instead");
            expected = record.offset + 1;
        }
        records.iter().for_each(|record| self.promise(record));
        self.position = next;
    }

    pub(super) fn is_consumed(&self) -> bool {
        self.position >= self.acknowledged_end.0
    }

    /// The least that the leader of `epoch` may give as the latest offset from now on.
    pub(super) fn least_latest(&self, epoch: i32) -> i64 {
        let (end, acknowledged_in) = self.acknowledged_end;
        self.latest.max(self.position).max(if acknowledged_in == Some(epoch) { end } else { 0 })
    }

    pub(super) fn see_latest(&mut self, latest: i64, floor: i64) {
        assert!(latest >= floor, "{self}: the latest offset went back from {floor} to {latest}");
        self.latest = latest;
    }

    /// Gives an offset below which records may be deleted.
    pub(super) fn allow_deletion(&mut self) -> i64 {
        let offset = self.position.min(self.acknowledged_end.0 - UNDELETED_RECORDS);
        self.deletable = self.deletable.max(offset);
        self.deletable
    }

    fn promise(&mut self, record: &Stored) {
        match self.promised.get(&record.offset) {
            Some(old) => assert!(old == record, "{self}: {old:?} was changed to {record:?}"),
            None => drop(self.promised.insert(record.offset, record.clone())),
        }
    }

    /// In the end every record has been acknowledged, and so the log is known exactly.
    fn check(&self, replica: &Replica) {
        let Replica { node, start, end, records, .. } = replica;
        let count = self.acknowledged as i64;
        assert!(
            self.promised.keys().copied().eq(0..count),
            "{self}: records were doubled or moved"
        );
        assert!(*end == count, "{self}: node {node} ends at {end}, and {count} were acknowledged");
        assert!(*start <= self.deletable, "{self}: node {node} has lost all before {start}");
        for (offset, held) in records {
            let promised = &self.promised[offset];
            assert!(held == promised, "{self}: node {node} changed {promised:?} to {held:?}");
        }
        let is_whole = match self.topic {
            TABLE => table(records, count) == table(&self.promised, count),
            _ => records.keys().copied().eq(*start..count),
        };
        assert!(is_whole, "{self}: node {node} has lost records, and holds {:?}", records.keys());
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}

/// What a stopped node's disk holds of one partition, without what was aborted.
struct Replica {
    node: i32,
    start: i64,
    end: i64,
    records: BTreeMap<i64, Stored>,
    epochs: BTreeMap<i64, Option<LeaderEpoch>>,
}

/// Each key's last record before `end`, unless that is a tombstone.
fn table(records: &BTreeMap<i64, Stored>, end: i64) -> BTreeMap<&Option<String>, &Stored> {
    let mut last: BTreeMap<_, _> = records.range(..end).map(|(_, it)| (&it.key, it)).collect();
    last.retain(|_, record| record.value.is_some());
    last
}

/// Checks the disks against the histories, and against each other.
pub(super) fn check_replicas(world: &World, layout: &Layout, machines: &[Machine]) {
    let open = |machine: &Machine| -> Vec<DataDir> {
        let open = |path: &&str| DataDir::open(Arc::new(machine.disk.clone()), path.into());
        world.plan.directories.iter().map(|path| open(path).unwrap()).collect()
    };
    let directories: Vec<_> = machines.iter().map(open).collect();
    for (topic, (topic_id, partitions)) in layout {
        for (index, partition) in (0..).zip(partitions) {
            let mut histories = world.histories.iter().map(|history| history.borrow());
            let history = histories.find(|it| (it.topic, it.index) == (topic, index));
            let read = |&node: &i32| {
                let at = node as usize - 1;
                read(&machines[at], &directories[at], (*topic_id, PartitionIndex(index)))
            };
            let replicas: Vec<Replica> = partition.replica_nodes.iter().map(read).collect();
            for (at, replica) in replicas.iter().enumerate() {
                history.iter().for_each(|history| history.check(replica));
                world
                    .bank
                    .audit_replica((topic, index), replica.records.values().cloned().collect());
                for other in &replicas[..at] {
                    let nodes = (replica.node, other.node);
                    let do_agree =
                        replica.agrees_with(other, topic.starts_with("__") || topic == BALANCES);
                    assert!(do_agree, "{topic}-{index}: the replicas on {nodes:?} differ");
                }
            }
        }
    }
}

impl Replica {
    fn agrees_with(&self, other: &Replica, is_compacted: bool) -> bool {
        let end = self.end.min(other.end);
        let is_alike = |(offset, own): (&i64, &Stored)| {
            let is_same = |theirs| own == theirs && self.epochs[offset] == other.epochs[offset];
            other.records.get(offset).is_none_or(is_same)
        };
        self.records.iter().all(is_alike)
            && (!is_compacted || table(&self.records, end) == table(&other.records, end))
    }
}

fn read(machine: &Machine, directories: &[DataDir], key: (Uuid, PartitionIndex)) -> Replica {
    let folders = directories.iter().flat_map(DataDir::partitions);
    let folders: Vec<_> = folders.filter(|it| (it.topic_id, it.index) == key).collect();
    let [folder] = &folders[..] else { panic!("node {} has {folders:?} of {key:?}", machine.id) };
    let storage = Storage::new(Arc::new(machine.disk.clone()), 8, 8);
    let log = Log::open(&storage, folder.path.clone(), LogConfig::default(), TIME).unwrap();
    let (reader, start, end) = (log.reader(), log.start_offset(), log.end_offset());
    let open: Vec<_> =
        log.producers().into_iter().filter(|it| it.transaction_start.is_some()).collect();
    assert!(
        open.is_empty(),
        "a transaction hangs in {:?} on node {}: {open:?}",
        folder.path,
        machine.id
    );

    let (mut records, mut epochs, mut offset) = (BTreeMap::new(), BTreeMap::new(), start);
    let (below, max_bytes, wait) = (end, usize::MAX, Wait::ForDisk);
    while offset < end {
        let request = ReadRequest { offset, below, max_bytes, at_least_one_batch: true, wait };
        let (slice, aborted) =
            reader.read_committed(request).unwrap().expect("it is before the end");
        let aborted = aborted.iter().map(|it| (it.producer_id.0, it.first_offset.0));
        let (read, next) = committed(&slice.read_to_vec().unwrap(), aborted);
        for record in read.into_iter().filter(|record| record.offset >= start.0) {
            epochs.insert(record.offset, reader.epoch_at(Offset(record.offset)));
            records.insert(record.offset, record);
        }
        offset = Offset(next.expect("a slice starts with a whole batch"));
    }
    Replica { node: machine.id, start: start.0, end: end.0, records, epochs }
}
