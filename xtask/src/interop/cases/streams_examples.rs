//! The examples of streams, fed and read by Kafka's own tools and kcat.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::interop::process::{Process, eventually};
use crate::interop::stage::{PATIENT, Stage};

fn start(stage: &Stage, example: &str, folder: &tempfile::TempDir) -> Result<Process> {
    let mut command = Command::new(stage.built.path("example", example)?);
    Process::spawn(example, command.arg(&stage.address).current_dir(folder))
}

fn kcat(stage: &Stage, topic: &str, flags: &[&str], input: &str) -> Result<Vec<String>> {
    let mut kcat = Command::new("kcat");
    Process::run("kcat", kcat.args(["-q", "-b", &stage.address, "-t", topic]).args(flags), input)
}

/// Waits until a topic has all these lines.
fn await_lines(
    stage: &Stage,
    example: &mut Process,
    topic: &str,
    flags: &[&str],
    lines: &[&str],
) -> Result<()> {
    eventually(|| {
        example.ensure_running()?;
        let read = kcat(stage, topic, &[&["-C", "-e", "-f", "%k %s\n"], flags].concat(), "")?;
        ensure!(lines.iter().all(|line| read.iter().any(|it| it == line)), "{topic} has {read:?}");
        Ok(())
    })
}

/// As in Kafka's quick start. Kafka's own tool then resets it, and it counts all again.
pub(super) fn word_count(stage: &Stage) -> Result<()> {
    const INPUT: &str = "streams-plaintext-input";
    const OUTPUT: &str = "streams-wordcount-output";
    stage.create_topic(INPUT, 2, &[])?;
    let folder = tempfile::tempdir()?;
    let mut example = start(stage, "word_count", &folder)?;
    kcat(stage, INPUT, &["-P"], "Red fish, blue FISH\n one fish\n")?;
    let longs = ["-s", "value=>q"];
    await_lines(stage, &mut example, OUTPUT, &longs, &["red 1", "blue 1", "one 1", "fish 3"])?;
    drop(example);

    let reset = format!("--application-id word-count --input-topics {INPUT} --force");
    stage.lone_tool("StreamsResetter", &reset, "")?;
    eventually(|| {
        let topics = stage.tool("TopicCommand", "--list")?.stdout;
        ensure!(!topics.contains("word-count-"), "{topics}");
        Ok(())
    })?;
    kcat(stage, INPUT, &["-P"], "red red red red red\n")?;
    await_lines(stage, &mut start(stage, "word_count", &folder)?, OUTPUT, &longs, &["red 6"])
}

pub(super) fn page_views(stage: &Stage) -> Result<()> {
    ["page-views", "user-regions"].into_iter().try_for_each(|it| stage.create_topic(it, 1, &[]))?;
    kcat(stage, "user-regions", &["-P", "-K:"], "ada:north\n")?;
    // After the region's timestamp, or the views would be joined before it.
    let minute = (crate::peers::now_ms() / 60_000 + 2) * 60_000;
    let view = |user: &str, second: u64| {
        format!("{user}:{{\"page\":\"/\",\"time\":{}}}\n", minute + second * 1000)
    };
    let views =
        [view("ada", 1), view("bob", 65), "ada:no view\n".into(), view("ada", 59), view("bob", 70)];
    kcat(stage, "page-views", &["-P", "-K:"], &views.concat())?;

    let folder = tempfile::tempdir()?;
    let mut example = start(stage, "page_views", &folder)?;
    let total = format!("north {{\"minute\":{minute},\"views\":2}}");
    await_lines(stage, &mut example, "views-by-region", &[], &[&total])?;
    await_lines(stage, &mut example, "page-views-dlt", &[], &["ada no view"])?;

    let mut list = Command::new(stage.built.path("bin", "klamm")?);
    list.args(["dead-letters", "--list", "--topic", "page-views-dlt", "--bootstrap-server"]);
    let letters = Process::run("klamm", list.arg(&stage.address).args(PATIENT), "")?.concat();
    ensure!(letters.contains("its value is unreadable"), "{letters}");
    Ok(())
}
