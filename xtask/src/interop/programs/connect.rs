//! Two Connect workers share an exactly-once source and a sink, and one takes over from the other.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Site, same_lines, while_running};
use crate::interop::process::{Process, eventually};
use crate::peers::{Java, free_address};

const WORKER: &str = "\
group.id=workers
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-statuses
offset.storage.partitions=2
status.storage.partitions=2
config.storage.replication.factor=-1
offset.storage.replication.factor=-1
status.storage.replication.factor=-1
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
exactly.once.source.support=enabled
consumer.isolation.level=read_committed
offset.flush.timeout.ms=60000
scheduled.rebalance.max.delay.ms=0
heartbeat.interval.ms=300
session.timeout.ms=60000
task.shutdown.graceful.timeout.ms=60000
plugin.discovery=service_load
";

struct Worker {
    process: Process,
    rest: SocketAddr,
}

impl Worker {
    fn start(java: &Java, site: &Site, folder: &Path) -> Result<Worker> {
        let rest = free_address()?;
        let file = folder.join(format!("{}.properties", rest.port()));
        let own = format!("bootstrap.servers={}\nlisteners=http://{rest}\n", site.address);
        std::fs::write(&file, own + WORKER)?;
        let mut worker = java.command("org.apache.kafka.connect.cli.ConnectDistributed");
        Ok(Worker { process: Process::spawn("connect", worker.arg(file))?, rest })
    }

    /// Repeats a request until it succeeds with an answer that `is_right`.
    fn until(
        &mut self,
        request: &str,
        body: &Value,
        is_right: impl Fn(&Value) -> bool,
    ) -> Result<()> {
        while_running(&mut self.process, || {
            let answer = call(self.rest, request, body)?;
            ensure!(is_right(&answer), "{request} gave {answer}");
            Ok(())
        })
    }

    fn sunk(&self) -> Vec<String> {
        let lines = self.process.stdout();
        lines.iter().filter_map(|line| Some(line.strip_prefix("sunk ")?.to_owned())).collect()
    }
}

fn call(rest: SocketAddr, request: &str, body: &Value) -> Result<Value> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let mut socket = TcpStream::connect(rest)?;
    socket.set_read_timeout(Some(Duration::from_secs(100)))?;
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    socket.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    let mut answer = String::new();
    socket.read_to_string(&mut answer)?;
    let (head, body) = answer.split_once("\r\n\r\n").context("the answer is cut short")?;
    ensure!(head.starts_with("HTTP/1.1 20"), "{request} gave {answer}");
    Ok(serde_json::from_str(body)?)
}

fn lines(numbers: Range<u32>) -> Vec<String> {
    numbers.map(|number| format!("line {number}")).collect()
}

pub(super) fn run(java: &Java, site: &Site) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (file, draft) = (folder.path().join("lines"), folder.path().join("draft"));
    // At once, so that the source never sees half a line.
    let extend_to = |count| {
        std::fs::write(&draft, lines(0..count).join("\n"))?;
        std::fs::rename(&draft, &file)
    };
    extend_to(100)?;
    site.create("lines", 2, "")?;

    let mut first = Worker::start(java, site, folder.path())?;
    let source = json!({
        "connector.class": "connect.LineSource",
        "exactly.once.support": "required",
        "file": file,
        "topic": "lines",
    });
    first.until("PUT /connectors/source/config", &source, |_| true)?;
    let sink = json!({
        "connector.class": "connect.LineSink",
        "topics": "lines",
        "consumer.override.heartbeat.interval.ms": "300",
    });
    first.until("PUT /connectors/sink/config", &sink, |_| true)?;
    let place = |answer: &Value| answer["offsets"][0]["offset"]["lines"] == 100;
    first.until("GET /connectors/source/offsets", &Value::Null, place)?;
    eventually(|| same_lines("sunk", first.sunk(), lines(0..100)))?;

    let mut second = Worker::start(java, site, folder.path())?;
    let name = json!(second.rest.to_string());
    let has_work = |all: &Value| {
        let statuses = ["source", "sink"].map(|connector| &all[connector]["status"]);
        let mut parts =
            statuses.iter().flat_map(|status| [&status["connector"], &status["tasks"][0]]);
        parts.any(|part| part["worker_id"] == name && part["state"] == "RUNNING")
    };
    second.until("GET /connectors?expand=status", &Value::Null, has_work)?;
    first.process.terminate()?;
    eventually(|| first.process.ensure_running().err().context("it runs"))?;

    extend_to(200)?;
    while_running(&mut second.process, || {
        same_lines("lines", site.read("lines", "%s")?, lines(0..200))
    })?;
    eventually(|| same_lines("sunk", [first.sunk(), second.sunk()].concat(), lines(0..200)))
}
