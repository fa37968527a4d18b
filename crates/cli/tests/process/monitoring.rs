//! `klamm serve --http`.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use klamm::admin::{NewTopic, QuotaChanges, QuotaEntity, QuotaEntityType};
use klamm::producer::Record;
use klamm_protocol::ErrorCode;
use klamm_tests::records::batch;
use klamm_tests::{Member, Transactor, Trouble, until};
use rustix::process::Signal;
use tempfile::tempdir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::server::{KLAMM, Server, serve};

/// So that a busy machine does not get a lone broker fenced.
pub(crate) const PATIENT: &str = "broker.session.timeout.ms=600000";
const GROUP: &str = "a \"b\" \\ \n} é";
const GROUP_LABEL: &str = r#"group="a \"b\" \\ \n} é""#;

/// Gives the status and the body, or 0 if the connection ends without them.
async fn exchange(address: SocketAddr, request: &str) -> (u16, String) {
    let (mut socket, mut reply) = (TcpStream::connect(address).await.unwrap(), String::new());
    let _ = socket.write_all(request.as_bytes()).await;
    let _ = socket.read_to_string(&mut reply).await;
    let Some((head, body)) = reply.split_once("\r\n\r\n") else { return (0, reply) };
    (head[9..12].parse().unwrap(), body.to_owned())
}

pub(crate) async fn get(address: SocketAddr, path: &str) -> (u16, String) {
    exchange(address, &format!("GET {path} HTTP/1.1\r\nHost: klamm\r\n\r\n")).await
}

