use std::path::PathBuf;

use klamm_protocol::NodeId;

use super::{NONE, broker, parse, settings};
use crate::settings::{
    ControllerAddress, DescribeOptions, Listener, SettingsError, describe_broker,
};

#[track_caller]
fn refused(text: &str, cause: &str) {
    let message = parse(text).unwrap_err().to_string();
    assert!(message.contains(cause), "{text}: {message}");
}

fn warnings(text: &str) -> Vec<String> {
    parse(text).unwrap().1.iter().map(ToString::to_string).collect()
}

fn listener(name: &str, bound: (Option<&str>, u16), advertised: (Option<&str>, u16)) -> Listener {
    Listener {
        name: name.into(),
        protocol: "PLAINTEXT",
        host: bound.0.map(Into::into),
        port: bound.1,
        advertised_host: advertised.0.map(Into::into),
        advertised_port: advertised.1,
    }
}

#[test]
fn without_settings_it_is_node_one_on_loopback() {
    let broker = broker("");
    let loopback = (Some("127.0.0.1"), 9092);
    assert_eq!(broker.node_id.0, 1);
    assert_eq!(broker.client_listeners, [listener("PLAINTEXT", loopback, loopback)]);
    assert_eq!(broker.log_dirs, [PathBuf::from("./klamm-data")]);
    assert_eq!(broker.metadata_log_dir, broker.log_dirs[0]);
    assert_eq!(broker.offsets_topic_replication_factor, 3);
    assert!(broker.is_alone() && broker.is_broker && broker.controller_listener.is_none());
}

#[test]
fn the_settings_that_kafka_ships_with_start_it() {
    let stock = "
        process.roles=broker,controller node.id=1 controller.quorum.bootstrap.servers=localhost:9093
        listeners=PLAINTEXT://:9092,CONTROLLER://:9093 inter.broker.listener.name=PLAINTEXT
        advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
        controller.listener.names=CONTROLLER
        listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
        log.dirs=/tmp/kraft-combined-logs log.retention.hours=168 share.coordinator.state.topic.min.isr=1";
    let expected = listener("PLAINTEXT", (None, 9092), (Some("localhost"), 9092));
    assert_eq!(broker(stock).client_listeners, [expected]);
    assert!(broker(stock).is_alone());
    assert_eq!(
        warnings(stock),
        ["the setting \"share.coordinator.state.topic.min.isr\" is not supported, and is ignored"]
    );
}

#[test]
fn the_later_pair_wins_even_over_a_bad_one() {
    assert_eq!(broker("num.partitions=many num.partitions=3").num_partitions, 3);
}

#[test]
fn an_unsupported_setting_is_reported_unless_it_has_its_default() {
    assert_eq!(
        warnings("background.threads=10 log.preallocate=FALSE ssl.client.auth=none"),
        [""; 0]
    );
    for name in
        ["background.threads", "log.segment.delete.delay.ms", "listener.name.a.max.connections"]
    {
        let expected = format!("the setting \"{name}\" is not supported, and is ignored");
        assert_eq!(warnings(&format!("{name}=3")), [expected]);
    }
}

#[test]
fn large_buffers_are_reported_as_unsupported_off_linux() {
    assert_eq!(warnings("socket.max.large.buffers=1").is_empty(), cfg!(target_os = "linux"));
}

#[test]
fn an_unknown_name_gets_a_suggestion_and_its_value_is_not_repeated() {
    assert_eq!(
        warnings("num.partitons=3 retention.ms=5 token\x1b=hunter2"),
        [
            "\"num.partitons\" is not a broker setting, and is ignored: did you mean num.partitions?",
            "\"retention.ms\" is not a broker setting, and is ignored: did you mean log.retention.ms?",
            "\"token\\u{1b}\" is not a broker setting, and is ignored",
        ]
    );
}

#[test]
fn a_security_setting_that_cannot_be_honoured_stops_the_start_without_showing_its_value() {
    for name in [
        "ssl.keystore.filename",
        "ssl.clint.auth",
        "listener.name.ssl.ssl.clint.auth",
        "listener.name.ssl.sasl.kerberos.service.name",
        "delegation.token.secret.key",
    ] {
        let error = parse(&format!("{name}=hunter2")).unwrap_err();
        assert_eq!(error, SettingsError::Security(name.into()));
    }
    refused("sasl.kerberos.service.name=kafka", "Kerberos is not supported");
    refused("ssl.keystore.key=-----BEGIN +MIIE= -----END=KEY", "needs a backslash");
    refused("ssl.clint.auth=required", "did you mean ssl.client.auth?");
    refused("listener.name.outsde.ssl.client.auth=required", "\"outsde\", which is no listener");
    refused("listener.name.ssl.gssapi.sasl.jaas.config=a", "\"ssl.gssapi\", which is no listener");
}

