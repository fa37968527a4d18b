use std::collections::BTreeSet;

use klamm_cluster::metadata::Image;
use openraft::impls::leader_id_adv::LeaderId;
use openraft::storage::{IOFlushed, RaftLogStorage, RaftStateMachine};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, StorageError};

use super::*;
use crate::feed::Feed;
use crate::machine::Machine;
use crate::state::State;
use crate::store::Store;
use crate::types::{
    Entry, LogId, Membership, Runtime, SnapshotMeta, StoredMembership, Types, Vote, Voter,
};

impl From<u64> for Voter {
    fn from(id: u64) -> Voter {
        Voter { node_id: NodeId(id as i32), directory_id: Uuid([id as u8; 16]), stamp: 0 }
    }
}

async fn open(disk: &SimDisk) -> Store {
    let (empty, mut config) = (State::empty(0.into()), config());
    let (store, writer) =
        Store::open(host(disk), &mut config, Default::default(), empty).await.unwrap();
    tokio::spawn(writer.run());
    store
}

fn machine(store: &Store) -> Machine {
    Machine::new(store.clone(), Arc::new(Feed::new(Default::default())))
}

struct Builder;

impl StoreBuilder<Types, Store, Machine> for Builder {
    async fn build(&self) -> Result<((), Store, Machine), StorageError<Types>> {
        let store = open(&SimDisk::new(0)).await;
        Ok(((), store.clone(), machine(&store)))
    }
}

#[tokio::test(start_paused = true)]
async fn openrafts_storage_suite_passes() {
    Runtime::scope(0, Suite::test_all(Builder)).await.unwrap();
}

/// The suite never reopens a store, and a sole voter makes few of these changes.
#[tokio::test(start_paused = true)]
async fn each_change_that_a_follower_makes_survives_a_power_cut() {
    let leader_id = LeaderId { term: 3, node_id: Voter::from(2) };
    let id = |index| LogId::new(leader_id, index);
    let sets = vec![BTreeSet::from([0.into(), 1.into()]), BTreeSet::from([2.into()])];
    let members = Membership::new_with_defaults(sets, [7.into()]);
    let blank = |index| Entry { log_id: id(index), payload: EntryPayload::Blank };
    let joint = Entry { log_id: id(1), payload: EntryPayload::Membership(members.clone()) };
    let last_membership = StoredMembership::new(Some(id(1)), members);
    let meta = SnapshotMeta { last_log_id: Some(id(9)), last_membership };
    let mut image = Image::default();
    image.apply(BrokerConfigsRecord::default()).unwrap();

    let (disk, mut previous) = (SimDisk::new(0), String::new());
    let mut store = open(&disk).await;
    for step in 0..7 {
        match step {
            0 => store.save_vote(&Vote { leader_id, committed: false }).await,
            1 => store.append([blank(0), joint.clone(), blank(2)], IOFlushed::noop()).await,
            2 => store.truncate_after(Some(id(1))).await,
            3 => machine(&store).install_snapshot(&meta, image.clone().into()).await,
            4 => {
                // Not even the rewrite may be what stores the purge.
                disk.limit_handles(disk.open_handles());
                RaftLogStorage::purge(&mut store, id(9)).await
            }
            5 => store.append([blank(10)], IOFlushed::noop()).await,
            _ => store.truncate_after(None).await,
        }
        .unwrap();
        store.settle().await;
        let before = format!("{:?}", store.state());
        assert_ne!(before, previous);
        disk.power_cut();
        disk.limit_handles(100);
        store = open(&disk).await;
        previous = format!("{:?}", store.state());
        assert_eq!(previous, before, "step {step}");
    }
}