pub(crate) fn value(page: &str, series: &str) -> Option<f64> {
    page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

/// Waits until the nodes that have a series add up to `expected`. None if no node may have it.
async fn until_sum(nodes: &[SocketAddr], series: &str, expected: Option<f64>) {
    until(&format!("{series} is {expected:?}"), async || {
        let mut sum = None;
        for &node in nodes {
            let found = value(&get(node, "/metrics").await.1, series);
            sum = sum.into_iter().chain(found).reduce(|one, other| one + other);
        }
        sum == expected
    })
    .await;
}

fn monitored(data: &Path, settings: &[&str], nodes: &str) -> Server {
    let mut command = serve(Command::new(KLAMM), data, settings);
    command.args(["--http", "127.0.0.1:0", "--nodes", nodes]);
    Server::spawn(command).unwrap()
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    words.filter(|word| word.starts_with("klamm_")).collect()
}

#[tokio::test]
async fn the_page_counts_what_happened_and_has_what_the_alerts_and_the_manual_name() {
    let data = tempdir().unwrap();
    let mut server = monitored(data.path(), &["offsets.topic.num.partitions=1", PATIENT], "1");
    let (http, mut client) = (server.http(), server.connect().await);
    client.create("t", 2, &[]).await.unwrap();
    until("it is led", async || client.end_offset("t", 1).await.is_ok()).await;
    until("it is led", async || client.end_offset("t", 0).await.is_ok()).await;
    let records = batch(&["a", "b", "c"]);
    for partition in [0, 0, 1] {
        client.produce("t", partition, records.clone()).await.unwrap();
    }
    client.values("t", 1).await.unwrap();
    client.find_coordinator(GROUP).await.ok();
    for (partition, offset) in [(0, 1), (1, 99)] {
        let member = Member::outside(GROUP);
        until("it commits", async || client.commit(&member, "t", partition, offset).await.is_ok())
            .await;
    }
    let admin = klamm::Client::connect(server.address.to_string()).await.unwrap().admin();
    let quota = QuotaChanges::new(QuotaEntity::new().default_of(QuotaEntityType::User));
    admin.alter_client_quotas([quota.set("producer_byte_rate", 1.0)]).await.all().unwrap();
    client.produce("t", 0, records.clone()).await.unwrap();
    // Wrong ports, both ways.
    assert_eq!(get(server.address, "/metrics").await.0, 0);
    assert_eq!(exchange(http, "\0\0\0\x0a\0\x12\0\0\0\0\0\x01\0\0").await.0, 400);
    until_sum(&[http], r#"klamm_connections_dismissed_total{reason="bad_request"}"#, Some(1.0))
        .await;

    let (mut page, size) = (String::new(), records.len() as f64);
    until("the disk and the coordinator answer in time", async || {
        page = get(http, "/metrics").await.1;
        page.contains(GROUP_LABEL) && page.contains("klamm_disk_free_bytes{")
    })
    .await;
    for (series, expected) in [
        (r#"klamm_topic_produced_records_total{topic="t"}"#, 12.0),
        (r#"klamm_topic_produced_bytes_total{topic="t"}"#, 4.0 * size),
        (r#"klamm_topic_fetched_bytes_total{topic="t"}"#, size),
        (r#"klamm_topic_size_bytes{topic="t"}"#, 4.0 * size),
        (r#"klamm_request_duration_seconds_count{api="Produce"}"#, 4.0),
        (r#"klamm_throttled_requests_total{quota="producer_byte_rate"}"#, 1.0),
        (&format!(r#"klamm_consumer_lag_records{{{GROUP_LABEL},topic="t"}}"#), 8.0),
        ("klamm_led_partitions", 3.0),
        ("klamm_controller_active", 1.0),
        ("klamm_ready", 1.0),
    ] {
        assert_eq!(value(&page, series), Some(expected), "{series} in {page}");
    }
    let disk =
        |name| value(&page, &format!("klamm_disk_{name}_bytes{{directory={:?}}}", data.path()));
    assert!(disk("free") > Some(0.0) && disk("free") < disk("size"), "{page}");

    // For `promtool check metrics`, in `.ci/run`.
    std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("metrics.txt"), &page).unwrap();

    let declared = page.lines().filter(|line| line.starts_with("# TYPE"));
    let served = BTreeSet::from_iter(declared.flat_map(metric_names));
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let [alerts, manual] = ["deploy/alerts.yml", "docs/monitoring.md"]
        .map(|path| std::fs::read_to_string(root.join(path)).unwrap());
    assert!(metric_names(&alerts).len() > 5 && metric_names(&alerts).is_subset(&served));
    assert_eq!(metric_names(&manual), served);
}

#[tokio::test]
async fn a_transactional_batch_counts_only_once_it_is_verified() {
    let data = tempdir().unwrap();
    let mut server =
        monitored(data.path(), &["transaction.state.log.num.partitions=1", PATIENT], "1");
    let (http, mut client) = (server.http(), server.connect().await);
    client.create("t", 1, &[]).await.unwrap();
    until("it is led", async || client.end_offset("t", 0).await.is_ok()).await;
    let find = klamm_protocol::messages::FindCoordinatorRequest {
        key_type: 1,
        coordinator_keys: vec!["id".into()],
        ..Default::default()
    };
    let mut producer = None;
    until("it has a coordinator", async || {
        client.call(&find).await.unwrap();
        producer = Transactor::init(&mut client, "id", 600_000, false).await.ok();
        producer.is_some()
    })
    .await;
    let producer = producer.unwrap();
    let counted = async || {
        value(&get(http, "/metrics").await.1, r#"klamm_topic_produced_records_total{topic="t"}"#)
    };
    let outside = producer.write(&mut client, ("t", 0), ("k", "v")).await;
    assert_eq!(outside, Err(Trouble::Refused(ErrorCode::TRANSACTION_ABORTABLE)));
    assert_eq!(counted().await, Some(0.0));
    producer.add(&mut client, &[("t", 0)]).await.unwrap();
    for count in [1.0, 2.0] {
        producer.write(&mut client, ("t", 0), ("k", "v")).await.unwrap();
        assert_eq!(counted().await, Some(count));
    }
}

#[tokio::test]
async fn lag_counts_partitions_that_the_coordinator_has_no_replica_of() {
    let data = tempdir().unwrap();
    let mut server = monitored(data.path(), &["offsets.topic.num.partitions=1"], "3");
    let nodes = [(); 3].map(|()| server.http());
    let client = klamm::Client::connect(server.address.to_string()).await.unwrap();
    let topic = NewTopic::new("t").partitions(3).replication_factor(1);
    client.admin().create_topics([topic]).await.all().unwrap();
    let producer = client.producer::<String, String>().build().unwrap();
    for partition in [0, 0, 1, 1, 1, 2, 2, 2, 2, 2] {
        producer.send(Record::to("t").partition(partition).value("v")).await.unwrap();
    }
    let offsets = (0..3).map(|partition| (("t", partition), 1));
    client.admin().alter_group_offsets("g", offsets).await.all().unwrap();
    until_sum(&nodes, r#"klamm_consumer_lag_records{group="g",topic="t"}"#, Some(7.0)).await;
    until_sum(&nodes, "klamm_controller_active", Some(1.0)).await;
}

#[tokio::test]
async fn a_lost_broker_shows_on_the_other_and_on_a_node_that_is_only_a_controller() {
    let data = tempdir().unwrap();
    let node = |id: i32, role: &str, settings: &[&str]| {
        let mut command = Command::new(KLAMM);
        command.env_clear().args(["serve", "--http", "127.0.0.1:0", "--data-dir"]);
        command.arg(data.path().join(id.to_string()));
        let own = [format!("node.id={id}"), format!("process.roles={role}")];
        let all = own.iter().map(String::as_str).chain(settings.iter().copied());
        command.args(all.flat_map(|setting| ["--override", setting]));
        let mut server = Server::spawn(command).unwrap();
        (server.http(), server)
    };
    let (at_controller, controller) =
        node(9, "controller", &["listeners=CONTROLLER://127.0.0.1:0"]);
    let voters = format!("controller.quorum.bootstrap.servers={}", controller.address);
    let settings = [&voters, "listeners=PLAINTEXT://127.0.0.1:0", "offsets.topic.num.partitions=1"];
    let (at_one, one) = node(1, "broker", &settings);
    one.connect().await.find_coordinator("g").await.ok();
    let (_, mut two) = node(2, "broker", &settings);
    let admin = klamm::Client::connect(one.address.to_string()).await.unwrap().admin();
    let both = NewTopic::new("both").assignments([[1, 2]]).config("min.insync.replicas", 2);
    let far = NewTopic::new("far").assignments([[2]]);
    admin.create_topics([both, far]).await.all().unwrap();
    admin.alter_group_offsets("g", [(("far", 0), 0)]).await.all().unwrap();
    let lag = r#"klamm_consumer_lag_records{group="g",topic="far"}"#;
    until_sum(&[at_one], lag, Some(0.0)).await;
    until_sum(&[at_one], "klamm_under_replicated_partitions", Some(0.0)).await;

    assert!(two.end(Signal::TERM).success());
    until_sum(&[at_controller], r#"klamm_brokers{state="fenced"}"#, Some(1.0)).await;
    until_sum(&[at_controller], "klamm_offline_partitions", Some(1.0)).await;
    until_sum(&[at_one], r#"klamm_omitted_series{kind="consumer_lag"}"#, Some(1.0)).await;
    until("one is short of replicas", async || {
        let page = get(at_one, "/metrics").await.1;
        let names = ["klamm_under_replicated_partitions", "klamm_under_min_isr_partitions"];
        value(&page, lag).is_none() && names.iter().all(|name| value(&page, name) >= Some(1.0))
    })
    .await;
    assert_eq!(get(at_controller, "/readyz").await, (200, "ok\n".into()));
}

#[tokio::test]
async fn idle_peers_and_bad_requests_do_not_keep_a_health_check_out() {
    let data = tempdir().unwrap();
    let mut server = monitored(data.path(), &[PATIENT], "1");
    let (http, mut idle) = (server.http(), Vec::new());
    for _ in 0..40 {
        idle.push(TcpStream::connect(http).await.unwrap());
    }
    assert_eq!(get(http, "/healthz?from=afar").await, (200, "ok\n".into()));
    for mut oldest in idle.drain(..24) {
        assert_eq!(oldest.read(&mut [0]).await.unwrap(), 0);
    }
    assert_eq!(get(http, "/").await.0, 404);
    assert_eq!(exchange(http, "DELETE /metrics HTTP/1.1\r\n\r\n").await.0, 405);
    assert_eq!(exchange(http, "HEAD /readyz HTTP/1.0\r\n\r\n").await, (200, String::new()));
    // The refusal is lost if the connection is reset first.
    assert!([0, 431].contains(&get(http, &format!("/healthz?{}", "x".repeat(40_000))).await.0));
}
