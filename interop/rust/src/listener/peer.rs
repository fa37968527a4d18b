//! The counterpart of `interop/java/spring/Peer.java`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use klamm::listener::header_names::TYPE_ID;
use klamm::listener::{Failure, Key, Value, listen};
use klamm::producer::Record;
use klamm::serialization::Json;
use klamm::spring::SpringConfig;
use klamm::{Headers, admin::NewTopic};
use serde::{Deserialize, Serialize};

use crate::next_line;

const SETTINGS: &str = "
    spring.kafka.bootstrap-servers=${ADDRESS}
    spring.kafka.consumer.group-id=klamm
    spring.kafka.template.default-topic=spring-orders";

#[derive(Serialize, Deserialize)]
struct Order {
    number: i32,
    item: String,
}

async fn print_order(
    Key(key): Key<String>,
    Value(Order { number, item }): Value<Json<Order>>,
    headers: Headers,
) -> Result<(), Failure> {
    let class = headers.last(TYPE_ID).and_then(|header| header.value()).ok_or("it has no type")?;
    println!("order\t{key}\t{number}\t{item}\t{}", str::from_utf8(class)?);
    Ok(())
}

async fn answer(Value(request): Value<String>) -> String {
    request.to_uppercase()
}

pub(crate) async fn run(address: &str) -> Result<()> {
    let config = SpringConfig::parse(SETTINGS, [("ADDRESS".into(), address.into())])?;
    let client = config.client().connect().await?;
    config.declare_topics([NewTopic::new("klamm-replies").partitions(3)]).await?;
    let listeners = config
        .listeners()
        .topic("klamm-orders", listen(print_order).dead_letter())
        .topic("klamm-requests", listen(answer).group("klamm-answers"))
        .start(&client)
        .await?;
    let orders = config.template::<String, Json<Order>>(&client)?.build()?;
    let asker = config.template::<(), String>(&client)?.build()?;
    let asker = asker.replying::<String>("klamm-replies").reply_partition(2);
    let asker = asker.timeout(Duration::from_secs(60)).start().await?;

    println!("ready");
    while let Some(line) = next_line().await? {
        match Vec::from_iter(line.split('\t'))[..] {
            ["order", key, number, item] => {
                let order = Order { number: number.parse()?, item: item.to_owned() };
                let record = orders.record()?.key(key).value(&order);
                orders.send(record.header(TYPE_ID, "spring.Peer$Order")).await?;
            }
            ["ask", text] => {
                let reply =
                    asker.send_and_receive(Record::to("spring-requests").value(text)).await?;
                println!("reply\t{}", reply.value().context("the reply is null")?);
            }
            _ => bail!("no such command: {line}"),
        }
    }
    Ok(listeners.shutdown().await?)
}
