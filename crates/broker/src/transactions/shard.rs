//! One transaction coordinator at work.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use klamm_cluster::metadata::TRANSACTION_STATE_TOPIC;
use klamm_cluster::transaction::{Coordinator, Effect, Outcome, Response, TransactionConfig};
use klamm_protocol::ErrorCode;
use klamm_protocol::record::{Batch, Compression, MAX_DECOMPRESSED_BYTES};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::{Asked, markers};
use crate::coordinator::{BoxError, Journal, MAX_REQUESTS_PER_APPEND, Shard, Tenure};

/// How long a request waits for the previous transaction's markers. It holds up its connection.
const MAX_WAIT: Duration = Duration::from_millis(100);

type Asker = oneshot::Sender<Response>;

pub(crate) struct TransactionShard {
    tenure: Tenure,
    coordinator: Coordinator<Asker>,
    journal: Journal<Effect<Asker>>,
    /// One for each ending that is under way. It gives the transactional id.
    endings: JoinSet<String>,
}

impl Shard for TransactionShard {
    const TOPIC: &str = TRANSACTION_STATE_TOPIC;
    type Asked = Asked;

    fn refuse(asked: Asked, code: ErrorCode) {
        match asked {
            Asked::About(_, _, answer) => drop(answer.send(Err(code))),
            Asked::List(_, answer) => drop(answer.send(Err(code))),
        }
    }

    fn new(tenure: Tenure) -> TransactionShard {
        let settings = &tenure.node.view().settings.transactions;
        let coordinator = Coordinator::new(TransactionConfig {
            max_timeout: settings.max_timeout,
            id_expiration: settings.id_expiration,
            expiration_check_interval: settings.expiration_check_interval,
            max_wait: MAX_WAIT,
            max_batch_bytes: tenure.max_batch_bytes(),
            epoch: tenure.epoch.0,
        });
        let journal = Journal::new(tenure.clone(), Compression::None);
        TransactionShard { tenure, coordinator, journal, endings: JoinSet::new() }
    }

    fn replay(&mut self, batch: &Batch<'_>, scratch: &mut Vec<u8>) -> Result<(), BoxError> {
        // An operator's tool can write a marker to any partition.
        if !batch.header.attributes.is_control() {
            for record in batch.records(scratch, MAX_DECOMPRESSED_BYTES)? {
                self.coordinator.replay(&record?)?;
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
        let (mut out, mut arrived) = (Outcome::default(), Vec::new());
        self.coordinator.finish_loading(tenure.now(), &mut out);
        loop {
            self.journal.append(&[&out.records]).await?;
            out.records.clear();
            for effect in out.effects.drain(..) {
                self.journal.hold(effect).into_iter().for_each(|effect| self.act(effect));
            }
            tokio::select! {
                biased;
                effects = self.journal.committed() => {
                    effects?.into_iter().for_each(|effect| self.act(effect));
                }
                code = &mut deposed => return Err(code),
                Some(ended) = self.endings.join_next() => {
                    let id = ended.map_err(|_| ErrorCode::UNKNOWN_SERVER_ERROR)?;
                    self.coordinator.marked(&id, tenure.now(), &mut out);
                }
                () = tenure.until(self.coordinator.next_deadline()) => {
                    self.coordinator.tick(tenure.now(), &mut out);
                }
                count = requests.recv_many(&mut arrived, MAX_REQUESTS_PER_APPEND) => {
                    if count == 0 {
                        return Err(ErrorCode::NOT_COORDINATOR);
                    }
                    let now = tenure.now();
                    for asked in arrived.drain(..) {
                        match asked {
                            Asked::About(id, ask, answer) => {
                                self.coordinator.handle(answer, &id, ask, now, &mut out);
                            }
                            Asked::List(filter, answer) => {
                                drop(answer.send(Ok(self.coordinator.list(&filter, now.wall))));
                            }
                        }
                    }
                }
            }
        }
    }
}

impl TransactionShard {
    fn act(&mut self, effect: Effect<Asker>) {
        match effect {
            Effect::Reply(asker, response) => drop(asker.send(response)),
            Effect::Mark(ending) => {
                self.endings.spawn(markers::deliver(self.tenure.node.clone(), ending));
            }
        }
    }
}
