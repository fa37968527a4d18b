//! What a controller does with each request from another node.

use std::fmt::Display;
use std::sync::Arc;

use bytes::BytesMut;
use klamm_node::link::{Answer, Envelope, NodeMessage};
use klamm_protocol::wire::Reader;
use klamm_protocol::{ErrorCode, Refusal, RequestHeader};
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest,
};
use tokio::time::Instant;

use super::change::{self, Change, ChangeError};
use super::formation::Formation;
use super::member::Member;
use super::messages::{
    About, Append, Appended, Ballot, Canvass, HandOver, HandedOver, Hello, Install, Installed,
    Manage, Poll, Route, Submit, Submitted,
};
use super::node::{Controller, Node, not_controller};
use super::store::Store;
use super::types::{LogId, Vote};
use super::{job, manage, roster};

pub(super) struct Answers {
    pub node: Arc<Node>,
    pub store: Store,
    pub formation: Formation,
}

fn malformed(cause: impl Display) -> Refusal {
    ErrorCode::INVALID_REQUEST.because(format!("The request is malformed: {cause}."))
}

fn stopped<E>(_: E) -> Refusal {
    not_controller()
}

impl Answers {
    /// Gives the reply's frame. `snapshot` holds the parts that have come on this connection.
    pub(super) async fn answer(
        &self,
        header: &RequestHeader,
        envelope: Envelope,
        mut reader: Reader<'_>,
        snapshot: &mut Vec<u8>,
    ) -> BytesMut {
        let (node, mut out) = (&*self.node, BytesMut::new());
        macro_rules! reply {
            ($kind:ty, |$message:ident| $reply:expr) => {{
                let reply: Result<<$kind as NodeMessage>::Reply, Refusal> = async {
                    let $message: $kind = envelope.open(&mut reader)?;
                    if envelope.kind != Hello::KIND {
                        // A node that has yet to join is nobody's controller, and of no other cluster.
                        node.member()?;
                        envelope.check_cluster(node.identity().cluster_id)?;
                    }
                    $reply
                }
                .await;
                header.encode_response(&Answer(reply), &mut out)
            }};
        }
        match envelope.kind {
            Hello::KIND => reply!(Hello, |hello| self.hello(envelope, hello)),
            Append::KIND => reply!(Append, |append| self.append(append).await),
            Canvass::KIND => reply!(Canvass, |canvass| self.canvass(canvass).await),
            Install::KIND => reply!(Install, |install| self.install(install, snapshot).await),
            HandOver::KIND => reply!(HandOver, |offer| self.hand_over(offer).await),
            Poll::KIND => reply!(Poll, |poll| roster::answer(&*node.member()?, poll).await),
            Submit::KIND => reply!(Submit, |submit| self.submit(submit).await),
            Manage::KIND => reply!(Manage, |request| manage::answer(node, request).await),
            _ => header.encode_response(&Answer::<About>(Err(envelope.unknown())), &mut out),
        };
        out
    }

    fn hello(&self, envelope: Envelope, hello: Hello) -> Result<About, Refusal> {
        let about = self.formation.answer(&self.node, &self.store, &hello)?;
        if let Some(era) =
            hello.era.filter(|_| !about.is_empty && envelope.cluster_id == about.cluster_id)
        {
            // This stops an older node here. An older sender finds out from the answer.
            drop(self.node.check_era(&era));
        }
        Ok(about)
    }

    fn member_for(&self, route: &Route) -> Result<Arc<Member>, Refusal> {
        self.node.check_era(&route.era)?;
        let member = self.node.member()?;
        if route.target != member.voter {
            let why =
                format!("This is voter {}, with another log than the one meant.", member.voter);
            return Err(ErrorCode::INVALID_VOTER_KEY.because(why));
        }
        Ok(member)
    }

    /// What cannot be stored would pile up in memory.
    fn check_disk(&self) -> Result<(), Refusal> {
        if self.store.is_stuck(self.node.settings.log_dir_failure_timeout) {
            return Err(ErrorCode::KAFKA_STORAGE_ERROR.because("This controller's disk is stuck."));
        }
        Ok(())
    }

