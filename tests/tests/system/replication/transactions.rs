//! Transactions on followers and on new leaders.

use klamm_protocol::messages::{FetchRequest, FindCoordinatorRequest};
use klamm_protocol::record::Verdict;
use klamm_tests::{Client, requests, until};

use super::stage::Stage;
use crate::read_committed::{ONE_PARTITION, transactor, visible, write};

async fn coordinator(stage: &Stage) -> Client {
    let find = FindCoordinatorRequest { key: "a".into(), key_type: 1, ..Default::default() };
    let mut node = -1;
    until("there is a coordinator", async || {
        node = stage.client(2).call(&find).await.unwrap().node_id;
        node >= 0
    })
    .await;
    stage.client(node)
}

#[tokio::test(start_paused = true)]
async fn a_follower_and_then_the_new_leader_hide_what_is_aborted_or_open_from_their_first_answer() {
    let selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
    let mut stage = Stage::new(&[ONE_PARTITION, ("replica.selector.class", selector)], &[]).await;
    let (mut coordinator, mut leader) = (coordinator(&stage).await, stage.client(1));
    let mut producer = transactor(&mut coordinator, "a").await;
    for (value, verdict) in [("aborted", Verdict::Abort), ("committed", Verdict::Commit)] {
        write(&producer, &mut leader, value).await;
        producer.end(&mut coordinator, verdict).await.unwrap();
    }
    write(&producer, &mut leader, "open").await;
    stage.write(1, "after it").await.unwrap();

    let (fetch, expected) = (requests::fetch_committed("t", 0, 0), (4, vec!["committed".into()]));
    let mut reader = stage.client(2);
    until("the follower has all", async || {
        reader.call(&fetch).await.unwrap().responses[0].partitions[0].high_watermark == 6
    })
    .await;
    assert_eq!(visible(reader.call(&fetch).await.unwrap()), expected);
    stage.kill(1);
    stage.until_led(2, &[2, 3]).await;
    assert_eq!(visible(reader.call(&fetch).await.unwrap()), expected);

    let mut end =
        async || producer.end(&mut self::coordinator(&stage).await, Verdict::Commit).await;
    until("it is committed", async || end().await.is_ok()).await;
    let rest = FetchRequest { max_wait_ms: i32::MAX, ..requests::fetch_committed("t", 0, 4) };
    assert_eq!(
        visible(reader.call(&rest).await.unwrap()),
        (7, vec!["open".into(), "after it".into()])
    );
}
