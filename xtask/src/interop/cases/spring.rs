//! Klamm's listeners and template beside Spring Kafka's. The cases share one process of each.

use std::cell::RefCell;
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Case, case};
use crate::interop::process::{Process, eventually};
use crate::interop::stage::{PATIENT, Stage};
use crate::peers::Java;

/// The topics that both applications use. Each declares those that are its alone.
const TOPICS: [&str; 4] = ["klamm-orders", "klamm-requests", "spring-orders", "spring-requests"];

struct Pair {
    klamm: Process,
    spring: Process,
    /// Holds the compiled classes.
    _java: Java,
}

type Run = fn(&Stage, &mut Pair) -> Result<()>;

pub(super) fn all() -> Vec<Case> {
    let runs: [(&str, Run); 6] = [
        ("its-template-feeds-our-listener", its_template),
        ("our-template-feeds-its-listener", our_template),
        ("it-asks-and-we-reply", it_asks),
        ("we-ask-and-it-replies", we_ask),
        ("it-reads-our-dead-letters", our_dead_letters),
        ("we-replay-its-dead-letters", its_dead_letters),
    ];
    let shared = Rc::new(RefCell::new(None));
    let case_of = |(name, run): (&str, Run)| {
        let shared = shared.clone();
        case(&format!("spring/{name}"), move |stage, _| match &mut *shared.borrow_mut() {
            Some(pair) => run(stage, pair),
            empty => run(stage, empty.insert(start(stage)?)),
        })
    };
    runs.map(case_of).into()
}

fn start(stage: &Stage) -> Result<Pair> {
    let java = Java::spring()?;
    // Some records are from 1970.
    TOPICS.iter().try_for_each(|topic| stage.create_topic(topic, 2, &["retention.ms=-1"]))?;
    let mut klamm = Command::new(stage.built.path("bin", "interop-listener")?);
    let klamm = Process::spawn("klamm", klamm.args(["peer", &stage.address]))?;
    // By then it has made the dead-letter topic that Spring listens to.
    klamm.await_line("ready")?;
    let spring = Process::spawn("spring", java.command("spring.Peer").arg(&stage.address))?;
    Ok(Pair { klamm, spring, _java: java })
}

fn expect(process: &Process, start: &str, rest: &str) -> Result<()> {
    let said = process.await_line(start)?;
    ensure!(said == rest, "expected {rest:?} after {start:?}, but got {said:?}");
    Ok(())
}

fn its_template(_: &Stage, pair: &mut Pair) -> Result<()> {
    pair.spring.write("order\tkäse\t17\tGruyère\n")?;
    expect(&pair.klamm, "order\t", "käse\t17\tGruyère\tspring.Peer$Order")
}

fn our_template(_: &Stage, pair: &mut Pair) -> Result<()> {
    pair.klamm.write("order\tobst\t18\tÄpfel\n")?;
    expect(&pair.spring, "order\t", "obst\t18\tÄpfel")
}

/// Only one of the three reply partitions is read, so a few requests rule luck out.
fn it_asks(_: &Stage, pair: &mut Pair) -> Result<()> {
    ask(&mut pair.spring)
}

fn we_ask(_: &Stage, pair: &mut Pair) -> Result<()> {
    ask(&mut pair.klamm)
}

fn ask(asker: &mut Process) -> Result<()> {
    (0..5).try_for_each(|number| {
        asker.write(&format!("ask\t{number} übel\n"))?;
        expect(asker, &format!("reply\t{number} "), "ÜBEL")
    })
}

fn our_dead_letters(stage: &Stage, pair: &mut Pair) -> Result<()> {
    let end = stage.tool("GetOffsetShell", "--topic-partitions klamm-orders:1")?.stdout;
    let offset = end.trim().rsplit_once(':').context("no offset")?.1;
    pair.spring.write("text\tklamm-orders\t1\tk\t{not json\n")?;
    let origin =
        format!("dead\tk\t{{not json\tklamm-orders\t1\t{offset}\t1234\tCreateTime\tklamm\t");
    let cause = pair.spring.await_line(&origin)?;
    ensure!(cause.contains("key must be a string"), "the cause is {cause:?}");
    Ok(())
}

fn its_dead_letters(stage: &Stage, pair: &mut Pair) -> Result<()> {
    let tool = |action: &str| {
        let mut klamm = Command::new(stage.built.path("bin", "klamm")?);
        klamm.args(["dead-letters", action, "--topic", "spring-picky-dlt", "--json"]).args(PATIENT);
        let lines = Process::run("klamm", klamm.args(["--bootstrap-server", &stage.address]), "")?;
        Ok::<Value, anyhow::Error>(serde_json::from_str(lines.first().context("no letter")?)?)
    };
    pair.spring.write("text\tspring-picky\t0\tk\tsecond time lucky\n")?;
    let letter = eventually(|| tool("--list"))?;
    ensure!(
        letter["original_topic"] == "spring-picky"
            && letter["original_offset"] == 0
            && letter["group"] == "spring-picky"
            && letter["failure_type"] == "java.lang.IllegalStateException"
            && letter["message"].as_str().is_some_and(|message| message.contains("not yet")),
        "{letter}"
    );
    tool("--replay")?;
    expect(&pair.spring, "accepted\t", "second time lucky")
}
