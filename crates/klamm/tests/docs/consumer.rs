//! The code in `docs/consumer.md`.

use std::time::Duration;

use klamm::serialization::Json;
use tokio::sync::mpsc;

use crate::harness::{Order, start, until, write};

#[tokio::test]
#[rustfmt::skip]
async fn an_order_is_billed() {
    let (_cluster, client) = start(&["orders"]).await;
    write::<Json<Order>>(&client, "orders", "ada", &Order::of(12)).await;
    let (bills, mut billed) = mpsc::channel(1);
    let bill = |order: Option<&Order>| {
        let (bills, order) = (bills.clone(), order.cloned());
        async move { bills.send(order).await.unwrap() }
    };

    let order = until(billed.recv(), async {
        let mut consumer = client.consumer("billing").typed::<String, Json<Order>>().subscribe(["orders"])?;
        while let Some(record) = consumer.recv().await? {
            bill(record.value()).await;
        }
        consumer.close(Duration::from_secs(30)).await?;
        Ok(())
    });

    assert_eq!(order.await, Some(Some(Order::of(12))));
}
