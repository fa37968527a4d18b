//! Quotas: `klamm configs` beside Kafka's tool, and Java's clients being held to them.

use anyhow::{Context, Result, ensure};

use crate::interop::process::eventually;
use crate::interop::stage::Stage;
use crate::interop::twins::{Order, Twins};

pub(super) fn commands(stage: &Stage, name: &str) -> Result<()> {
    let twins = Twins::new(stage, "configs", name);
    let pair = "--entity-type clients --entity-name @ --entity-type users --entity-default";
    let entities = ["--client @", "--user @", "--user @ --client-defaults", pair];
    for entity in entities {
        let add = format!("--alter {entity} --add-config producer_byte_rate=20000000");
        twins.change(&[&add], "Completed updating")?;
        twins.read(&[&format!("--describe {entity}")], Order::Same, "producer_byte_rate=2.0E7")?;
    }
    let listings = [
        "--describe --entity-type clients",
        "--describe --entity-type users --entity-type clients",
        "--describe --entity-type users --entity-name @ --entity-type clients",
    ];
    twins.read(&listings, Order::Any, name)?;
    twins.change(&["--alter --client @ --add-config producer_byte_rate=-1"], "")?;
    twins.change(&["--alter --client @ --delete-config consumer_byte_rate"], "")?;
    entities.iter().try_for_each(|entity| {
        let delete = format!("--alter {entity} --delete-config producer_byte_rate");
        twins.change(&[&delete], "Completed updating")
    })
}

/// Each moves a little more than its quota allows at once, and must report pauses and lose nothing.
pub(super) fn java_is_throttled(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 1, &[])?;
    let rates = "producer_byte_rate=100000,consumer_byte_rate=100000";
    stage.tool("ConfigCommand", &format!("--alter --client {topic} --add-config {rates}"))?;
    let describe = format!("--describe --client {topic}");
    eventually(|| stage.tool("ConfigCommand", &describe)?.says("=100000.0").map(drop))?;
    let run = |class: &str, args: &str, metric: &str| {
        let common = format!("--topic {topic} --num-records 1300 --print-metrics");
        let args = format!("{common} --command-property client.id={topic} {args}");
        let printed = stage.tool(class, &args)?.stdout;
        let line = printed.lines().find(|line| line.contains(metric));
        let pause_ms: f64 =
            line.and_then(|it| it.rsplit(' ').next()?.parse().ok()).context(printed.clone())?;
        ensure!(pause_ms > 0.0, "{class} was not throttled:\n{printed}");
        Ok(printed)
    };
    let produce = "--record-size 1000 --throughput -1";
    let sent = run("ProducerPerformance", produce, "produce-throttle-time-max")?;
    let read = run("ConsumerPerformance", "--timeout 60000", "fetch-throttle-time-max")?;
    ensure!(sent.contains("1300 records sent") && read.contains(", 1300, "), "{sent}{read}");
    Ok(())
}
