use std::time::Duration;

use super::keys::GROUPS;
use super::{SpringConfig, forms};

fn with(text: &str, variables: &[(&str, &str)]) -> Result<SpringConfig, String> {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
    SpringConfig::parse(text, variables).map_err(|error| error.to_string())
}

fn read(text: &str) -> SpringConfig {
    with(text, &[]).unwrap()
}

fn consumer(config: &SpringConfig, name: &str) -> String {
    config.consumer_properties().get(name).unwrap_or("unset").to_owned()
}

#[test]
fn a_key_may_be_spelt_in_any_of_springs_ways() {
    for key in [
        "spring.kafka.consumer.group-id",
        "spring.kafka.consumer.groupId",
        "spring.kafka.consumer.group_id",
        "Spring.Kafka.Consumer.GROUPID",
        "SPRING_KAFKA_CONSUMER_GROUP_ID",
        "spring.kafka.consumer.properties.group.id",
        "spring.kafka.consumer.properties[group.id]",
        "spring.kafka.properties.[group.id]",
        "SPRING_KAFKA_PROPERTIES_GROUP_ID",
    ] {
        let config = read(&format!("\u{feff} {key} = billing \r\n"));
        assert_eq!(
            (&*consumer(&config, "group.id"), config.ignored().count()),
            ("billing", 0),
            "{key}"
        );
    }
}

#[test]
fn the_narrower_and_the_later_win_as_in_spring() {
    let text = "spring.kafka.client-id=all\nspring.kafka.properties.fetch.min.bytes=1\n\
        spring.kafka.consumer.fetch-min-size=2KB\nspring.kafka.consumer.max-poll-records=1\n\
        spring.kafka.consumer.properties.max.poll.records=2\nspring.kafka.producer.client-id=old\n\
        spring.kafka.producer.client-id=writer\nspring.kafka.consumer.group-id=file";
    let config = with(text, &[("SPRING_KAFKA_CONSUMER_GROUPID", "variable")]).unwrap();
    let names = ["client.id", "fetch.min.bytes", "max.poll.records", "group.id"];
    assert_eq!(names.map(|name| consumer(&config, name)), ["all", "2048", "2", "variable"]);
    assert_eq!(config.producer_properties().get("client.id"), Some("writer"));
    assert_eq!(config.producer_properties().get("group.id"), None);
}

#[test]
fn the_brokers_may_be_a_list_or_be_named_for_one_side() {
    let servers = |text, variables| {
        with(text, variables)
            .unwrap()
            .producer_properties()
            .get("bootstrap.servers")
            .unwrap()
            .to_owned()
    };
    let list = "spring.kafka.bootstrap-servers[10]=b:1\nspring.kafka.bootstrap-servers[2]=a:1";
    assert_eq!(servers(list, &[]), "a:1,b:1");
    assert_eq!(servers(list, &[("SPRING_KAFKA_BOOTSTRAP_SERVERS", "c:1")]), "c:1");
    assert_eq!(servers("spring.kafka.consumer.bootstrap-servers=a:1", &[]), "a:1");
    assert_eq!(servers("server.port=8080", &[]), "localhost:9092");
}

