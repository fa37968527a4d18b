//! Makes a quorum of one from a stopped controller, when a majority of the voters is lost for good.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use klamm_cluster::metadata::Image;
use klamm_log::disk::Disk;
use klamm_protocol::{NodeId, Uuid};
use openraft::EntryPayload;
use openraft::impls::leader_id_adv::LeaderId;

use super::QuorumError;
use super::change::{self, Change, Owner};
use super::journal::{FILE_NAME, Journal, Trouble};
use super::machine::apply_batch;
use super::state::State;
use super::stored::Era;
use super::types::{Entry, LogId, Vote};

/// More elections than the lost voters can have held without this one.
const TERM_LEAP: u64 = 1_000_000;

/// What a recovery kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recovery {
    pub cluster_id: Uuid,
    /// Now the only voter.
    pub node_id: NodeId,
    /// The other voters until now.
    pub dropped_voters: Vec<NodeId>,
    /// Where this node's metadata ends. Whatever the others committed beyond it is lost.
    pub offset: i64,
}

/// Makes the stopped controller whose quorum lies in `folder` the only voter. Its whole log counts
/// as committed. Blocks; the caller must hold the data directory's lock. It is one write, so a crash
/// leaves it done or undone.
pub fn recover(disk: &Arc<dyn Disk>, folder: &Path) -> Result<Recovery, QuorumError> {
    let nothing = || QuorumError::NothingToRecover { folder: folder.to_owned() };
    let read = |frames| {
        let state = State::replay(&folder.join(FILE_NAME), frames)?;
        let image = final_image(&state)?;
        if image.cluster_id() == Uuid::ZERO { Err(nothing()) } else { Ok((state, image)) }
    };
    let opened = Journal::open(disk, folder, read).map_err(Trouble::into_error)?;
    let (mut journal, (state, image)) = opened.ok_or_else(nothing)?;

    let (voter, members) = (state.owner.voter, state.members());
    let mut changes = Vec::new();
    let mut last = state.last_log_id().ok_or_else(nothing);
    // A crash may have come between storing a leader's snapshot and dropping the older entries.
    if let Some(covered) = state.snapshot.as_ref().and_then(|it| it.meta.last_log_id)
        && last.as_ref().ok().is_none_or(|last| last.index < covered.index)
    {
        changes.push(Change::Purge(covered));
        last = Ok(covered);
    }
    let last = last?;
    let term =
        state.vote.map_or(0, |vote| vote.leader_id.term).max(last.leader_id.term) + TERM_LEAP;
    let leader_id = LeaderId { term, node_id: voter };
    let address = members.membership().get_node(&voter).cloned().unwrap_or_default();
    let payload = EntryPayload::Membership(BTreeMap::from([(voter, address)]).into());
    let era =
        Era { recoveries: state.owner.era.recoveries + 1, id: voter.stamp ^ last.index as i64 };
    changes.extend([
        Change::Owner(Owner { era, recovered_at: image.offset(), ..state.owner.clone() }),
        Change::Vote(Vote { leader_id, committed: true }),
        Change::Entry(Entry { log_id: LogId::new(leader_id, last.index + 1), payload }),
    ]);
    journal.append(&change::encode(&changes)).map_err(Trouble::into_error)?;
    Ok(Recovery {
        cluster_id: image.cluster_id(),
        node_id: voter.node_id,
        dropped_voters: members
            .voter_ids()
            .filter(|it| *it != voter)
            .map(|it| it.node_id)
            .collect(),
        offset: image.offset(),
    })
}

fn final_image(state: &State) -> Result<Image, QuorumError> {
    let snapshot = state.snapshot.as_ref();
    let mut image = snapshot.map(|it| Image::clone(&it.snapshot)).unwrap_or_default();
    let next = snapshot.and_then(|it| it.meta.last_log_id).map_or(0, |id| id.index + 1);
    for (_, entry) in state.entries.range(next..) {
        if let EntryPayload::Normal(proposal) = &entry.payload {
            apply_batch(&mut image, &proposal.0)?;
        }
    }
    Ok(image)
}
