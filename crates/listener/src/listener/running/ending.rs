//! What is left of a job once its handler has returned: its replies, and its ack.

use klamm_client::ErrorKind;
use klamm_client::consumer::ConsumerRecord;
use klamm_client::producer::{Delivery, SendError};
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::Lane;
use super::job::{Job, Setback};
use crate::ambient::Joined;
use crate::listener::handler::Verdict;
use crate::listener::{Failure, Reply};

pub(super) async fn send(
    lane: &Lane,
    records: &[ConsumerRecord],
    attempt: u32,
    replies: Vec<Reply>,
    transaction: Option<&Joined>,
) -> Result<Vec<Delivery>, Failure> {
    let request = records.first().filter(|_| !lane.plan().is_batch);
    let mut deliveries = Vec::with_capacity(replies.len());
    for reply in replies {
        let reply = reply.address(lane.plan(), request, attempt).await?;
        deliveries
            .push(lane.member.outbox.enqueue(reply.record(), transaction).await.map_err(unsent)?);
    }
    Ok(deliveries)
}

fn unsent(error: SendError) -> Failure {
    match error.kind() {
        ErrorKind::RecordTooLarge | ErrorKind::Usage => Failure::permanent(error),
        _ => Failure::new(error),
    }
}

/// What stands between a handler's return and the settling of its job.
pub(super) struct Ending {
    deliveries: Vec<Delivery>,
    /// None unless the handler took an ack.
    hearing: Option<Hearing>,
}

enum Hearing {
    Open(oneshot::Receiver<Verdict>),
    /// With no verdict if the ack was dropped.
    Over(Option<Verdict>),
}

impl Ending {
    pub(super) fn new(
        deliveries: Vec<Delivery>,
        verdict: Option<oneshot::Receiver<Verdict>>,
    ) -> Ending {
        let look = |mut verdict: oneshot::Receiver<Verdict>| match verdict.try_recv() {
            Ok(heard) => Hearing::Over(Some(heard)),
            Err(TryRecvError::Closed) => Hearing::Over(None),
            Err(TryRecvError::Empty) => Hearing::Open(verdict),
        };
        Ending { deliveries, hearing: verdict.map(look) }
    }

    /// Whether later records may go ahead of it. A nack that has come already holds them up.
    pub(super) fn may_trail(&self) -> bool {
        match self.hearing {
            Some(Hearing::Open(_)) => true,
            Some(Hearing::Over(Some(Verdict::Acked))) | None => !self.deliveries.is_empty(),
            Some(Hearing::Over(_)) => false,
        }
    }

    /// Gives the job back if it is not settled.
    pub(super) async fn wait(self, lane: &Lane, job: Job) -> Option<Job> {
        for delivery in self.deliveries {
            if let Err(error) = delivery.await {
                return Some(job.set_back(Setback::Undone(unsent(error))));
            }
        }
        let verdict = match self.hearing {
            Some(Hearing::Open(verdict)) => verdict.await.ok(),
            Some(Hearing::Over(verdict)) => verdict,
            None => Some(Verdict::Acked),
        };
        match verdict {
            Some(Verdict::Acked) => {
                lane.settle(job.first, job.records.len());
                None
            }
            Some(Verdict::Nacked(index, delay)) => {
                lane.settle(job.first, index);
                Some(job.set_back(Setback::Nacked(index, delay)))
            }
            None => {
                let why = "the Ack was dropped without being used";
                Some(job.set_back(Setback::Undone(Failure::named("klamm::Unacked", why.into()))))
            }
        }
    }
}
