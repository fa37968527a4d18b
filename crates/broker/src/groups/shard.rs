//! One group coordinator at work.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;

use klamm_cluster::group::{Coordinator, GroupConfig, GroupResponse, Outcome, Ticket};
use klamm_cluster::metadata::{CONSUMER_OFFSETS_TOPIC, Image};
use klamm_cluster::settings::BrokerSettings;
use klamm_cluster::transaction::Generation;
use klamm_protocol::ErrorCode;
use klamm_protocol::record::{Batch, MAX_DECOMPRESSED_BYTES, Marker};
use tokio::sync::{mpsc, oneshot};

use super::{Asked, Question};
use crate::coordinator::{BoxError, Journal, MAX_REQUESTS_PER_APPEND, Shard, Tenure};

type Reply = (oneshot::Sender<GroupResponse>, GroupResponse);

pub(crate) struct GroupShard {
    tenure: Tenure,
    coordinator: Coordinator,
    journal: Journal<Reply>,
    last_ticket: u64,
    unanswered: BTreeMap<Ticket, oneshot::Sender<GroupResponse>>,
    /// Decided, and not yet appended.
    outcomes: Vec<Outcome>,
}

impl Shard for GroupShard {
    const TOPIC: &str = CONSUMER_OFFSETS_TOPIC;
    type Asked = Asked;

    fn refuse(asked: Asked, code: ErrorCode) {
        asked.refuse(code);
    }

    fn new(tenure: Tenure) -> GroupShard {
        let settings = &tenure.node.view().settings;
        let config = config(settings, tenure.max_batch_bytes());
        GroupShard {
            coordinator: Coordinator::new(config, tenure.node.host.rng()),
            journal: Journal::new(tenure.clone(), settings.offsets_topic_compression_codec),
            tenure,
            last_ticket: 0,
            unanswered: BTreeMap::new(),
            outcomes: Vec::new(),
        }
    }

    fn replay(&mut self, batch: &Batch<'_>, scratch: &mut Vec<u8>) -> Result<(), BoxError> {
        let attributes = batch.header.attributes;
        if attributes.is_control() {
            if let Some(marker) = Marker::parse(batch)? {
                self.coordinator.end_transaction(marker.producer_id, marker.verdict);
            }
            return Ok(());
        }
        for record in batch.records(scratch, MAX_DECOMPRESSED_BYTES)? {
            match batch.header.producer_id.filter(|_| attributes.is_transactional()) {
                Some(producer) => self.coordinator.replay_in_transaction(producer, &record?)?,
                None => self.coordinator.replay(&record?)?,
            }
        }
        Ok(())
    }

    async fn serve(
        mut self,
        requests: &mut mpsc::Receiver<Asked>,
    ) -> Result<Infallible, ErrorCode> {
        let tenure = self.tenure.clone();
        let mut deposed = pin!(tenure.deposed());
        // The quorum's images, not the view's: a commit may name a topic that the view lacks yet.
        let mut images = tenure.node.quorum.images();
        let mut image = images.borrow_and_update().clone();
        self.outcomes.push(self.coordinator.finish_loading(&image, tenure.now()));
        let mut arrived = Vec::new();
        loop {
            self.apply().await?;
            tokio::select! {
                biased;
                replies = self.journal.committed() => replies?.into_iter().for_each(send),
                code = &mut deposed => return Err(code),
                Ok(()) = images.changed() => {
                    image = images.borrow_and_update().clone();
                    self.outcomes.push(self.coordinator.topics_changed(&image));
                }
                () = tenure.until(self.coordinator.next_deadline()) => {
                    self.outcomes.push(self.coordinator.tick(tenure.now()));
                }
                count = requests.recv_many(&mut arrived, MAX_REQUESTS_PER_APPEND) => {
                    if count == 0 {
                        return Err(ErrorCode::NOT_COORDINATOR);
                    }
                    for asked in arrived.drain(..) {
                        self.take(asked, &image).await?;
                    }
                }
            }
        }
    }
}

impl GroupShard {
    async fn take(&mut self, asked: Asked, image: &Image) -> Result<(), ErrorCode> {
        match asked {
            Asked::Request(question) => {
                let outcome = self.decide(question, image);
                self.outcomes.push(outcome);
            }
            Asked::InTransaction { question, producer, cleared, unverified } => {
                self.apply().await?;
                // Markers pass through this task too, so the answer holds until the append.
                match self.tenure.partition.clear(producer.id, producer.epoch, cleared).await {
                    Ok(None) => {
                        let outcome = self.decide(question, image);
                        self.journal.append_for(producer, &outcome.records).await?;
                        self.reply(outcome);
                    }
                    Ok(Some(clearance)) => _ = unverified.send(clearance),
                    Err(refusal) => question.refuse(match refusal.code {
                        ErrorCode::INVALID_PRODUCER_EPOCH | ErrorCode::INVALID_TXN_STATE => {
                            refusal.code
                        }
                        _ => ErrorCode::NOT_COORDINATOR,
                    }),
                }
            }
            Asked::Marker { marker, generation, believed, answer } => {
                self.apply().await?;
                let Tenure { partition, epoch, .. } = &self.tenure;
                if believed.is_some_and(|believed| believed != *epoch) {
                    let _ = answer.send(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
                    return Ok(());
                }
                let bumps_epoch = generation == Generation::Second;
                let written = partition.append_marker(marker, bumps_epoch, Some(*epoch)).await;
                if let Ok(written) = written {
                    self.coordinator.end_transaction(marker.producer_id, marker.verdict);
                    self.journal.note(written);
                }
                let _ = answer.send(written.map_err(|refusal| refusal.code));
            }
        }
        Ok(())
    }

    fn decide(&mut self, Question { caller, request, answer }: Question, image: &Image) -> Outcome {
        self.last_ticket += 1;
        let ticket = Ticket(self.last_ticket);
        self.unanswered.insert(ticket, answer);
        self.coordinator.handle(ticket, &caller, request, image, self.tenure.now())
    }

    /// Appends what has been decided.
    async fn apply(&mut self) -> Result<(), ErrorCode> {
        let outcomes = std::mem::take(&mut self.outcomes);
        let runs: Vec<_> = outcomes.iter().map(|outcome| &outcome.records[..]).collect();
        self.journal.append(&runs).await?;
        outcomes.into_iter().for_each(|outcome| self.reply(outcome));
        Ok(())
    }

    fn reply(&mut self, outcome: Outcome) {
        for (ticket, response) in outcome.replies {
            let asker = self.unanswered.remove(&ticket).expect("a request is answered once");
            self.journal.hold((asker, response)).into_iter().for_each(send);
        }
    }
}

fn send((asker, response): Reply) {
    drop(asker.send(response));
}

fn config(settings: &BrokerSettings, max_batch_bytes: usize) -> GroupConfig {
    GroupConfig {
        initial_rebalance_delay: settings.group_initial_rebalance_delay,
        min_session_timeout: settings.group_min_session_timeout,
        max_session_timeout: settings.group_max_session_timeout,
        max_size: settings.group_max_size,
        offsets_retention: settings.offsets_retention,
        offsets_retention_check_interval: settings.offsets_retention_check_interval,
        offset_metadata_max_bytes: settings.offset_metadata_max_bytes,
        max_batch_bytes,
        consumer: settings.group_consumer,
    }
}
