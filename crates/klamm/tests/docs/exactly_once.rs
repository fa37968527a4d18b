//! The code in `docs/exactly-once.md`.

use klamm::config::IsolationLevel;
use klamm::listener::{Failure, Listeners, Value, listen};
use klamm::producer::{ExactlyOnce, Record, TransactionHandle};
use klamm::serialization::Json;
use klamm::template::{Template, TemplateError};
use serde::{Deserialize, Serialize};

use crate::harness::{Invoice, Order, Outcome, committed, read, start, until, write};

#[tokio::test]
#[rustfmt::skip]
async fn a_transfer_is_committed() -> Outcome {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Transfer { cents: i64 }

    let (_cluster, client) = start(&["accounts", "audit"]).await;
    let transfer = Transfer { cents: 5 };

    let producer = client.producer::<String, i64>().transactional("transfers-1").await?;

    let transaction = producer.begin().await?;
    transaction.enqueue(Record::to("accounts").key("ada").value(&-5)).await?;
    transaction.enqueue(Record::to("accounts").key("bob").value(&5)).await?;
    transaction.typed::<(), Json<Transfer>>().enqueue(Record::to("audit").value(&transfer)).await?;
    transaction.commit().await?;

    assert_eq!(read::<i64>(&client, "accounts", 2).await, [("ada".into(), -5), ("bob".into(), 5)]);
    assert_eq!(read::<Json<Transfer>>(&client, "audit", 1).await[0].1, transfer);
    Ok(())
}

#[tokio::test]
#[rustfmt::skip]
async fn a_round_commits_its_output_and_its_offsets() {
    fn invoice(order: &str) -> String {
        format!("for {order}")
    }

    let (_cluster, client) = start(&["orders", "invoices"]).await;
    client.producer::<(), String>().build().unwrap().send(Record::to("orders").value("tea")).await.unwrap();

    until(committed(&client, "invoicing", "orders", 1), async {
        let consumer = client.consumer("invoicing").typed::<(), String>()
            .isolation_level(IsolationLevel::ReadCommitted)
            .enable_auto_commit(false)
            .subscribe(["orders"])?;
        let producer = client.producer::<(), String>().transactional("invoicing-1").await?;

        let mut rounds = ExactlyOnce::new(consumer, producer)?;
        while let Some(round) = rounds.next().await? {
            for order in round.records().iter().filter_map(|record| record.value()) {
                round.enqueue(Record::to("invoices").value(&invoice(order))).await?;
            }
            if let Err(error) = round.commit().await {
                eprintln!("{error}");   // `next` rewinds, waits or fails, as the error calls for
            }
        }
        Ok(())
    })
    .await;

    assert_eq!(read::<String>(&client, "invoices", 1).await[0].1, "for tea");
}

#[tokio::test]
#[rustfmt::skip]
async fn a_listener_writes_in_its_transaction() -> Outcome {
    let (_cluster, client) = start(&["orders", "invoices"]).await;
    write::<Json<Order>>(&client, "orders", "ada", &Order::of(12)).await;
    let (host, shutdown) = ("desk", committed(&client, "billing", "orders", 1));

    async fn bill(out: TransactionHandle<String, Json<Invoice>>, Value(order): Value<Json<Order>>)
        -> Result<(), Failure> {
        out.enqueue(Record::to("invoices").key(&order.id).value(&order.invoice()?)).await?;
        Ok(())
    }

    Listeners::new("billing")
        .transactional(format!("{host}-"))
        .topic("orders", listen(bill).dead_letter())
        .run(&client, shutdown).await?;

    let invoices = read::<Json<Invoice>>(&client, "invoices", 1).await;
    assert_eq!(invoices, [("ada".into(), Invoice { cents: 12 })]);
    Ok(())
}

#[tokio::test]
#[rustfmt::skip]
async fn a_template_commits_both_ways() -> Outcome {
    let (_cluster, client) = start(&["orders"]).await;
    let (host, id) = ("desk", String::from("ada"));
    let (order, orders) = (Order::of(1), [Order::of(2), Order::of(3)]);

    let template = Template::<String, Json<Order>>::builder(&client)
        .default_topic("orders")
        .transactional(format!("{host}-")).await?;

    template.send_default(Some(&id), &order).await?;    // a transaction of its own
    template.in_transaction(async |transaction| {       // commits if this succeeds
        for order in &orders {
            transaction.enqueue(template.record()?.value(order)).await?;
        }
        Ok::<_, TemplateError>(())
    }).await?;

    let stored = read::<Json<Order>>(&client, "orders", 3).await;
    assert_eq!(Vec::from_iter(stored.iter().map(|(_, order)| order.cents)), [1, 2, 3]);
    Ok(())
}
