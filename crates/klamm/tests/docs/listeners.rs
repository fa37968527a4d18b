//! The code in `docs/listeners.md`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use klamm::BoxError;
use klamm::listener::header_names::TYPE_ID;
use klamm::listener::{ByType, Failure, Key, ListenerState, Listeners, State, Value, listen};
use klamm::producer::Record;
use klamm::serialization::Json;

use crate::harness::{Order, Outcome, committed, soon, start, write};

#[derive(Clone, Default)]
struct Db(Arc<Mutex<Vec<String>>>);

impl Db {
    async fn bill(&self, id: &str, cents: i64) -> Result<(), BoxError> {
        self.insert(format!("{id} owes {cents}"));
        Ok(())
    }

    fn insert(&self, row: String) {
        self.0.lock().unwrap().push(row);
    }

    fn rows(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

#[tokio::test]
#[rustfmt::skip]
async fn an_order_is_billed_and_committed() -> Outcome {
    let (_cluster, client) = start(&["orders"]).await;
    write::<Json<Order>>(&client, "orders", "ada", &Order::of(12)).await;
    let ledger = Db::default();
    let (db, shutdown) = (ledger.clone(), committed(&client, "billing", "orders", 1));

    async fn bill(State(db): State<Db>, Key(id): Key<String>, Value(order): Value<Json<Order>>)
        -> Result<(), Failure> {
        Ok(db.bill(&id, order.cents).await?)
    }

    Listeners::new("billing")
        .topic("orders", listen(bill).parallel_by_key(64).dead_letter())
        .with_state(db)
        .run(&client, shutdown)
        .await?;

    assert_eq!(ledger.rows(), ["ada owes 12"]);
    Ok(())
}

#[tokio::test]
#[rustfmt::skip]
async fn each_type_has_its_function() -> Outcome {
    async fn placed(State(db): State<Db>, Value(text): Value<String>) {
        db.insert(format!("placed {text}"));
    }
    async fn refunded(State(db): State<Db>, Value(text): Value<String>) {
        db.insert(format!("refunded {text}"));
    }
    async fn other(State(db): State<Db>, Value(text): Value<String>) {
        db.insert(format!("other {text}"));
    }

    let (_cluster, client) = start(&["orders"]).await;
    let (db, producer) = (Db::default(), client.producer::<(), String>().build()?);
    for (name, text) in [("refunded", "tea"), ("lost", "jam"), ("placed", "figs")] {
        producer.send(Record::to("orders").value(text).header(TYPE_ID, name)).await?;
    }

    let listener =
        listen(ByType::new().on("placed", placed).on("refunded", refunded).fallback(other));

    let listeners = Listeners::new("billing").topic("orders", listener).with_state(db.clone());
    listeners.run(&client, committed(&client, "billing", "orders", 3)).await?;
    assert_eq!(db.rows(), ["refunded tea", "other jam", "placed figs"]);
    Ok(())
}

#[tokio::test]
#[rustfmt::skip]
async fn the_registry_adds_a_listener_and_rewinds_it() -> Outcome {
    async fn audit() {}

    let (_cluster, client) = start(&["orders", "reports", "refunds"]).await;
    write::<String>(&client, "refunds", "ada", "12").await;
    let earlier = Listeners::new("billing").topic("refunds", listen(audit));
    earlier.run(&client, committed(&client, "billing", "refunds", 1)).await?;
    let listeners = Listeners::new("billing")
        .topic("orders", listen(audit).group("shop"))
        .topic("reports", listen(audit).group("office").in_set("nightly"));

    let registry = soon(async {
        let registry = listeners.start(&client).await?;
        registry.pause("orders")?;                  // and resume
        registry.stop("nightly").await?;            // and start
        let id = registry.add(listen(audit).topics(["refunds"])).await?;   // and remove
        let control = registry.control(&id)?;
        while control.assignment().is_empty() {     // it has yet to join its group
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        control.seek_to_beginning(("refunds", 0))?;
        registry.shutdown().await?;                 // the next start reads it all again
        Ok::<_, BoxError>(registry)
    })
    .await?;

    assert!(registry.health().iter().all(|listener| listener.state == ListenerState::Stopped));
    committed(&client, "billing", "refunds", 0).await;
    Ok(())
}
