//! The spout, and what its tests share.

mod placement;
mod receipts;
mod transactions;

use klamm::spout::{Receipt, Spout, SpoutBuilder};

use crate::consuming::{BRIEF, number};
use crate::harness::soon;
use crate::listener::{NEVER, QUICK, Rig, tries};

fn builder(rig: &Rig) -> SpoutBuilder {
    let builder = Spout::builder(&rig.client).group(&rig.group).consumer_properties(QUICK);
    builder
        .commit_interval(BRIEF)
        .retry(tries(1).forever())
        .receipt_timeout(NEVER)
        .drain_timeout(BRIEF)
}

/// The values of the next records, and their receipts.
async fn take(spout: &mut Spout, count: usize) -> (Vec<i64>, Vec<Receipt>) {
    let mut taken = (Vec::new(), Vec::new());
    for _ in 0..count {
        let (record, receipt) = soon(spout.recv()).await.unwrap().unwrap();
        taken.extend([(number(&record), receipt)]);
    }
    taken
}

/// The values of the next records, which it acks.
async fn ack(spout: &mut Spout, count: usize) -> Vec<i64> {
    let (values, receipts) = take(spout, count).await;
    receipts.into_iter().for_each(Receipt::ack);
    values
}

/// Keeps the spout going until `end`, and checks that it emits nothing.
async fn quiet_until<T>(spout: &mut Spout, end: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        emitted = spout.recv() => panic!("{emitted:?}"),
        ended = end => ended,
    }
}
