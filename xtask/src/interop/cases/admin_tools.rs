//! Kafka's tools for topics, settings, groups and disks.

use anyhow::Result;

use crate::interop::client::Client;
use crate::interop::member::Member;
use crate::interop::process::eventually;
use crate::interop::record::Record;
use crate::interop::stage::{GROUP_TOOL, Stage};
use crate::interop::stored;

pub(super) fn topics(stage: &Stage, topic: &str) -> Result<()> {
    let on_topic = |args: &str| stage.try_tool("TopicCommand", args, &["--topic", topic]);
    let list = || stage.tool("TopicCommand", "--list");
    stage.create_topic(topic, 2, &["retention.ms=7200000"])?;
    list()?.says(topic)?;
    on_topic("--describe")?
        .says("PartitionCount: 2 ReplicationFactor: 1")?
        .says("retention.ms=7200000")?
        .says("Partition: 1 Leader: 1 Replicas: 1 Isr: 1")?;
    on_topic("--describe --under-replicated-partitions")?.ok()?.omits("Partition:")?;
    on_topic("--create")?.says("TopicExistsException")?;
    on_topic("--create --if-not-exists")?.ok()?;

    on_topic("--alter --partitions 4")?.ok()?;
    eventually(|| on_topic("--describe")?.says("Partition: 3 Leader: 1").map(drop))?;
    on_topic("--alter --partitions 3")?.says("InvalidPartitionsException")?;

    on_topic("--delete")?.ok()?;
    eventually(|| list()?.omits(topic).map(drop))?;
    on_topic("--create --replication-factor 3")?.says("InvalidReplicationFactorException")?;
    Ok(())
}

pub(super) fn configs(stage: &Stage, topic: &str) -> Result<()> {
    let on_topic = |args: &str| stage.try_tool("ConfigCommand", args, &["--topic", topic]);
    stage.create_topic(topic, 1, &[])?;
    on_topic("--alter --add-config retention.ms=7200000,cleanup.policy=[compact,delete]")?
        .says("Completed updating config")?;
    eventually(|| {
        on_topic("--describe")?
            .says("retention.ms=7200000 sensitive=false")?
            .says("DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete")
            .map(drop)
    })?;
    on_topic("--alter --delete-config retention.ms")?.ok()?;
    eventually(|| on_topic("--describe")?.says("cleanup.policy")?.omits("retention.ms").map(drop))?;
    on_topic("--describe --all")?.says(" retention.ms=604800000 ")?;
    on_topic("--alter --add-config retention.ms=soon")?.says("InvalidConfigurationException")?;
    stage.tool("ConfigCommand", "--describe --entity-type topics")?.says(topic)?;
    stage.tool("ConfigCommand", "--describe --all --broker 1")?.says(" num.partitions=1 ")?;
    Ok(())
}

pub(super) fn groups(stage: &Stage, topic: &str) -> Result<()> {
    let group = format!("{topic}-{}", Client::FranzGo.name());
    let on_group = |args: &str| stage.try_tool(GROUP_TOOL, args, &["--group", &group]);
    let reset = |to: &str| on_group(&format!("--reset-offsets --topic {topic} {to} --execute"));
    let records: Vec<Record> = (0..8).map(|offset| Record::at(0, offset)).collect();
    stage.create_topic(topic, 1, &[])?;
    Client::FranzGo.produce(stage, topic, &records[..5])?;

    let member = Member::alone(stage, Client::FranzGo, topic)?;
    stage.await_commits(&group, topic, &[5])?;
    stage.tool(GROUP_TOOL, "--list --state stable")?.says(&format!("{group} Stable"))?;
    on_group("--describe --state")?.says("range Stable 1")?;
    on_group("--describe --members --verbose")?
        .says("/127.0.0.1 kgo 1")?
        .says(&format!("{topic}:0"))?;
    on_group("--delete")?.says("GroupNotEmptyException")?;
    reset("--to-earliest")?.says("the current state is Stable")?;
    member.reads(&records[..5])?;

    Client::FranzGo.produce(stage, topic, &records[5..])?;
    on_group("--describe")?.says("has no active members")?.says(&format!("{topic} 0 5 8 3 "))?;
    for (to, offset) in [("--to-earliest", 0), ("--to-latest", 8), ("--shift-by -2", 6)] {
        reset(to)?.says(&format!("{topic} 0 {offset} "))?;
        on_group("--describe")?.says(&format!("{topic} 0 {offset} 8 {} ", 8 - offset))?;
    }
    Member::alone(stage, Client::FranzGo, topic)?.reads(&records[6..])?;

    on_group(&format!("--delete-offsets --topic {topic}"))?.says("Successful")?;
    on_group("--describe")?.ok()?.omits(&format!("{topic} 0 "))?;
    on_group("--delete")?.says("was successful")?;
    stage.tool(GROUP_TOOL, "--list")?.omits(&group)?;
    Ok(())
}

pub(super) fn log_dirs(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 1, &[])?;
    Client::FranzGo.produce(stage, topic, &[Record::at(0, 0)])?;
    let size: usize = stored::batches(stage, topic, 0)?.iter().map(|b| b.header.size_bytes).sum();
    stage
        .tool("LogDirsCommand", &format!("--describe --topic-list {topic}"))?
        .says(&format!(r#""logDir":"{}""#, stage.broker.data_dir().display()))?
        .says(&format!(r#""partition":"{topic}-0""#))?
        .says(&format!(r#""size":{size},"#))?;
    Ok(())
}
