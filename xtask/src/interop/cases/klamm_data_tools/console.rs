//! `klamm produce` and `klamm consume`.

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{klamm, same};
use crate::interop::cases::data_tools::CONSOLE_CONSUMER;
use crate::interop::stage::Stage;

const SERIALIZATION: &str = "org.apache.kafka.common.serialization";

/// Both consumers print the first `count` records of a topic's first partition.
pub(super) fn both_consume(
    stage: &Stage,
    topic: &str,
    count: usize,
    flags: &str,
) -> Result<String> {
    let args = format!("--topic {topic} --max-messages {count} {flags}");
    let theirs = stage.tool(CONSOLE_CONSUMER, &args)?.stdout;
    same(&args, &theirs, &klamm(stage, &format!("consume {args}"), "")?)?;
    Ok(theirs)
}

fn properties(flag: &str, all: &str) -> String {
    all.split_whitespace().map(|property| format!(" --{flag}-property {property}")).collect()
}

pub(super) fn produce(stage: &Stage, name: &str) -> Result<()> {
    let input = "h=1;h=~;g=a=b;|k::v::é\r\n~|~::~\n\nbare|::\rkey only::\nh=|no key";
    let reader = properties(
        "reader",
        "parse.key=true parse.headers=true key.separator=:: headers.delimiter=| null.marker=~ \
         headers.separator=; headers.key.separator== ignore.error=true",
    );
    let topics = ["kafka", "klamm"].map(|tool| format!("{name}-{tool}"));
    topics.iter().try_for_each(|topic| stage.create_topic(topic, 1, &[]))?;
    let [theirs, ours] = &topics;
    stage.lone_tool("ConsoleProducer", &format!("--topic {theirs} {reader}"), input)?;
    klamm(stage, &format!("produce --topic {ours} {reader}"), input)?;

    let shown = properties("formatter", "print.key=true print.headers=true null.literal=<null>");
    let read = |topic: &str| both_consume(stage, topic, 6, &format!("--from-beginning {shown}"));
    same("what the producers wrote", &read(theirs)?, &read(ours)?)
}

pub(super) fn consume(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 1, &[])?;
    let lines = r#"{"key":"k","value":"é\tv","headers":[{"key":"a","value":"1"},{"key":"b"}]}
{"value":null}
{"key":"","value":""}"#;
    klamm(stage, &format!("produce --topic {topic} --json"), lines)?;
    for shown in [
        "",
        "print.timestamp=true print.partition=true print.offset=true print.delivery=true \
         print.headers=true print.key=true",
        "print.headers=true print.key=true print.value=false key.separator=| line.separator=;; \
         headers.separator=& null.literal=NIL",
    ] {
        let flags = format!("--partition 0 --offset 0 {}", properties("formatter", shown));
        both_consume(stage, topic, 3, &flags)?;
    }

    // Each tool resumes where the other has committed.
    let resume = format!("--topic {topic} --group {topic} --from-beginning --max-messages 1");
    let first = klamm(stage, &format!("consume {resume}"), "")?;
    let second = stage.tool(CONSOLE_CONSUMER, &resume)?.stdout;
    let all = [first, second, klamm(stage, &format!("consume {resume}"), "")?];
    ensure!(all == ["é\tv\n", "null\n", "\n"], "in turn, they printed {all:?}");
    deserializers(stage, topic)
}

fn deserializers(stage: &Stage, topic: &str) -> Result<()> {
    let doubles = [0.0, 1.5, -1e7, 1.25e-4, 123456.789, f64::NAN, f64::INFINITY];
    let values: [(&str, Vec<Vec<u8>>); 9] = [
        ("Short", vec![(-2_i16).to_be_bytes().into()]),
        ("Integer", vec![i32::MIN.to_be_bytes().into()]),
        ("Long", vec![i64::MAX.to_be_bytes().into()]),
        ("Float", doubles.map(|number| (number as f32).to_be_bytes().into()).into()),
        ("Double", doubles.map(|number| number.to_be_bytes().into()).into()),
        ("Boolean", vec![vec![0], vec![1]]),
        ("Bytes", vec![(0..=255).collect()]),
        ("String", vec![b"a\xffb".into()]),
        ("UUID", vec![b"123E4567-e89b-12d3-a456-426614174000".into()]),
    ];
    let line = |bytes: &Vec<u8>| json!({"value": {"base64": STANDARD.encode(bytes)}}).to_string();
    let lines: Vec<String> = values.iter().flat_map(|(_, all)| all).map(line).collect();
    klamm(stage, &format!("produce --topic {topic} --json"), &lines.join("\n"))?;
    let mut offset = 3;
    for (class, all) in values {
        let class = format!("{SERIALIZATION}.{class}Deserializer");
        let flags = format!("--partition 0 --offset {offset} --value-deserializer {class}");
        both_consume(stage, topic, all.len(), &flags)?;
        offset += all.len();
    }
    Ok(())
}

pub(super) fn million_lines(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 1, &[])?;
    let line = |number: usize| format!("{number}\té{}\n", &" \"-\\-".repeat(4)[..number % 20]);
    let lines: String = (0..1_000_000).map(line).collect();
    klamm(stage, &format!("produce --topic {topic}"), &lines)?;
    let read = klamm(stage, &format!("consume --topic {topic} --from-beginning --until-end"), "")?;
    same("a million lines", &lines, &read)?;
    stage.tool("TopicCommand", &format!("--delete --topic {topic}")).map(drop)
}