    fn hear(&self, member: &Member, leader: Vote) {
        if leader >= member.metrics(|now| now.vote) {
            let (node, voter) = (&self.node, leader.leader_id.node_id);
            *node.heard.lock() = Some((voter.node_id, Instant::now()));
            let address = node.addresses.lock().of(voter);
            if let Some(address) = address.filter(|address| !address.host.is_empty()) {
                node.learn_controller(Controller::There(voter.node_id, address));
            }
        }
    }

    async fn append(&self, append: Append) -> Result<Appended, Refusal> {
        let member = self.member_for(&append.route)?;
        self.check_disk()?;
        let entries = change::decode_entries(&append.entries).map_err(malformed)?;
        let (vote, prev_log_id) = (Vote::from(append.vote), append.previous.map(LogId::from));
        let first = prev_log_id.map_or(0, |id| id.index.saturating_add(1));
        let in_order =
            (0..).zip(&entries).all(|(n, it)| it.log_id.index.checked_sub(first) == Some(n));
        if !vote.committed || !in_order {
            return Err(malformed("it is not a leader's run of entries"));
        }
        self.hear(&member, vote);
        let leader_commit = append.committed.map(Into::into);
        let request = AppendEntriesRequest { vote, prev_log_id, entries, leader_commit };
        let response = member.raft.append_entries(request).await.map_err(stopped)?;
        let higher_vote = match response {
            AppendEntriesResponse::HigherVote(vote) => Some(vote.into()),
            _ => None,
        };
        Ok(Appended { conflicts: response.is_conflict(), higher_vote })
    }

    async fn canvass(&self, canvass: Canvass) -> Result<Ballot, Refusal> {
        let member = self.member_for(&canvass.route)?;
        self.check_disk()?;
        let (vote, last_log_id) = (canvass.vote.into(), canvass.last.map(Into::into));
        let request = VoteRequest { vote, last_log_id, leadership_transfer: canvass.is_handover };
        let response = match canvass.is_pre_vote {
            true => member.raft.pre_vote(request).await,
            false => member.raft.vote(request).await,
        };
        let response = response.map_err(stopped)?;
        let (vote, last) = (response.vote.into(), response.last_log_id.map(Into::into));
        Ok(Ballot { vote, is_granted: response.vote_granted, last })
    }

    async fn install(&self, install: Install, whole: &mut Vec<u8>) -> Result<Installed, Refusal> {
        let member = self.member_for(&install.route)?;
        self.check_disk()?;
        if !install.vote.granted_by_quorum || !install.part.add_to(whole) {
            return Err(malformed("it is not the next part of a leader's snapshot"));
        }
        if !install.part.is_last {
            return Ok(Installed { vote: None });
        }
        let bytes = std::mem::take(whole).into();
        let snapshot = match self.node.host.blocking(move || change::decode(&bytes)).await {
            Ok(mut changes) => match changes.pop() {
                Some(Change::Snapshot(snapshot)) => snapshot,
                _ => return Err(malformed("it holds no snapshot")),
            },
            Err(ChangeError::Metadata(cause)) => {
                self.node.fail(cause.into());
                return Err(not_controller());
            }
            Err(cause) => return Err(malformed(cause)),
        };
        let installing = member.raft.install_full_snapshot(install.vote.into(), snapshot);
        Ok(Installed { vote: Some(installing.await.map_err(stopped)?.vote.into()) })
    }

    async fn hand_over(&self, offer: HandOver) -> Result<HandedOver, Refusal> {
        let member = self.member_for(&offer.route)?;
        if self.node.is_stopping() {
            return Ok(HandedOver { is_accepted: false });
        }
        let (vote, last) = (offer.vote.into(), offer.last.map(Into::into));
        let request = TransferLeaderRequest::new(vote, offer.successor, last);
        let outcome = member.raft.handle_transfer_leader(request).await.map_err(stopped)?;
        Ok(HandedOver { is_accepted: outcome.is_ok() })
    }

    async fn submit(&self, submit: Submit) -> Result<Submitted, Refusal> {
        let (reply, offset) = job::run(&self.node, submit.command).await?;
        Ok(Submitted { reply: reply?, offset })
    }
}
