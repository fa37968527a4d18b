use std::net::TcpStream;

use klamm_console::Options;
use klamm_testing::TestCluster;
use serde_json::json;

use crate::bench::{Bench, changes};

const JSON: &str = "Content-Type: application/json";

#[test]
fn it_answers_only_to_addresses_and_the_names_that_it_was_given() {
    let options = Options { hosts: vec!["kafka.example.com".into()], ..Options::default() };
    let bench = Bench::with(TestCluster::builder(), options);
    let get = |host: &str| bench.send(&format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\n"));
    for host in ["localhost:1", "127.0.0.1:8080", "[::1]:8080", "[::1]", "Kafka.Example.com"] {
        assert_eq!(get(host).status, 200, "{host}");
    }
    for host in ["other.example", "localhost.example:80", "127.0.0.1.example", "localhost:x", ""] {
        get(host).fails(403, "--allow-host");
        bench.post("overview", &[&format!("Host: {host}"), JSON], &json!({})).fails(403, "name");
    }
}

#[test]
fn another_sites_page_can_neither_read_nor_change_anything() {
    let bench = Bench::start();
    bench.prepare_changes();
    let host = "Host: localhost:8080";
    for (call, body) in changes().into_iter().chain([("overview", json!({}))]) {
        for foreign in [
            "Origin: http://other.example",
            "Origin: http://localhost:8081",
            "Origin: null",
            "Sec-Fetch-Site: same-site",
        ] {
            bench.post(call, &[host, JSON, foreign], &body).fails(403, "own pages");
        }
        bench.post(call, &[host, "Content-Type: text/plain"], &body).fails(415, "application/json");
        for method in ["GET", "OPTIONS"] {
            let reply = bench.send(&format!("{method} /api/{call} HTTP/1.1\r\n{host}\r\n\r\n"));
            assert!(!reply.head.contains("access-control"));
            reply.fails(405, "POST");
        }
    }
    bench.assert_unchanged();
    for own in ["Origin: http://localhost:8080", "Origin: https://localhost:8080"] {
        bench.post("overview", &[host, JSON, own, "Sec-Fetch-Site: same-origin"], &json!({})).ok();
    }
}

#[test]
fn a_read_only_console_shows_everything_and_changes_nothing() {
    let options = Options { is_read_only: true, ..Options::default() };
    let bench = Bench::with(TestCluster::builder(), options);
    bench.prepare_changes();
    for (call, body) in changes() {
        bench.call(call, body).fails(403, "read-only");
    }
    bench.assert_unchanged();
    assert_eq!(bench.values("orders"), ["first"]);
    // Looking for a topic must not create it.
    bench.call("records", json!({ "topic": "new", "start": "newest" })).fails(404, "new");
    bench.assert_unchanged();
}

#[test]
fn bad_requests_are_named_and_idle_connections_keep_nobody_out() {
    let bench = Bench::start();
    let idle = Vec::from_iter((0..140).map(|_| TcpStream::connect(bench.address).unwrap()));
    let get = |path: &str| bench.send(&format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"));
    assert!(get("/").head.contains("content-security-policy: default-src 'none'"));
    assert!(get("/assets/app.js").head.contains("text/javascript"));
    get("/assets/../Cargo.toml").fails(404, "the console is at /");
    let large = "POST /api/send HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2097153\r\n\r\n";
    bench.send(large).fails(413, "2 MiB");
    bench.call("topic", json!({ "topik": "a" })).fails(400, "topik");
    let start = json!({ "offset": "9223372036854775808" });
    bench.call("records", json!({ "topic": "a", "start": start })).fails(400, "64 bits");
    bench.call("frob", json!({})).fails(404, "no such call");
    drop(idle);
}

#[test]
fn it_leaves_the_cluster_alone_until_a_page_asks() {
    let bench = Bench::start();
    let watched = bench.cluster.on_any().client_id("klamm-console").watch();
    bench.call("session", json!({})).ok();
    assert_eq!(watched.count(), 0);
    bench.call("overview", json!({})).ok();
    assert_ne!(watched.count(), 0);
}