#[test]
fn durations_and_sizes_have_springs_forms() {
    for (text, millis) in [
        ("1000", 1000),
        ("+250ms", 250),
        ("10S", 10_000),
        ("5m", 300_000),
        ("2000us", 2),
        ("1h 30m", 5_400_000),
        ("1d", 86_400_000),
        ("PT0.5S", 500),
        ("P1DT1M", 86_460_000),
    ] {
        assert_eq!(forms::duration(text), Ok(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "-1", "1.5", "1,000", "1.5m", "10 seconds", "P1M", "PT", "1s5", "9999999999d"]
    {
        assert!(forms::duration(text).is_err(), "{text}");
    }
    assert_eq!(
        ["16384", "1B", "16KB", "32 mb"].map(|s| forms::size(s).unwrap()),
        [16384, 1, 16 << 10, 32 << 20]
    );
    for text in ["KB", "-1", "1.5MB", "16K", "99999999TB"] {
        assert!(forms::size(text).is_err(), "{text}");
    }
}

#[test]
fn placeholders_come_from_the_environment_the_file_or_their_default() {
    let variables = [("HOST", "h"), ("APP_TEAM_NAME", "t"), ("EMPTY", "")];
    for (value, expected) in [
        ("${HOST}:${PORT:9092}", "h:9092"),
        ("${MISSING:localhost:9092}", "localhost:9092"),
        ("${MISSING:${ALSO:${HOST}}}", "h"),
        ("${app.team-name}/${app.ownName}", "t/h-app"),
        ("a${EMPTY:x}${MISSING:}b", "ab"),
        ("${kafka.group}", "fallback"),
        (r"\\${HOST}", "${HOST}"),
    ] {
        let text = format!(
            "spring.kafka.consumer.group-id={value}\napp.own-name=${{HOST}}-app\n\
             kafka.group=${{KAFKA_GROUP:fallback}}\nnot.ours=${{UNSET}}"
        );
        let config = with(&text, &variables).unwrap();
        assert_eq!(consumer(&config, "group.id"), expected);
        assert_eq!(config.get("app.own-name").unwrap().unwrap(), "h-app");
        assert!(config.get("app.other").unwrap().is_none() && config.get("not.ours").is_err());
    }
    let random = || consumer(&read("spring.kafka.consumer.group-id=${random.uuid}"), "group.id");
    assert!(random().len() == 36 && random() != random());
}

#[test]
fn placeholders_cannot_run_away() {
    let mut text = "spring.kafka.client-id=${a0}\na30=\n".to_owned();
    text.extend((0..30).map(|n| format!("a{n}=${{a{0}}}${{a{0}}}\n", n + 1)));
    assert!(with(&text, &[]).unwrap_err().contains("take over 1048576 bytes"));
}

#[test]
fn mistakes_name_the_key_and_the_cause() {
    for (line, cause) in [
        ("consumer.group-di=a", "did you mean spring.kafka.consumer.group-id?"),
        ("consumr.group-id=a", "did you mean spring.kafka.consumer.group-id?"),
        ("bootstrap-server=a", "did you mean spring.kafka.bootstrap-servers?"),
        ("consumer.fetch-max-wait=soon", "fetch-max-wait=soon is not valid: it must be a duration"),
        ("consumer.enable-auto-commit=maybe", "it must be true or false"),
        ("consumer.isolation-level=strict", "one of read_committed, read_uncommitted"),
        (
            "consumer.value-deserializer=com.acme.Own",
            "com.acme.Own is not valid: it is not a built-in",
        ),
        ("properties.spring.deserializer.value.delegate.class=com.acme.Own", "not a built-in"),
        (
            "producer.key-serializer=org.apache.kafka.common.serialization.StringDeserializer",
            "not a built-in serializer",
        ),
        ("listener.ack-mode=never", "one of record, batch, time"),
        ("listener.concurrency=0", "a whole number from 1"),
        ("retry.topic.backoff.multiplier=0.5", "a number such as"),
        ("client-id=${UNSET}", "client-id cannot be filled in: ${UNSET} is in neither"),
        ("client-id=${open", "without a }"),
        ("client-id=${a}\na=${b}\nb=${a}", "circle"),
        ("client-id=a\nspring.kafka.clientId=b", "contradicts"),
        ("bootstrap-servers=a:1\nspring.kafka.producer.bootstrap-servers=b:1", "one cluster"),
        ("client-id=a\nspring.config.activate.on-profile=prod", "profiles are not supported"),
    ] {
        let error = with(&format!("spring.kafka.{line}"), &[]).unwrap_err();
        assert!(error.contains(cause), "{line}: {error}");
    }
    let error = with("bootstrap.servers=a:1", &[]).unwrap_err();
    assert!(error.contains("write spring.kafka.bootstrap-servers"), "{error}");
    for (path, cause) in [("application.yml", "YAML"), ("missing.properties", "missing.properties")]
    {
        assert!(SpringConfig::from_file(path).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn what_has_no_effect_is_reported_and_other_keys_are_left_alone() {
    let ignored = [
        "spring.kafka.consumer.properties.spring.json.trusted.packages",
        "spring.kafka.listener.topic",
        "spring.kafka.producer.linger.ms",
        "spring.kafka.ssl.protocol",
        "spring.kafka.streams.application-id",
    ];
    let mut text: String = ignored.iter().map(|key| format!("{key}=${{UNSET}}\n")).collect();
    text += "spring.kafkaesque=1\nspring.datasource.url=${DB}\nspring.kafka.properties.own=secret\n\
        #---\nspring.config.activate.on-profile=prod\nserver.port=80";
    let config = read(&text);
    assert_eq!(config.ignored().map(|(key, _)| key).collect::<Vec<_>>(), ignored);
    assert_eq!(config.get("server.port").unwrap(), None);
    assert!(!format!("{config:?}").contains("secret"));
}

#[test]
fn a_template_must_write_the_bytes_of_the_class_that_is_named() {
    let config = read(
        "spring.kafka.producer.key-serializer=org.apache.kafka.common.serialization.LongSerializer\n\
         spring.kafka.producer.value-serializer=\
         org.springframework.kafka.support.serializer.JsonSerializer",
    );
    let client = config.client().build().unwrap();
    assert!(config.template::<i64, String>(&client).is_ok());
    assert!(config.template::<Vec<u8>, ()>(&client).is_ok());
    let error = config.template::<i32, String>(&client).unwrap_err().to_string();
    assert!(
        error.contains("key-serializer")
            && error.ends_with("is i32, and that class's bytes need i64")
    );
    assert!(config.template::<i64, f64>(&client).is_err());
}

#[test]
fn the_guide_names_every_key() {
    let guide = include_str!("../../../../docs/spring.md");
    for (group, _, keys) in GROUPS {
        for (name, _) in keys {
            assert!(guide.contains(&format!("`{name}`")), "{group}.{name}");
        }
    }
}

#[test]
fn security_settings_reach_the_one_client_from_any_scope() {
    let config = read(
        "spring.kafka.consumer.security.protocol=SASL_SSL
        spring.kafka.ssl.trust-store-location=file:/etc/ca.p12
        spring.kafka.ssl.trustStorePassword=hunter2
        spring.kafka.producer.properties.sasl.mechanism=PLAIN",
    );
    let names = [
        "security.protocol",
        "ssl.truststore.location",
        "ssl.truststore.password",
        "sasl.mechanism",
    ];
    for properties in [config.producer_properties(), config.consumer_properties()] {
        let values = names.map(|name| properties.get(name).unwrap());
        assert_eq!(values, ["SASL_SSL", "/etc/ca.p12", "hunter2", "PLAIN"]);
    }
    assert!(!format!("{config:?}").contains("hunter2"));
    for (line, words) in [
        ("ssl.key-store-location=classpath:a.p12", "no class path"),
        ("ssl.bundle=a", "not supported"),
        ("jaas.enabled=true", "sasl.jaas.config"),
    ] {
        let error = with(&format!("spring.kafka.{line}"), &[]).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}
