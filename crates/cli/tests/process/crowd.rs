//! A crowd of idle, stalled and deaf peers, within 512 MiB.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use bytes::BytesMut;
use klamm::config::OffsetReset;
use klamm::producer::Record;
use klamm_protocol::messages::metadata::MetadataRequestTopic;
use klamm_protocol::messages::{FetchRequest, MetadataRequest};
use klamm_protocol::{ApiKey, RequestHeader};
use klamm_tests::records::filler;
use klamm_tests::{PATIENCE, requests, until};
use rustix::process::Signal;
use tempfile::tempdir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{Instant, sleep};

use crate::monitoring::{PATIENT, get, value};
use crate::server::{KLAMM, Server, allow_connections, serve};

const CAP_BYTES: u64 = 512 << 20;
const IDLE: usize = 10_000;
const STALLED: usize = 500;
const DEAF: usize = 100;
/// `socket.request.max.bytes`.
const LARGEST_FRAME_BYTES: usize = 100 << 20;
/// A client's `fetch.max.bytes`.
const DEFAULT_FETCH_BYTES: i32 = 50 << 20;
const PARTITIONS: i32 = 64;

/// A memory cgroup below this process's own.
struct Cgroup {
    folder: PathBuf,
    peak_file: &'static str,
}

impl Cgroup {
    /// None where the system does not allow it.
    fn with_cap() -> Option<Cgroup> {
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let path = |mark: &str| own.lines().find_map(|line| Some(line.split_once(mark)?.1));
        let (parent, [cap_file, peak_file]) = match path(":memory:") {
            Some(path) => {
                (format!("memory{path}"), ["memory.limit_in_bytes", "memory.max_usage_in_bytes"])
            }
            None => (format!(".{}", path("0::")?), ["memory.max", "memory.peak"]),
        };
        let name = format!("klamm-test-{}", std::process::id());
        let folder = Path::new("/sys/fs/cgroup").join(parent).join(name);
        fs::create_dir(&folder).ok()?;
        let cgroup = Cgroup { folder, peak_file };
        let cap_file = cgroup.folder.join(cap_file);
        (cap_file.exists() && fs::write(cap_file, CAP_BYTES.to_string()).is_ok()).then_some(cgroup)
    }

    /// Runs `klamm` inside.
    fn command(&self) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"echo $$ >"$0" && exec "$@""#]);
        shell.arg(self.folder.join("cgroup.procs")).arg(KLAMM);
        shell
    }

    fn peak_bytes(&self) -> Option<u64> {
        fs::read_to_string(self.folder.join(self.peak_file)).ok()?.trim().parse().ok()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

fn peak_resident_bytes(server: &Server) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}

/// A peer that announces the largest frame, and would send all of it but the last byte.
struct Staller {
    socket: TcpStream,
    left_bytes: usize,
}

impl Staller {
    async fn connect(server: &Server) -> Staller {
        // Left to itself, the system would hold gigabytes for them, at every other test's cost.
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_send_buffer_size(128 << 10).unwrap();
        let socket = socket.connect(server.address).await.unwrap();
        socket.writable().await.unwrap();
        assert_eq!(socket.try_write(&(LARGEST_FRAME_BYTES as u32).to_be_bytes()).unwrap(), 4);
        Staller { socket, left_bytes: LARGEST_FRAME_BYTES - 1 }
    }

    /// Gives the number of bytes that the system took.
    fn push(&mut self) -> usize {
        static ONES: [u8; 256 << 10] = [1; _];
        let sent = match self.socket.try_write(&ONES[..self.left_bytes.min(ONES.len())]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            sent => sent.unwrap(),
        };
        self.left_bytes -= sent;
        sent
    }
}

/// A request of 8 MB, whose reply repeats it.
fn echo() -> MetadataRequest {
    let name = |it| Some(format!("{it:03}{}", "x".repeat(29_997)));
    let topic = |it| MetadataRequestTopic { name: name(it), ..Default::default() };
    let topics = Some((0..267).map(topic).collect());
    MetadataRequest { topics, allow_auto_topic_creation: false, ..Default::default() }
}

/// Writes and reads records of 900 kB, on new connections.
async fn work_as_usual(server: &Server, topic: &str) {
    let builder = klamm::Client::builder().bootstrap_servers(server.address.to_string());
    let builder = builder.set("socket.connection.setup.timeout.ms", 60_000);
    let client = builder.connect().await.unwrap();
    let (producer, value) =
        (client.producer::<String, String>().build().unwrap(), "x".repeat(900_000));
    for _ in 0..5 {
        producer.send(Record::to(topic).value(&value)).await.unwrap();
    }
    let builder = client.consumer_builder().auto_offset_reset(OffsetReset::Earliest);
    let mut consumer = builder.assign([(topic, 0)]).unwrap();
    for _ in 0..5 {
        assert!(consumer.recv().await.unwrap().unwrap().value().unwrap()[..] == *value.as_bytes());
    }
}

