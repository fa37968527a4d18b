//! Moving replicas and leaders.

use anyhow::{Context, Result, ensure};

use super::{Rig, SIDES, Side, same};
use crate::interop::process::eventually;

/// More than a throttled follower gets in its first few fetches.
const RECORDS: usize = 12_000;

/// Each tool moves a partition from broker 1 to 2 and 3, takes that back, and moves it for good.
pub(super) fn reassign(rig: &mut Rig<'_>) -> Result<()> {
    let mut printed = Vec::new();
    for (side, topic) in SIDES.into_iter().zip(["moved-java", "moved-ours"]) {
        rig.create(topic, "1", RECORDS)?;
        let plan = format!(r#"{{"topic": "{topic}", "partition": 0, "replicas": [2, 3]}}"#);
        rig.file("plan.json", &format!(r#"{{"version": 1, "partitions": [{plan}]}}"#))?;
        let line = |action: &str| format!("reassign {action} --reassignment-json-file plan.json");
        let (verify, describe) =
            (line("--verify --preserve-throttles"), format!("topics --describe --topic {topic}"));
        let mut transcript = String::new();
        let mut act = |action: &str| -> Result<()> {
            transcript += &rig.run(side, &line(action))?.ok()?.stdout.replace(topic, "moved");
            Ok(())
        };
        // The throttle is in force everywhere before anything moves.
        let throttle = "leader.replication.throttled.rate=1,follower.replication.throttled.rate=1";
        rig.ours(&format!("configs --alter --broker-defaults --add-config {throttle}"))?.ok()?;

        rig.both(&verify, "but replica set is 1 rather than 2,3.")?;
        act("--execute --throttle 1")?;
        rig.both("reassign --list", "replicas: 2,3,1. adding: 2,3. removing: 1.")?;
        rig.both(&verify, "is still in progress.")?;
        rig.until(&describe, "follower.replication.throttled.replicas=0:2,0:3")?;
        rig.until(&describe, "leader.replication.throttled.replicas=0:1")?;
        rig.until("configs --describe --broker 3", " follower.replication.throttled.rate=1 ")?;
        rig.run(side, &line("--execute"))?.says("there is an existing partition assignment")?;

        act("--cancel")?;
        rig.both("reassign --list", "No partition reassignments found.")?;
        rig.both(&verify, "but replica set is 1 rather than 2,3.")?;
        act("--execute --throttle 200000000 --additional")?;
        rig.both(&verify, "is completed.")?;
        act("--verify")?;
        eventually(|| {
            rig.ours(&describe)?.says("Leader: 2 Replicas: 2,3 ")?.omits("throttled")?;
            rig.ours("configs --describe --broker 3")?.omits("DYNAMIC_BROKER_CONFIG").map(drop)
        })?;
        rig.count(topic, RECORDS)?;
        // Kafka's tool leaves a line end out here.
        printed.push(transcript.replace("active.Clearing", "active.\nClearing"));
    }
    let rates = "leader.replication.throttled.rate,follower.replication.throttled.rate";
    rig.ours(&format!("configs --alter --broker-defaults --delete-config {rates}"))?.ok()?;
    same(&printed[0], &printed[1])?;
    generate(rig)
}

/// A plan is random, unless one broker is all that there is. Each tool takes the other's.
fn generate(rig: &Rig<'_>) -> Result<()> {
    rig.create("spread", "1,1,1", 0)?;
    rig.file("topics.json", r#"{"topics": [{"topic": "spread"}]}"#)?;
    let line = "reassign --generate --topics-to-move-json-file topics.json --broker-list";
    rig.both(&format!("{line} 2"), r#""partition":2,"replicas":[2],"log_dirs":["any"]"#)?;
    for (author, taker) in [(Side::Kafkas, Side::Klamms), (Side::Klamms, Side::Kafkas)] {
        let output = rig.run(author, &format!("{line} 1,2,3"))?.ok()?.stdout;
        let plan = output.lines().last().context("no plan")?;
        ensure!((1..=3).all(|id| plan.contains(&format!("[{id}]"))), "{plan} is not even");
        rig.file("plan.json", plan)?;
        rig.run(taker, "reassign --execute --reassignment-json-file plan.json")?.ok()?;
        rig.both("reassign --list", "No partition reassignments found.")?;
        let verify = "reassign --verify --preserve-throttles --reassignment-json-file plan.json";
        (0..3).try_for_each(|index| rig.both(verify, &format!("spread-{index} is completed.")))?;
    }
    Ok(())
}

/// Broker 2 stops, so that there is something to elect, and each tool elects in a topic of its own.
pub(super) fn elect(rig: &mut Rig<'_>) -> Result<()> {
    let topics = ["led-java", "led-ours"];
    let each = |rig: &Rig<'_>, kind: &str, index: i32, text: &str| -> Result<()> {
        let mut printed = Vec::new();
        for (side, topic) in SIDES.into_iter().zip(topics) {
            let line = format!("elect --election-type {kind} --topic {topic} --partition {index}");
            let output = rig.run(side, &line)?;
            printed.push((output.says(text)?.stdout.replace(topic, "led"), output.ok().is_ok()));
        }
        ensure!(printed[0] == printed[1], "Kafka's tool and Klamm's differ: {printed:#?}");
        Ok(())
    };
    let until = |rig: &Rig<'_>, text: &str| {
        topics.iter().try_for_each(|it| rig.until(&format!("topics --describe --topic {it}"), text))
    };
    topics.iter().try_for_each(|topic| rig.create(topic, "2:1", 10))?;
    each(rig, "preferred", 0, "Valid replica already elected")?;
    each(rig, "UNCLEAN", 0, "Valid replica already elected")?;
    each(rig, "preferred", 7, "UnknownTopicOrPartitionException")?;

    rig.cluster.stop(2)?;
    until(rig, "Leader: 1 Replicas: 2,1 Isr: 1 ")?;
    rig.both("cluster list-endpoints --include-fenced-brokers", "rack-2 fenced broker")?;
    rig.cluster.restart(2)?;
    until(rig, "Leader: 1 Replicas: 2,1 Isr: 1,2 ")?;
    each(rig, "preferred", 0, "Successfully completed leader election (PREFERRED)")?;
    until(rig, "Leader: 2 ")?;
    for side in SIDES {
        rig.run(side, "elect --election-type unclean --all-topic-partitions")?
            .ok()?
            .omits("led-")?;
    }
    Ok(())
}