#[test]
fn secrets_are_kept_and_never_shown() {
    let given = "ssl.key.password=hunter2 listener.name.SSL.plain.sasl.jaas.config=hunter2";
    let (settings, _) = parse(given).unwrap();
    let resolved = settings.resolve(NONE, NONE);
    let kept =
        [("listener.name.ssl.plain.sasl.jaas.config", "hunter2"), ("ssl.key.password", "hunter2")];
    assert_eq!(Vec::from_iter(resolved.security.iter()), kept);
    let options = DescribeOptions { include_synonyms: true, ..Default::default() };
    let described = describe_broker(&settings, NONE, NONE, options);
    let entry = described.iter().find(|entry| entry.name == "ssl.key.password").unwrap();
    assert!(entry.is_sensitive && entry.value.is_none() && entry.synonyms[0].value.is_none());
    assert!(!format!("{settings:?} {resolved:?} {described:?}").contains("hunter2"));
}

#[test]
fn no_secret_is_shown_under_any_prefix() {
    let words = ["password", "secret", "passphrase", "jaas", ".key", "endpoint.url"];
    let is_secret = |name: &str| {
        words.iter().any(|it| name.ends_with(it) || name.ends_with(&format!("{it}.config")))
    };
    let keys = crate::settings::table::broker_keys().filter(|key| is_secret(key.name));
    let names = Vec::from_iter(keys.map(|key| key.name));
    assert!(names.len() >= 10, "{names:?}");
    let prefixes = ["", "listener.name.ssl.", "listener.name.SSL.plain.", "listener.name.x.", "x"];
    for (name, prefix) in names.iter().flat_map(|name| prefixes.map(|prefix| (name, prefix))) {
        let shown = match parse(&format!("{prefix}{name}=https://a/?hunter2")) {
            Ok((settings, warnings)) => {
                let options = DescribeOptions { include_synonyms: true, ..Default::default() };
                let described = describe_broker(&settings, NONE, NONE, options);
                let resolved = settings.resolve(NONE, NONE);
                format!("{settings:?} {resolved:?} {described:?} {warnings:?}")
            }
            Err(error) => format!("{error} {error:?}"),
        };
        assert!(!shown.contains("hunter2"), "{prefix}{name}");
    }
}

#[test]
fn each_listener_has_its_protocol_and_nodes_know_where_to_meet() {
    let found = broker(
        "listeners=ssl://:1,PLAINTEXT://:2,a://:3 listener.security.protocol.map=A:sasl_ssl",
    );
    let protocols = Vec::from_iter(found.client_listeners.iter().map(|it| it.protocol));
    assert_eq!(protocols, ["SSL", "PLAINTEXT", "SASL_SSL"]);
    assert_eq!(found.inter_broker_listener_name, "PLAINTEXT");
    let found = broker(
        "listeners=PLAINTEXT://:1,SSL://:2 security.inter.broker.protocol=SSL process.roles=broker
         controller.quorum.voters=9@a:1 listener.security.protocol.map=CONTROLLER:SASL_SSL",
    );
    assert_eq!(
        (&*found.inter_broker_listener_name, found.controller_protocol),
        ("SSL", "SASL_SSL")
    );
    refused("listeners=SSL://:1,CONTROLLER://:2", "CONTROLLER has no protocol");
    refused("security.inter.broker.protocol=SSL", "not one of the listeners");
    refused(
        "security.inter.broker.protocol=SSL inter.broker.listener.name=PLAINTEXT",
        "is not PLAINTEXT",
    );
    refused(
        "listeners=A://:1 listener.security.protocol.map=A:SSL,A:PLAINTEXT",
        "another protocol",
    );
}

#[test]
fn a_listener_advertises_its_own_host_unless_that_is_a_wildcard() {
    let found = broker(
        "listeners=a://0.0.0.0:1,b://[::]:2,c://[fe80::1%en0]:3,d://localhost:0
         listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT,C:PLAINTEXT,D:PLAINTEXT",
    );
    let expected = [
        listener("A", (Some("0.0.0.0"), 1), (None, 1)),
        listener("B", (Some("::"), 2), (None, 2)),
        listener("C", (Some("fe80::1%en0"), 3), (Some("fe80::1%en0"), 3)),
        listener("D", (Some("localhost"), 0), (Some("localhost"), 0)),
    ];
    assert_eq!(found.client_listeners, expected);
}

