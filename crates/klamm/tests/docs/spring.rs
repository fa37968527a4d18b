//! The code in `docs/spring.md`.

use klamm::admin::NewTopic;
use klamm::listener::{Failure, State, Value, listen};
use klamm::serialization::Json;
use klamm::template::Template;

use crate::harness::{Invoice, Order, Outcome, committed, partition_count, read, start, write};

async fn bill(
    State(invoices): State<Template<String, Json<Invoice>>>,
    Value(order): Value<Json<Order>>,
) -> Result<(), Failure> {
    invoices.send_default(Some(&order.id), &order.invoice()?).await?;
    Ok(())
}

#[tokio::test]
#[rustfmt::skip]
async fn the_file_configures_topics_a_template_and_a_listener() -> Outcome {
    let ((cluster, observer), folder) = (start(&["orders"]).await, tempfile::tempdir()?);
    let (servers, file) = (cluster.bootstrap_servers(), folder.path().join("application.properties"));
    std::fs::write(&file, format!(
        "spring.kafka.bootstrap-servers={servers}
        spring.kafka.consumer.group-id=billing
        spring.kafka.template.default-topic=invoices"
    ))?;
    write::<Json<Order>>(&observer, "orders", "ada", &Order::of(12)).await;
    let shutdown = committed(&observer, "billing", "orders", 1);

    let config = klamm::spring::SpringConfig::from_file(&file)?;
    let client = config.client().connect().await?;

    config.declare_topics([NewTopic::new("invoices").partitions(6)]).await?;
    let invoices = config.template::<String, Json<Invoice>>(&client)?.build()?;
    config.listeners().topic("orders", listen(bill)).with_state(invoices).run(&client, shutdown).await?;

    assert_eq!(partition_count(&observer, "invoices").await, 6);
    let invoices = read::<Json<Invoice>>(&observer, "invoices", 1).await;
    assert_eq!(invoices, [("ada".into(), Invoice { cents: 12 })]);
    Ok(())
}
