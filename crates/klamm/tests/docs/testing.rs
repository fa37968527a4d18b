//! The code in `docs/testing.md`.

use klamm::admin::NewTopic;
use klamm::producer::Record;

use crate::harness::{Outcome, read, soon, write};

#[tokio::test]
#[rustfmt::skip]
async fn a_record_outlasts_refusals_and_a_crash() -> Outcome {
    soon(async {
        use klamm::ErrorCode;
        use klamm::testing::{Api, TestCluster};

        let cluster = TestCluster::builder().set("num.partitions", 3).start().await?;
        let client = cluster.client().await?;   // or give cluster.bootstrap_servers() to any client

        let refused = cluster.on(Api::Produce).topic("orders").times(2).fail(ErrorCode::NOT_ENOUGH_REPLICAS);
        let producer = client.producer::<(), String>().build()?;
        let delivery = producer.enqueue(Record::to("orders").partition(2).value("tea")).await?;
        refused.until_arrived(2).await;

        cluster.crash(1).await?;
        cluster.restart(1).await?;

        assert_eq!(delivery.await?.offset(), Some(0));
        assert_eq!(read::<String>(&client, "orders", 1).await[0].1, "tea");
        Outcome::Ok(())
    })
    .await
}

#[tokio::test]
#[rustfmt::skip]
async fn a_record_outlasts_its_leader() -> Outcome {
    use klamm::testing::TestCluster;

    soon(async {
        let cluster = TestCluster::builder().brokers(3).rack(1, "a").rack(2, "b").rack(3, "c").start().await?;
        let client = cluster.client().await?;
        client.admin().create_topics([NewTopic::new("orders")]).await.all()?;
        write::<String>(&client, "orders", "ada", "tea").await;
        let leader = cluster.leader("orders", 0).await?;
        cluster.crash(leader).await?;
        assert_ne!(cluster.leader("orders", 0).await?, leader);
        cluster.restart(leader).await?;
        cluster.until_in_sync("orders", 0).await?;

        assert_eq!(read::<String>(&client, "orders", 1).await[0].1, "tea");
        Outcome::Ok(())
    })
    .await
}
