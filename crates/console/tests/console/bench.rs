//! A cluster with a console, and a visitor.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use klamm_client::admin::NewTopic;
use klamm_client::config::Properties;
use klamm_client::producer::Record;
use klamm_client::{Blocking, Client};
use klamm_console::{Cluster, Console, Options};
use klamm_testing::{TestCluster, TestClusterBuilder};
use serde_json::{Value, json};

pub(crate) struct Bench {
    _console: Console,
    pub(crate) cluster: TestCluster,
    pub(crate) client: Client,
    pub(crate) address: SocketAddr,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Bench {
    pub(crate) fn start() -> Bench {
        Bench::with(TestCluster::builder(), Options::default())
    }

    /// The console is given all of the client's settings, with any password among them.
    pub(crate) fn with(cluster: TestClusterBuilder, options: Options) -> Bench {
        let cluster = cluster.start().wait().unwrap();
        let client = cluster.client().wait().unwrap();
        let mut settings = Properties::from(client.properties());
        settings.set("socket.connection.setup.timeout.ms", 60_000);
        settings.set("sasl.mechanism", "PLAIN, OAUTHBEARER");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let _console = Console::start(listener, Cluster::new(&settings).unwrap(), options).unwrap();
        Bench { _console, cluster, client, address }
    }

    pub(crate) fn send(&self, request: &str) -> Reply {
        let (mut socket, mut reply) = (TcpStream::connect(self.address).unwrap(), String::new());
        socket.write_all(request.as_bytes()).unwrap();
        socket.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub(crate) fn post(&self, call: &str, headers: &[&str], body: &Value) -> Reply {
        let (headers, body) = (headers.join("\r\n"), body.to_string());
        let length = body.len();
        self.send(&format!(
            "POST /api/{call} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}"
        ))
    }

    pub(crate) fn call_as(&self, token: &str, call: &str, body: Value) -> Reply {
        let session = format!("Klamm-Session: {token}");
        self.post(call, &["Host: localhost", "Content-Type: application/json", &session], &body)
    }

    pub(crate) fn call(&self, call: &str, body: Value) -> Reply {
        self.call_as("", call, body)
    }

    pub(crate) fn create(&self, topic: &str, partitions: i32) {
        // The timestamps of `fill` are from 1970.
        let new = NewTopic::new(topic).partitions(partitions).config("retention.ms", -1);
        self.client.admin().create_topics([new]).wait().all().unwrap();
        for partition in 0..partitions {
            eventually(|| self.cluster.leader(topic, partition).wait().is_ok());
        }
    }

    /// Record `n` goes to partition `n % partitions` at the time `n`.
    pub(crate) fn fill(&self, topic: &str, partitions: i32, values: impl Iterator<Item = String>) {
        self.create(topic, partitions);
        let producer = self.client.producer::<String, String>().build().unwrap();
        let sent = Vec::from_iter((0..).zip(values).map(|(n, value): (i32, String)| {
            let record = Record::to(topic).value(&value).partition(n % partitions);
            producer.enqueue(record.timestamp(n.into())).wait().unwrap()
        }));
        sent.into_iter().for_each(|delivery| drop(delivery.wait().unwrap()));
    }

    /// The values of a topic's first page.
    pub(crate) fn values(&self, topic: &str) -> Vec<String> {
        values(&self.call("records", json!({ "topic": topic, "start": "oldest" })).ok())
    }
}

impl Reply {
    #[track_caller]
    pub(crate) fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(self, status: u16, saying: &str) {
        assert!(self.status == status && self.body.contains(saying), "{self:?}");
    }
}

pub(crate) fn values(page: &Value) -> Vec<String> {
    let rows = page["rows"].as_array().unwrap().iter();
    rows.map(|row| row["value"]["text"].as_str().unwrap().to_owned()).collect()
}

pub(crate) fn column(page: &Value, name: &str) -> Value {
    page["rows"].as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to hold");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Each call that changes something. They need `orders`, and a dead letter in `orders-dlt`.
pub(crate) fn changes() -> [(&'static str, Value); 4] {
    [
        ("create-topic", json!({ "topic": "new" })),
        ("send", json!({ "topic": "orders", "value": { "text": "sent" } })),
        ("reset", json!({ "group": "billing", "offsets": [["orders", 0, "0"]] })),
        ("replay", json!({ "topic": "orders-dlt", "partition": 0, "offset": "0" })),
    ]
}

impl Bench {
    pub(crate) fn prepare_changes(&self) {
        self.fill("orders", 1, ["first".to_owned()].into_iter());
        self.create("orders-dlt", 1);
        let letter = Record::to("orders-dlt").value("dead").header("own", "kept");
        let letter = letter.header("kafka_dlt-original-topic", "orders");
        let letter = letter.header("kafka_dlt-original-offset", (i64::MAX - 1).to_be_bytes());
        let letter = letter.header("kafka_dlt-exception-message", "no stock");
        let producer = self.client.producer::<String, String>().build().unwrap();
        producer.send(letter).wait().unwrap();
        let offsets = [(("orders", 0), 1)];
        self.client.admin().alter_group_offsets("billing", offsets).wait().all().unwrap();
    }

    pub(crate) fn assert_unchanged(&self) {
        let admin = self.client.admin();
        assert!(admin.describe_topics(["new"]).wait().all().is_err());
        let offsets = admin.list_group_offsets(["billing"]).wait().all().unwrap().remove(0);
        assert_eq!(Vec::from_iter(offsets.values().map(|it| it.offset())), [1]);
        let reader = self.client.consumer_builder().assign([("orders", 0)]).unwrap();
        assert_eq!(reader.watermarks(("orders", 0)).wait().unwrap().high, 1);
    }
}
