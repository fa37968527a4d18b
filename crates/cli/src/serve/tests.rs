use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use klamm_cluster::settings::{BrokerSettings, Configs, Listener, Settings, Warning, table};

use super::Args;
use super::local::Plan;
use super::sources::gather;
use crate::Command;

fn pairs(arguments: &[&str], variables: &[(&str, &str)]) -> anyhow::Result<Vec<(String, String)>> {
    let Command::Serve(args) = Command::try_parse_from([&["klamm", "serve"], arguments].concat())?
    else {
        panic!("another command was parsed")
    };
    gather(&args, variables.iter().map(|(name, value)| (name.into(), value.into())))
}

fn start(arguments: &[&str], variables: &[(&str, &str)]) -> (BrokerSettings, Vec<Warning>) {
    let (settings, warnings) = Settings::parse(pairs(arguments, variables).unwrap()).unwrap();
    (settings.resolve(&Configs::new(), &Configs::new()), warnings)
}

fn refusal(arguments: &[&str]) -> String {
    format!("{:#}", pairs(arguments, &[]).unwrap_err())
}

/// What a compose file for Kafka's image usually sets.
const CONTAINER: &[(&str, &str)] = &[
    ("CLUSTER_ID", "4L6g3nShT-eMCtK--X86sw"),
    ("KAFKA_NODE_ID", "7"),
    ("KAFKA_PROCESS_ROLES", "broker,controller"),
    ("KAFKA_LISTENERS", "CONTROLLER://:29093,HOST://:9092,INTERNAL://:19092"),
    ("KAFKA_ADVERTISED_LISTENERS", "HOST://localhost:9092,INTERNAL://broker:19092"),
    (
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP",
        "CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT,HOST:PLAINTEXT",
    ),
    ("KAFKA_CONTROLLER_QUORUM_VOTERS", "7@broker:29093"),
    ("KAFKA_CONTROLLER_LISTENER_NAMES", "CONTROLLER"),
    ("KAFKA_INTER_BROKER_LISTENER_NAME", "INTERNAL"),
    ("KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR", "1"),
    ("KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS", "0"),
    ("KAFKA_LOG_DIRS", "/var/lib/kafka"),
];

#[test]
fn flags_beat_overrides_which_beat_variables_which_beat_the_file() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "node.id=5\r\nnum.partitions=5\r\ngroup.max.size=5\r\nlog.dirs=file\r\n").unwrap();
    let path = file.path().to_str().unwrap();
    let (broker, _) = start(
        &["--data-dir", "flag", "--override=log.dirs=x", "--override", "group.max.size=7", path],
        &[("KAFKA_NUM_PARTITIONS", "6"), ("KAFKA_GROUP_MAX_SIZE", "6"), ("KAFKA_LOG_DIRS", "env")],
    );
    assert_eq!((broker.node_id.0, broker.num_partitions, broker.group_max_size), (5, 6, 7));
    assert_eq!(broker.log_dirs, [PathBuf::from("flag")]);
}

#[test]
fn the_usual_container_variables_are_understood() {
    let (settings, warnings) = Settings::parse(pairs(&[], CONTAINER).unwrap()).unwrap();
    assert_eq!(warnings, []);
    assert_eq!(settings.cluster_id().unwrap().to_string(), "4L6g3nShT-eMCtK--X86sw");
    let broker = settings.resolve(&Configs::new(), &Configs::new());
    let names: Vec<_> = broker.client_listeners.iter().map(|listener| &listener.name).collect();
    assert_eq!(names, ["HOST", "INTERNAL"]);
    assert_eq!(broker.inter_broker_listener_name, "INTERNAL");
}

#[test]
fn underscores_stand_for_dots_underscores_and_dashes() {
    let found = pairs(&[], &[("KAFKA_A_B__C___D", "x")]).unwrap();
    assert_eq!(found, [("a.b_c-d".into(), "x".into())]);
}

#[test]
fn every_broker_setting_can_be_a_variable() {
    for key in table::broker_keys() {
        let variable = format!("KAFKA_{}", key.name.to_uppercase().replace('.', "_"));
        assert_eq!(pairs(&[], &[(&variable, "x")]).unwrap(), [(key.name.into(), "x".into())]);
    }
}

#[test]
fn variables_for_scripts_and_from_kubernetes_are_not_settings() {
    let variables = [
        "PATH",
        "KAFKA_HEAP_OPTS",
        "KAFKA_OPTS",
        "KAFKA_HOME",
        "KAFKA_JMX_HOSTNAME",
        "KAFKA_TOOLS_LOG4J_LOGLEVEL",
        "KAFKA_PORT",
        "KAFKA_PORT_9092_TCP",
        "KAFKA_SERVICE_HOST",
        "KAFKA_SSL_SERVICE_PORT_CLIENTS",
    ];
    assert_eq!(pairs(&[], &variables.map(|name| (name, "x"))).unwrap(), []);
}

#[test]
fn listen_replaces_every_listener() {
    let (broker, _) = start(&["--listen", "[::1]:0"], CONTAINER);
    let host = Some("::1".to_owned());
    let (name, advertised_host) = ("PLAINTEXT".into(), host.clone());
    let expected = Listener {
        name,
        protocol: "PLAINTEXT",
        host,
        port: 0,
        advertised_host,
        advertised_port: 0,
    };
    assert_eq!(broker.client_listeners, [expected]);
}

#[test]
fn a_bad_argument_is_named() {
    for address in ["9092", "localhost", "a:1,SSL://b:2", "localhost:65536", "http://a:1"] {
        assert!(refusal(&["--listen", address]).starts_with("--listen must be"), "{address}");
    }
    assert!(refusal(&["--data-dir", "a,b"]).contains("without commas"));
    assert!(refusal(&["no-such.properties"]).contains("\"no-such.properties\""));
}

#[test]
fn a_malformed_override_is_not_repeated() {
    let message = refusal(&["--override", "a=b", "--override", "ssl.key.password", "hunter2"]);
    assert_eq!(message, "--override number 2 is not KEY=VALUE");
}

/// The ports of a local cluster.
fn ports(listen: Option<&str>, setting: &str) -> anyhow::Result<Vec<String>> {
    let (listen, overrides) = (listen.map(String::from), vec![setting.to_owned()]);
    let args = Args {
        console: Default::default(),
        file: None,
        overrides,
        data_dir: None,
        listen,
        nodes: 2,
        http: None,
        log_format: super::logging::LogFormat::Text,
    };
    let (plan, _) = Plan::new(&args, gather(&args, [])?)?;
    Ok(plan.ports().map(|(host, port)| format!("{host}:{port}")).collect())
}

#[test]
fn a_local_cluster_has_consecutive_ports_with_the_controllers_last_and_on_loopback() {
    let default = ports(None, "num.partitions=2").unwrap();
    assert_eq!(default, [9092, 9093, 9094, 9095].map(|port| format!("127.0.0.1:{port}")));
    let open = ports(Some(":65532"), "num.partitions=2").unwrap();
    assert_eq!(open, [":65532", ":65533", "127.0.0.1:65534", "127.0.0.1:65535"]);
    let error = ports(Some(":65533"), "num.partitions=2").unwrap_err();
    assert_eq!(error.to_string(), "2 nodes need 4 ports from 65533, and 65535 is the last");
}

#[test]
fn a_local_cluster_refuses_a_setting_that_places_one_node() {
    let error = ports(None, "node.id=7").unwrap_err();
    assert!(error.to_string().starts_with("--nodes sets node.id for each node"), "{error}");
}
