//! `klamm perf`.

use anyhow::{Result, ensure};

use super::{klamm, same};
use crate::interop::stage::Stage;

pub(super) fn all(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 2, &[])?;
    // Lines of progress depend on the time that a run takes.
    let hourly = "--reporting-interval 3600000";
    let both = |class: &str, tool: &str, args: &str, expected: &str| {
        let theirs = stage.tool(class, args)?.stdout;
        let ours = klamm(stage, &format!("perf {tool} {args}"), "")?;
        ensure!(theirs.contains(expected) && ours.contains(expected), "{theirs}{ours}");
        same(args, &masked(&theirs), &masked(&ours))
    };
    let args = format!("--topic {topic} --num-records 1000 --record-size 100 {hourly}");
    let produce = |more: &str, expected: &str| {
        both("ProducerPerformance", "produce", &format!("{args} {more}"), expected)
    };
    produce("--throughput -1 --command-property acks=1 linger.ms=2", "1000 records sent")?;
    produce("--throughput 10000 --warmup-records 400", "600 steady state records sent")?;
    let args = format!("--topic {topic} --num-records 4000 --timeout 50000 {hourly}");
    both("ConsumerPerformance", "consume", &args, ", 0.3815, ")?;
    both("ConsumerPerformance", "consume", &format!("{args} --show-detailed-stats"), "threadId")?;
    let args = format!("--topic {topic} --num-records 20 --producer-acks all --record-size 100");
    both("EndToEndLatency", "latency", &args, "Percentiles: 50th")?;
    produce("--throughput -1 --transaction-duration-ms 50", "1000 records sent")
}

/// Each number becomes `#`, with a `0` for each decimal place where Kafka fixes how many.
fn masked(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        let is_decimal = out.trim_end_matches('0').ends_with("#.");
        let is_free = out.rsplit('\n').next().is_some_and(|line| line.contains('\t'));
        match c {
            '0'..='9' if is_decimal => out.extend((!is_free).then_some('0')),
            '0'..='9' => out.extend((!out.ends_with('#')).then_some('#')),
            _ => out.push(c),
        }
    }
    out
}
