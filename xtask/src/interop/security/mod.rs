//! TLS and SASL, on one broker of each kind with many listeners, and on a cluster of three.

mod attempts;
mod cluster;
mod site;
mod stores;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Result, ensure};

use self::attempts::{Attempt, by_program, tool};
use self::site::{Doors, PASSWORD, Settings, Site, borrowed, settings};
use super::client::Client;
use super::process::{Process, eventually};
use super::tools::{Output, ToolHost};
use super::{Options, Subject, Tally};
use crate::peers::{self, Broker, Built, CHEAP_JVM, Java, Kafka, Klamm, Program, free_address};

const TOPIC: &str = "secured";

type Case = fn(&Rig<'_>) -> Result<()>;

const CASES: &[(&str, Case)] = &[
    ("security/java", |rig| by_program(rig, Client::Java, &attempts::all(), &[])),
    ("security/confluent-kafka", |rig| by_program(rig, Client::Confluent, &attempts::all(), &[])),
    ("security/franz-go", |rig| by_program(rig, Client::FranzGo, &attempts::all(), &[])),
    ("security/kcat", attempts::by_kcat),
    ("security/klamm", |rig| attempts::by_klamm(rig, &rig.subject.doors)),
    ("security/klamm-on-kafka", |rig| attempts::by_klamm(rig, &rig.kafka()?.doors)),
    ("security/java-renews", |rig| by_program(rig, Client::Java, &[BRIEF], &["2"])),
    ("security/klamm-renews-on-kafka", renews_on_kafka),
    ("security/users", users),
    ("security/stores", stores::of_other_tools),
    ("security/differential", differential),
    ("security/cluster", cluster::replicates_and_refuses),
    ("security/secrets", secrets),
];

const BRIEF: Attempt = Attempt {
    listener: "BRIEF",
    certificate: "",
    login: Some(("PLAIN", "ann", PASSWORD)),
    refusal: &[],
};

struct Rig<'a> {
    subject: Secured,
    /// Started by the first case that needs it.
    kafka: OnceCell<Secured>,
    site: Site,
    java: &'a Java,
    klamm: Klamm,
    host: ToolHost,
}

struct Secured {
    broker: Broker,
    doors: Doors,
}

pub(super) fn run(java: &Java, options: &Options, tally: &mut Tally) -> Result<()> {
    let cases = Vec::from_iter(CASES.iter().filter(|(name, _)| name.starts_with(&options.filter)));
    if cases.is_empty() || options.against == Subject::Kafka {
        return Ok(());
    }
    peers::require(&[Program::Go, Program::Python, Program::Kcat, Program::OpenSsl])?;
    let (site, klamm) = (Site::new()?, Klamm::among(&Built::for_tests()?)?);
    let (settings, doors) = site.broker(free_address()?, free_address()?)?;
    let subject = Secured { broker: klamm.start_at_listeners(&borrowed(&settings))?, doors };
    let rig = Rig { subject, kafka: OnceCell::new(), site, java, klamm, host: ToolHost::new() };
    rig.furnish(&rig.subject)?;
    let failed_before = tally.failed();
    for (name, case) in cases {
        tally.report(name, case(&rig));
    }
    for secured in
        rig.kafka.get().into_iter().chain([&rig.subject]).filter(|_| tally.failed() > failed_before)
    {
        println!("a broker's log: {}", secured.broker.log().display());
    }
    Ok(())
}

impl Secured {
    /// The settings of its listener without security.
    fn open(&self) -> Settings {
        settings([("bootstrap.servers", &self.broker.address().to_string())])
    }
}

impl Rig<'_> {
    fn kafka(&self) -> Result<&Secured> {
        if let Some(kafka) = self.kafka.get() {
            return Ok(kafka);
        }
        let address = free_address()?;
        let (settings, doors) = self.site.broker(address, free_address()?)?;
        let formatted = Kafka::format(&self.java.jars, &borrowed(&settings))?.at(address);
        let broker = formatted.start(&[CHEAP_JVM, &[&self.site.jvm_flag()]].concat())?;
        let kafka = Secured { broker, doors };
        self.furnish(&kafka)?;
        Ok(self.kafka.get_or_init(|| kafka))
    }

    fn tool(&self, line: &str, settings: &Settings) -> Result<Output> {
        Output::of(&mut tool(self, line, settings))
    }

    /// Makes the topic and the SCRAM user, and waits until they are in effect.
    fn furnish(&self, secured: &Secured) -> Result<()> {
        let open = secured.open();
        self.tool(&format!("topics --create --topic {TOPIC}"), &open)?.ok()?;
        for bits in [256, 512] {
            let config = format!("SCRAM-SHA-{bits}=[password={PASSWORD}]");
            self.tool(&format!("configs --alter --user ann --add-config {config}"), &open)?.ok()?;
        }
        let last =
            Attempt { listener: "LOGIN", login: Some(("SCRAM-SHA-512", "ann", PASSWORD)), ..BRIEF };
        let last = last.java(&self.site, &secured.doors);
        eventually(|| self.tool(&format!("offsets --topic {TOPIC}"), &last)?.says(":0:0").map(drop))
    }
}