#[tokio::test]
async fn an_ordinary_client_keeps_working_among_idle_stalled_and_deaf_peers() {
    allow_connections((IDLE + STALLED + DEAF) as u64 * 4 / 3);
    let (data, cgroup) = (tempdir().unwrap(), Cgroup::with_cap());
    let command = cgroup.as_ref().map_or_else(|| Command::new(KLAMM), Cgroup::command);
    // No deadline comes to the broker's help, however slow the machine is.
    let settings = [
        "request.timeout.ms=3600000",
        "connections.max.idle.ms=-1",
        "socket.listen.backlog.size=1024",
        PATIENT,
        "log.retention.ms=-1",
        "http.listener=127.0.0.1:0",
    ];
    let mut server = Server::spawn(serve(command, data.path(), &settings)).unwrap();
    let (http, mut client) = (server.http(), server.connect().await);
    // Batches so small that a reply holds copies of them.
    client.create("small", PARTITIONS, &[]).await.unwrap();
    client.create("large", PARTITIONS, &[]).await.unwrap();
    for (topic, batch) in [("small", filler(16_000)), ("large", filler(900_000))] {
        for index in 0..PARTITIONS {
            until("it is led", async || client.produce(topic, index, batch.clone()).await.is_ok())
                .await;
        }
    }

    let mut idle = Vec::new();
    while idle.len() < IDLE {
        for _ in 0..100 {
            idle.push(server.connect().await);
        }
        // They are accepted in order, so this keeps the backlog short.
        idle.last_mut().unwrap().ping().await.unwrap();
    }

    let mut deaf = Vec::new();
    let fetches = ["small", "large"].map(|topic| FetchRequest {
        max_bytes: DEFAULT_FETCH_BYTES,
        ..requests::fetch(topic, (0..PARTITIONS).map(|index| (index, 0)))
    });
    let echo = echo();
    for number in 0..DEAF {
        let mut peer = server.connect().await;
        // Replies of 8 MB, 1 MB and 50 MiB. The system's buffers take a part of the first.
        match number % 4 {
            0..3 => peer.send(&echo).await.unwrap(),
            _ => {
                for _ in 0..20 {
                    peer.send(&fetches[number / 4 % 2]).await.unwrap();
                }
            }
        }
        deaf.push(peer);
        // Twenty at a time, so that the peak does not depend on how fast the broker is.
        if deaf.len() % 20 == 0 {
            let answered = r#"klamm_request_duration_seconds_count{api="Metadata"}"#;
            let asked = Some((deaf.len() / 4 * 3) as f64);
            let all = async || value(&get(http, "/metrics").await.1, answered) >= asked;
            until("their replies are made", all).await;
        }
    }

    let mut stalled = Vec::new();
    for _ in 0..STALLED {
        stalled.push(Staller::connect(&server).await);
    }
    // One of them is let to finish its frame, once the others have all that they may.
    let flood = async {
        let mut last_progress = Instant::now();
        while stalled.iter().all(|peer| peer.left_bytes > 0) {
            if stalled.iter_mut().map(Staller::push).sum::<usize>() > 0 {
                last_progress = Instant::now();
            } else {
                assert!(last_progress.elapsed() < PATIENCE, "none of them is read any more");
                sleep(Duration::from_millis(1)).await;
            }
        }
    };
    let served = async |topic| {
        let work = tokio::time::timeout(PATIENCE, work_as_usual(&server, topic));
        work.await.unwrap_or_else(|_| panic!("the client is not served {topic} the flood"));
    };
    tokio::join!(flood, served("during"));
    served("after").await;

    let page = get(http, "/metrics").await.1;
    assert!(value(&page, "klamm_connections") >= Some((IDLE + STALLED) as f64), "{page}");
    assert!(
        value(&page, r#"klamm_connections_dismissed_total{reason="unread_replies"}"#) > Some(0.0)
    );
    for peer in idle.iter_mut().step_by(100) {
        peer.ping().await.unwrap();
    }
    let resident = peak_resident_bytes(&server);
    println!("the peak resident size was {} MiB", resident >> 20);
    match cgroup.as_ref().map(Cgroup::peak_bytes) {
        Some(peak) => println!("its cgroup's peak was {:?} MiB", peak.map(|bytes| bytes >> 20)),
        None => println!("no cgroup can be made here, so only that is held to the cap"),
    }
    assert!(resident < CAP_BYTES);
    assert_eq!(server.end(Signal::TERM).code(), Some(0));
}

#[tokio::test]
async fn a_deaf_peer_does_not_keep_the_memory_of_its_last_request() {
    let data = tempdir().unwrap();
    let server = Server::start(data.path(), &["request.timeout.ms=3600000", PATIENT]);
    let mut frame = BytesMut::new();
    RequestHeader { key: ApiKey::Metadata, version: 4, correlation_id: 0, client_id: None }
        .encode_request(&echo(), &mut frame);
    // What follows a request in its frame is ignored.
    frame.resize(LARGEST_FRAME_BYTES, 0);
    frame[..4].copy_from_slice(&(LARGEST_FRAME_BYTES as u32 - 4).to_be_bytes());
    // As many as have room for their replies.
    let mut deaf = Vec::new();
    for _ in 0..6 {
        let mut peer = TcpStream::connect(server.address).await.unwrap();
        peer.write_all(&frame).await.unwrap();
        peer.read_u32().await.unwrap();
        deaf.push(peer);
    }
    assert!(peak_resident_bytes(&server) < CAP_BYTES);
}
