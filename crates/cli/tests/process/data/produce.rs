use std::io::{Read, Write};
use std::net::TcpListener;

use klamm::admin::NewTopic;
use klamm::testing::Api;
use klamm::{Blocking, ErrorCode};
use rustix::process::Signal;

use super::{Bench, klamm, numbers, run};

#[test]
fn lines_come_back_unchanged() {
    let (bench, lines) = (Bench::start(1), numbers(0..20_000));
    let produced = bench.run("produce --topic t", &lines);
    assert_eq!((produced.code, &*produced.stdout, &*produced.stderr), (Some(0), "", ""));
    assert!(bench.read("t", "") == lines);
}

#[test]
fn a_file_from_windows_works_with_kafka_3s_flags() {
    let bench = Bench::start(1);
    let mut command = klamm("produce --topic t --property parse.key=true --compression-codec");
    command.args(["--property", "key.separator= ", "--producer-property", "acks=1", "--sync"]);
    command.args(["--broker-list", bench.cluster.bootstrap_servers()]);
    run(command, "\u{feff}a one\r\nb two too".as_bytes()).ok();
    assert_eq!(bench.read("t", "--property print.key=true"), "a\tone\nb\ttwo too\n");
}

#[test]
fn json_lines_keep_everything() {
    let bench = Bench::start(2);
    let line = |topic: &str, offset: usize, rest: &str| {
        let time = r#""timestamp":1234,"timestamp_type":"CreateTime""#;
        format!("{{\"topic\":\"{topic}\",\"partition\":1,\"offset\":{offset},{time},{rest}}}\n")
    };
    let records = [
        r#""key":{"base64":"/wA="},"value":"a\r\n\"é\u0000","headers":[]"#,
        r#""key":"","value":null,"headers":[{"key":"h","value":null},{"key":"h","value":""}]"#,
        r#""key":null,"value":"","headers":[{"key":"","value":{"base64":"gA=="}}]"#,
    ];
    let all = |topic: &str| -> String {
        records.iter().enumerate().map(|(offset, rest)| line(topic, offset, rest)).collect()
    };
    bench.run("produce --topic t --json --keep-partition", all("elsewhere") + "\r\n").ok();
    assert_eq!(bench.read("t", "--json"), all("t"));

    bench.create(NewTopic::new("narrow").partitions(1));
    let kept = bench.run("produce --topic narrow --json --keep-partition", all("t"));
    kept.fails_with(&["line 1: \"narrow\" has no partition 1"]);
    bench.run("produce --topic narrow --json", all("t")).ok();
    assert_eq!(bench.read("narrow", "--json").lines().count(), 3);
}

#[test]
fn a_bad_line_is_named_and_those_before_it_are_written() {
    let bench = Bench::start(1);
    let keyless = bench.run("produce --topic t --reader-property parse.key=true", "k\ta\nb\nk\tc");
    keyless.fails_with(&["line 2: it has no key.separator", "Nothing after line 1 was sent"]);
    let long = bench.run("produce --topic t --max-line-bytes 3", "ddd\n\neeee\nf");
    long.fails_with(&["line 3: it has over 3 bytes"]);
    let large = bench.run("produce --topic t", format!("g\n{}\ni", "h".repeat(2 << 20)));
    large.fails_with(&["line 2: ", "max.request.size"]);
    let json = bench.run("produce --topic t --json", "\n{\"value\":\"j\"}\n{\"id\":1}");
    json.fails_with(&["line 3: unknown field `id`"]);
    assert_eq!(bench.read("t", ""), "a\nddd\n\ng\nj\n");
}

#[test]
fn a_line_that_the_broker_refuses_ends_it_though_the_input_stays_open() {
    let bench = Bench::start(1);
    let (mut producer, mut consumer) =
        (bench.spawn("produce --topic t"), bench.spawn("consume --topic t --from-beginning"));
    producer.write("a\n");
    assert_eq!(consumer.line(), "a");
    bench.cluster.on(Api::Produce).fail(ErrorCode::INVALID_RECORD);
    producer.write("b\n");
    producer.wait().fails_with(&["line 2: ", "INVALID_RECORD", "Lines acknowledged: 1."]);
}

#[test]
fn a_signal_lets_what_was_read_be_acknowledged_but_is_a_failure() {
    let bench = Bench::start(1);
    let sent = bench.cluster.on(Api::Produce).watch();
    let mut producer = bench.spawn("produce --topic t");
    producer.write("a\n");
    sent.until_arrived(1).wait();
    producer.signal(Signal::TERM).fails_with(&["line 2: stopped by a signal", "acknowledged: 1."]);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let bench = Bench::start(1);
    for (args, reason) in [
        ("produce --line-reader my.Reader", "\"my.Reader\" cannot be loaded"),
        ("produce --compression-codec zip", "compression.type"),
        ("consume --formatter my.Formatter", "\"my.Formatter\" cannot be loaded"),
        ("consume --value-deserializer io.Avro", "\"io.Avro\" cannot be loaded"),
        ("consume --partition 1", "has no partition 1"),
        ("consume --offset 1", "--partition"),
        ("consume --group a --command-property group.id=b", "group.id is \"b\""),
        ("consume --from-beginning --consumer-property auto.offset.reset=none", "contradicts"),
    ] {
        bench.run(&format!("{args} --topic t"), "a").fails_with(&[reason]);
    }
    bench.run("consume --topic missing --until-end", "").fails_with(&["does not exist"]);
}

#[test]
fn a_broker_that_cannot_be_reached_is_a_failure() {
    // It stays bound, so that no other test can get its port, and answers as no broker would.
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = other.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut socket in other.incoming().flatten() {
            let _ = socket.read(&mut [0; 256]).and_then(|_| socket.write_all(b"HTTP/1.1 400\r\n"));
        }
    });
    let data = tempfile::tempdir().unwrap();
    let mut serve = klamm("serve --override listeners=PLAINTEXT://127.0.0.1:0 --data-dir");
    serve.arg(data.path()).env_clear();
    serve.arg("--override").arg(format!("advertised.listeners=PLAINTEXT://{address}"));
    let misleading = crate::server::Server::spawn(serve).unwrap();
    for tool in ["produce", "consume"] {
        let at =
            |server| run(klamm(&format!("{tool} --topic t --bootstrap-server {server}")), b"a");
        at(address).fails_with(&[&address.to_string()]);
        at(misleading.address).fails_with(&[&address.to_string(), "advertised.listeners"]);
    }
}
