//! Kafka's tools that write, read, find and delete records.

use anyhow::{Result, ensure};

use crate::interop::client::Client;
use crate::interop::member::Member;
use crate::interop::record::Record;
use crate::interop::stage::Stage;

pub(super) const CONSOLE_CONSUMER: &str = "consumer.ConsoleConsumer";

/// The topic is left to be created on first use, as in a newcomer's first minute.
pub(super) fn console(stage: &Stage, topic: &str) -> Result<()> {
    let args = format!("--topic {topic} --reader-property parse.key=true");
    stage.lone_tool("ConsoleProducer", &args, "a\tone\nb\ttwo\nc\tthree\n")?;
    let args = format!(
        "--topic {topic} --group {topic} --from-beginning --formatter-property print.key=true \
         --formatter-property print.offset=true --max-messages"
    );
    let first = stage.lone_tool(CONSOLE_CONSUMER, &format!("{args} 2"), "")?;
    ensure!(first == ["Offset:0\ta\tone", "Offset:1\tb\ttwo"], "it printed {first:?}");
    let rest = stage.lone_tool(CONSOLE_CONSUMER, &format!("{args} 1"), "")?;
    ensure!(rest == ["Offset:2\tc\tthree"], "on resuming, it printed {rest:?}");
    Ok(())
}

pub(super) fn get_offsets(stage: &Stage, topic: &str) -> Result<()> {
    let start = Record::at(0, 0).timestamp;
    let records: Vec<Record> = (0..)
        .zip([0, 10, 50, 20])
        .map(|(offset, ms)| Record { timestamp: start + ms, ..Record::at(0, offset) })
        .collect();
    stage.create_topic(topic, 1, &[])?;
    Client::FranzGo.produce(stage, topic, &records)?;
    let between = (start + 5).to_string();
    for (time, offset) in [("earliest", 0), ("latest", 4), ("max-timestamp", 2), (&between, 1)] {
        let output = stage.tool("GetOffsetShell", &format!("--topic {topic} --time {time}"))?;
        output.says(&format!("{topic}:0:{offset} "))?;
    }
    Ok(())
}

pub(super) fn delete_records(stage: &Stage, topic: &str) -> Result<()> {
    let records: Vec<Record> = (0..5).map(|offset| Record::at(0, offset)).collect();
    stage.create_topic(topic, 1, &[])?;
    Client::FranzGo.produce(stage, topic, &records)?;
    let plan = tempfile::NamedTempFile::new()?;
    let partition = serde_json::json!({"topic": topic, "partition": 0, "offset": 3});
    serde_json::to_writer(&plan, &serde_json::json!({"version": 1, "partitions": [partition]}))?;
    stage
        .try_tool("DeleteRecordsCommand", "--offset-json-file", &[&plan.path().to_string_lossy()])?
        .says(&format!("partition: {topic}-0 low_watermark: 3"))?;
    Member::alone(stage, Client::Kcat, topic)?.reads(&records[3..])
}

pub(super) fn perf(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 3, &[])?;
    let args = format!("--topic {topic} --num-records 50000");
    let produced =
        stage.tool("ProducerPerformance", &format!("{args} --record-size 200 --throughput -1"))?;
    produced.says("50000 records sent")?.omits("Exception")?;
    // Its columns include the megabytes and the records that it read.
    let consumed = stage.tool("ConsumerPerformance", &format!("{args} --timeout 50000"))?;
    consumed.says(", 9.5367, ")?.says(", 50000, ")?;
    let args = format!("--topic {topic} --num-records 200 --producer-acks all --record-size 100");
    stage.tool("EndToEndLatency", &args)?.says("Percentiles: 50th")?;
    Ok(())
}
