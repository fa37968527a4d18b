//! The code in `docs/spout.md`.

use std::sync::atomic::{AtomicUsize, Ordering};

use klamm::consumer::ConsumerRecord;
use klamm::spout::Spout;

use crate::harness::{Outcome, committed, start, until, write};

#[tokio::test]
#[rustfmt::skip]
async fn a_failed_record_comes_again_and_is_committed_once_acked() {
    static TRIES: AtomicUsize = AtomicUsize::new(0);
    async fn index(_: ConsumerRecord) -> Outcome {
        match TRIES.fetch_add(1, Ordering::SeqCst) {
            0 => Err("the index is busy".into()),
            _ => Ok(()),
        }
    }

    let (_cluster, client) = start(&["pages"]).await;
    write::<String>(&client, "pages", "home", "welcome").await;

    until(committed(&client, "indexer", "pages", 1), async {
        let mut spout = Spout::builder(&client).group("indexer").subscribe(["pages"])?;
        while let Some((record, receipt)) = spout.recv().await? {
            tokio::spawn(async move {
                match index(record).await {
                    Ok(()) => receipt.ack(),
                    Err(_) => receipt.fail(),
                }
            });
        }
        spout.close().await?;
        Ok(())
    })
    .await;

    assert_eq!(TRIES.load(Ordering::SeqCst), 2);
}
