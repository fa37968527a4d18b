//! The code in `docs/template.md`.

use std::time::Duration;

use crate::harness::{Order, Outcome, eventually, partition_count, read, start};

#[tokio::test]
#[rustfmt::skip]
async fn a_template_sends_three_ways() -> Outcome {
    let (_cluster, client) = start(&["orders", "audit"]).await;
    let (id, order) = (String::from("ada"), Order::of(12));

    use klamm::{producer::Record, serialization::Json, template::Template};

    let template = Template::<String, Json<Order>>::builder(&client)
        .default_topic("orders")
        .on_result(|result| println!("{result:?}"))
        .build()?;

    template.send_default(Some(&id), &order).await?;
    template.send(template.record()?.value(&order).header("source", "web")).await?;
    template.send(Record::to("audit").key(&id).value(&order)).await?;
    template.close(Duration::from_secs(10)).await?;

    let orders = read::<Json<Order>>(&client, "orders", 2).await;
    assert_eq!(orders, [(id.clone(), order.clone()), (String::new(), order.clone())]);
    assert_eq!(read::<Json<Order>>(&client, "audit", 1).await, [(id, order)]);
    Ok(())
}

#[tokio::test]
#[rustfmt::skip]
async fn a_listener_answers_a_request() -> Outcome {
    use klamm::listener::{Listeners, Reply, Value, listen};
    use klamm::{producer::Record, serialization::Json, template::Template};

    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Quote { cents: i64 }

    async fn quote(Value(order): Value<Json<Order>>) -> Reply {
        Reply::json(Quote { cents: order.cents + 1 })
    }

    let (_cluster, client) = start(&["quotes", "quotes-replies"]).await;
    let registry = Listeners::new("quoting").topic("quotes", listen(quote)).start(&client).await?;
    let control = registry.control("quotes")?;
    eventually(async || !control.assignment().is_empty()).await;
    let (template, order) = (Template::<String, Json<Order>>::builder(&client).build()?, Order::of(12));

    let quotes = template.replying::<Json<Quote>>("quotes-replies");
    let quotes = quotes.timeout(Duration::from_secs(60)).start().await?;
    let reply = quotes.send_and_receive(Record::to("quotes").value(&order)).await?;
    println!("{:?}", reply.value());

    assert_eq!(reply.value(), Some(&Quote { cents: 13 }));
    Ok(registry.shutdown().await?)
}

#[tokio::test]
#[rustfmt::skip]
async fn a_topic_is_declared() -> Outcome {
    let (_cluster, client) = start(&[]).await;

    use klamm::{admin::NewTopic, template::Topics};

    let orders = NewTopic::new("orders").partitions(6).config("retention.ms", 86_400_000);
    Topics::new([orders]).declare(&client).await?;

    assert_eq!(partition_count(&client, "orders").await, 6);
    Ok(())
}