#[test]
fn listeners_that_cannot_work_are_refused() {
    refused("listeners=localhost:9092", "is not NAME://host:port");
    refused("listeners=PLAINTEXT://:70000", "is not NAME://host:port");
    refused("listeners=PLAINTEXT://:1,plaintext://:2", "names PLAINTEXT twice");
    refused("listeners=INSIDE://:1", "add INSIDE:PLAINTEXT");
    refused("listeners=CONTROLLER://:1", "needs one for clients");
    refused("listeners=", "needs one for clients");
    refused("advertised.listeners=PLAINTEXT://0.0.0.0:1", "wildcard");
    refused("advertised.listeners=OUTSIDE://a:1", "OUTSIDE, which is not in listeners");
    refused("inter.broker.listener.name=INSIDE", "not one of the listeners");
}

#[test]
fn a_node_is_alone_only_if_no_other_controller_can_be_meant() {
    let is_alone = |host: &str, rest: &str| {
        broker(&format!("listeners=PLAINTEXT://me:1,CONTROLLER://{host}:2 {rest}")).is_alone()
    };
    assert!(is_alone("", ""));
    assert!(is_alone("", "controller.quorum.voters=1@a:9"));
    assert!(!is_alone("", "controller.quorum.voters=2@me:2"));
    assert!(!is_alone("", "controller.quorum.voters=1@a:2,2@b:2"));
    for (host, servers, expected) in [
        ("", "localhost:2", true),
        ("", "ME:2", true),
        ("localhost", "127.0.0.1:2", true),
        ("", "other:2", false),
        ("", "me:3", false),
        ("127.0.0.2", "127.0.0.1:2", false),
        ("", "me:2,other:2", false),
    ] {
        let rest = format!("controller.quorum.bootstrap.servers={servers}");
        assert_eq!(is_alone(host, &rest), expected, "{host} {servers}");
    }
}

#[test]
fn a_node_may_have_one_role() {
    let only = broker("process.roles=controller listeners=CONTROLLER://:2");
    assert!(only.client_listeners.is_empty() && !only.is_broker && only.is_alone());
    assert_eq!(only.controller_listener.unwrap().port, 2);

    let only = broker(
        "process.roles=broker controller.quorum.voters=2@[::1]:9 \
         controller.quorum.bootstrap.servers=b:1",
    );
    assert!(!only.is_controller && !only.is_alone());
    let expected = ControllerAddress { id: Some(NodeId(2)), host: "::1".into(), port: 9 };
    assert_eq!(only.controllers, [expected]);
}

#[test]
fn a_cluster_that_cannot_work_is_refused() {
    refused("process.roles=", "broker, controller or both");
    refused("process.roles=broker", "where the controllers are");
    refused("process.roles=broker controller.quorum.voters=1@a:1", "may not list this node.id");
    refused("process.roles=broker listeners=PLAINTEXT://:1,CONTROLLER://:2", "may have none");
    refused("process.roles=controller", "may have only those");
    refused("controller.quorum.voters=1@a:1,2@b:1", "needs one of controller.listener.names");
    refused("controller.quorum.voters=1@a:1,1@b:1", "node 1 twice");
    refused("controller.quorum.voters=a:9093", "is not id@host:port");
    refused("controller.quorum.bootstrap.servers=:1", "is not host:port");
    refused("replica.selector.class=com.example.Mine", "RackAwareReplicaSelector");
    refused("broker.heartbeat.interval.ms=3000", "broker.session.timeout.ms");
    refused("replica.lag.time.max.ms=100", "replica.fetch.wait.max.ms");
}

#[test]
fn a_bad_value_is_refused_with_what_is_allowed() {
    refused(
        "num.partitions=0",
        "num.partitions must be a whole number from 1 to 2147483647, not \"0\"",
    );
    refused("delete.topic.enable=yes", "true or false");
    refused("log.retention.hours=0", "-1 for no limit");
    refused("log.dirs=", "one or more directories");
    refused("log.dirs=\"/data\"", "without quotes");
    refused("metadata.log.dir='/data'", "without quotes");
    refused("queued.max.request.bytes=5", "socket.request.max.bytes");
    refused("group.max.session.timeout.ms=5", "group.min.session.timeout.ms");
    refused("max.connections.per.ip=0", "shuts everyone out");
}

#[test]
fn broker_id_is_another_name_for_node_id() {
    assert_eq!(broker("broker.id=0 controller.quorum.voters=0@a:1").node_id.0, 0);
    assert_eq!(broker("broker.id=-1 node.id=4").node_id.0, 4);
    refused("broker.id=3 node.id=4", "one setting");
}

#[test]
fn a_cluster_id_is_read_as_java_reads_it() {
    let id = |text: &str| settings(text).cluster_id().map(|id| id.to_string());
    assert_eq!(id("cluster.id=MkU3OEVBNTcwNTJENDM2Qk").unwrap(), "MkU3OEVBNTcwNTJENDM2Qg");
    assert_eq!(id("cluster.id="), None);
    refused("cluster.id=my-cluster", "22 characters");
    refused("cluster.id=é", "22 characters");
}
