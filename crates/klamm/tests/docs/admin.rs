//! The code in `docs/admin.md`.

use klamm::admin::GroupFilter;

use crate::harness::{Outcome, PATIENCE, committed, partition_count, soon, start, write};

#[tokio::test]
#[rustfmt::skip]
async fn a_topic_is_created_and_a_group_deleted() -> Outcome {
    let (cluster, client) = start(&["charges"]).await;
    let servers = cluster.bootstrap_servers();
    write::<String>(&client, "charges", "ada", "12").await;
    let mut member = client.consumer("billing").subscribe(["charges"])?;
    soon(member.recv()).await?;
    member.commit().await?;
    member.close(PATIENCE).await?;
    committed(&client, "billing", "charges", 1).await;

    use klamm::admin::NewTopic;

    let admin = klamm::Client::connect(servers).await?.admin();
    let orders = NewTopic::new("orders").partitions(6).config("retention.ms", 86_400_000);
    admin.create_topics([orders]).await.all()?;

    for (group, result) in admin.delete_groups(["billing", "audit"]).await {
        if let Err(error) = result {
            eprintln!("{group} stays: {error}");
        }
    }

    assert_eq!(partition_count(&client, "orders").await, 6);
    assert!(admin.list_groups(GroupFilter::new()).await?.is_empty());
    Ok(())
}
