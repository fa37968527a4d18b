//! The clients, and producing with them.

use std::process::Command;

use anyhow::Result;

use super::process::Process;
use super::record::Record;
use super::stage::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Client {
    Java,
    Kcat,
    Confluent,
    KafkaPython,
    FranzGo,
    Klamm,
}

impl Client {
    pub(super) const ALL: [Client; 6] = [
        Client::Java,
        Client::Kcat,
        Client::Confluent,
        Client::KafkaPython,
        Client::FranzGo,
        Client::Klamm,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Client::Java => "java",
            Client::Kcat => "kcat",
            Client::Confluent => "confluent-kafka",
            Client::KafkaPython => "kafka-python",
            Client::FranzGo => "franz-go",
            Client::Klamm => "klamm",
        }
    }

    pub(super) fn command(self, stage: &Stage) -> Command {
        let python = |script: &str| {
            let mut python = Command::new(&stage.python);
            python.arg("-B").arg(crate::root().join("interop/python").join(script));
            python
        };
        match self {
            Client::Java => stage.java.command("clients.Client"),
            Client::Kcat => {
                let mut kcat = Command::new("kcat");
                // Without a file of its own it would read the user's, which may name a cluster.
                kcat.args(["-F", "/dev/null", "-b", &stage.address]);
                kcat
            }
            Client::Confluent => python("confluent_client.py"),
            Client::KafkaPython => python("kafka_python_client.py"),
            Client::FranzGo => Command::new(&stage.go_client),
            Client::Klamm => Command::new(&stage.klamm_client),
        }
    }

    /// Whether its interface can express this record, apart from the timestamp.
    pub(super) fn can_write(self, record: &Record) -> bool {
        let null_header = record.headers.iter().any(|header| header.ends_with("=NULL"));
        let all_null = record.key.is_none() && record.value.is_none();
        self != Client::KafkaPython || !(null_header || all_null)
    }

    pub(super) fn sets_timestamps(self) -> bool {
        self != Client::Kcat
    }

    /// Writes records idempotently, and returns once all are acknowledged.
    pub(super) fn produce(self, stage: &Stage, topic: &str, records: &[Record]) -> Result<()> {
        if self == Client::Kcat {
            // Each run waits a while for its producer id, so the partitions go side by side.
            return std::thread::scope(|scope| {
                let runs: Vec<_> = records
                    .chunk_by(|a, b| a.partition == b.partition)
                    .map(|records| scope.spawn(move || produce_with_kcat(stage, topic, records)))
                    .collect();
                runs.into_iter().try_for_each(|run| run.join().expect("producing does not panic"))
            });
        }
        let input: String = records.iter().map(Record::input).collect();
        let mut command = self.command(stage);
        Process::run(self.name(), command.args(["produce", &stage.address, topic]), &input)
            .map(drop)
    }
}

/// kcat takes the headers, and whether an empty field means null, once for each run.
fn produce_with_kcat(stage: &Stage, topic: &str, records: &[Record]) -> Result<()> {
    let options = |r: &Record| (r.codec, r.headers.clone(), r.value.is_none());
    for run in records.chunk_by(|a, b| options(a) == options(b)) {
        let (codec, headers, null_values) = options(&run[0]);
        let mut kcat = Client::Kcat.command(stage);
        kcat.args(["-P", "-t", topic, "-p", &run[0].partition.to_string(), "-z", codec]);
        kcat.args(["-K", "|", "-X", "enable.idempotence=true"]).args(null_values.then_some("-Z"));
        for header in &headers {
            kcat.args(["-H", header.strip_suffix("=NULL").unwrap_or(header)]);
        }
        let line = |record: &Record| match (&record.key, &record.value) {
            (None, Some(value)) => format!("{value}\n"),
            (key, value) => {
                let [key, value] = [key, value].map(|field| field.as_deref().unwrap_or(""));
                format!("{key}|{value}\n")
            }
        };
        Process::run("kcat", &mut kcat, &run.iter().map(line).collect::<String>())?;
    }
    Ok(())
}
