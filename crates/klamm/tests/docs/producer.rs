//! The code in `docs/producer.md`.

use std::time::Duration;

use crate::harness::{Order, Outcome, read, start};

#[tokio::test]
#[rustfmt::skip]
async fn an_order_is_stored() -> Outcome {
    let (cluster, _) = start(&[]).await;
    let (servers, id, order) = (cluster.bootstrap_servers(), String::from("ada"), Order::of(12));

    use klamm::{Client, producer::Record, serialization::Json};

    let client = Client::connect(servers).await?;
    let producer = client.producer::<String, Json<Order>>().build()?;

    let stored = producer.send(Record::to("orders").key(&id).value(&order)).await?;
    println!("partition {}, offset {:?}", stored.partition(), stored.offset());
    producer.close(Duration::from_secs(10)).await?;

    assert_eq!((stored.partition(), stored.offset()), (0, Some(0)));
    assert_eq!(read::<Json<Order>>(&client, "orders", 1).await, [(id, order)]);
    Ok(())
}