fn renews_on_kafka(rig: &Rig<'_>) -> Result<()> {
    let settings = BRIEF.java(&rig.site, &rig.kafka()?.doors);
    let mut command = Command::new(Built::for_tests()?.path("bin", "interop-client")?);
    command.args(["renew", &settings[0].1]);
    command.args(settings.iter().map(|(name, value)| format!("--{name}={value}")));
    Process::run("klamm", &mut command, "").map(drop)
}

/// Both tools, on both brokers: what one sets, the other describes, in the same words.
fn users(rig: &Rig<'_>) -> Result<()> {
    for secured in [&rig.subject, rig.kafka()?] {
        let address = secured.broker.address();
        let kafkas = |line: &str| {
            let line = format!("--bootstrap-server {address} {line}");
            rig.host.run(rig.java, "ConfigCommand", &Vec::from_iter(line.split(' ')))?.ok()
        };
        let klamms = |line: &str| rig.tool(&format!("configs {line}"), &secured.open())?.ok();
        let agree = |line: &str, expected: &str| {
            eventually(|| {
                let (theirs, ours) = (kafkas(line)?, klamms(line)?);
                // Kafka lists a user's mechanisms in the order of a hash map.
                let words = |said: &Output| {
                    BTreeSet::from_iter(said.stdout.split([' ', ',', '\n']).map(str::to_owned))
                };
                ensure!(words(&theirs) == words(&ours), "{theirs}\ndiffers from {ours}");
                ours.says(expected).map(drop)
            })
        };
        let set = format!(
            "--alter --user cy --add-config SCRAM-SHA-256=[iterations=8192,password={PASSWORD}]"
        );
        let changed = kafkas(&set)?.stdout;
        ensure!(
            klamms(&set.replace("256", "512"))?.stdout == changed,
            "a change is told in other words"
        );
        agree(
            "--describe --user cy",
            "SCRAM-SHA-256=iterations=8192, SCRAM-SHA-512=iterations=8192",
        )?;
        let cy =
            Attempt { listener: "BOTH", login: Some(("SCRAM-SHA-256", "cy", PASSWORD)), ..BRIEF };
        let cy = cy.java(&rig.site, &secured.doors);
        eventually(|| rig.tool("topics --list", &cy)?.ok())?;

        klamms("--alter --entity-type users --entity-name cy --delete-config SCRAM-SHA-256")?;
        agree(
            "--describe --entity-type users --entity-name cy",
            "'cy' are SCRAM-SHA-512=iterations=8192",
        )?;
        eventually(|| rig.tool("topics --list", &cy)?.says("cannot authenticate").map(drop))?;
        kafkas("--alter --user cy --delete-config SCRAM-SHA-512")?;
        eventually(|| klamms("--describe --entity-type users")?.omits("'cy'").map(drop))?;
        agree("--describe --entity-type users", "'ann' are SCRAM-SHA-256=iterations=4096")?;
    }
    Ok(())
}

fn differential(rig: &Rig<'_>) -> Result<()> {
    let mut command = rig.java.command("differential.Logins");
    for secured in [rig.kafka()?, &rig.subject] {
        let [login, brief] = ["LOGIN", "BRIEF"].map(|name| secured.doors.of(name).0);
        command.arg(format!("{},{login},{brief}", secured.broker.address()));
    }
    command.args([PASSWORD, &rig.site.token("ann")?, &rig.site.token("stale")?]);
    let faults = Process::run("java", &mut command, "")?;
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// The broker says why it refuses, and shows no secret there or to an admin.
fn secrets(rig: &Rig<'_>) -> Result<()> {
    let open = rig.subject.open();
    let described = rig.tool("configs --describe --all --broker 1", &open)?.ok()?;
    described.says("ssl.keystore.password=null sensitive=true")?.omits(PASSWORD)?;
    let guess = Attempt { login: Some(("PLAIN", "ann", "a-near-miss")), ..BRIEF };
    let guess = guess.java(&rig.site, &rig.subject.doors);
    let log = eventually(|| {
        rig.tool("topics --list", &guess)?.says("cannot authenticate")?;
        let log = std::fs::read_to_string(rig.subject.broker.log())?;
        let is_told = |line: &str| line.contains("BRIEF") && line.contains("the password is wrong");
        ensure!(log.lines().any(is_told), "the log does not tell of the refusal");
        Ok(log)
    })?;
    // Every token starts so.
    let shown =
        [PASSWORD, "a-near-miss", "eyJ", "PRIVATE KEY"].into_iter().find(|it| log.contains(it));
    ensure!(shown.is_none(), "the log holds {shown:?}");
    Ok(())
}
