use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Running, klamm, run};
use crate::console::call;

#[test]
fn the_tour_copes_with_a_taken_port_and_leaves_nothing() {
    let (taken, home) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let port = taken.local_addr().unwrap().port();
    let mut command = klamm(&format!("demo --once --port {port}"));
    command.env("TMPDIR", home.path()).current_dir(home.path());
    let said = run(command, b"").ok();
    assert!(said.contains(&format!("(port {port} is taken)")), "{said}");
    assert!(said.contains(home.path().to_str().unwrap()), "{said}");
    assert_eq!(said.matches(" reads  table-").count(), 6, "{said}");
    assert!(said.contains("cook-1 reads") && said.contains("cook-2 reads"), "{said}");
    assert_eq!(home.path().read_dir().unwrap().count(), 0);
}

#[test]
fn it_shows_the_newcomers_own_records_until_a_signal() {
    for signal in [Signal::INT, Signal::HUP] {
        let home = tempfile::tempdir().unwrap();
        let mut command = klamm("demo --json --port 0 --console :0");
        command.env("TMPDIR", home.path());
        let mut demo = Running::spawn(command);
        let mut next = || serde_json::from_str::<Value>(&demo.line()).unwrap();
        let ready = std::iter::repeat_with(&mut next).find(|event| event["type"] == "ready");
        let ready = ready.unwrap();
        let console = ready["console"].as_str().unwrap().strip_prefix("http://").unwrap();
        let (_, overview) = call(console.parse().unwrap(), &Value::Null, "overview", json!({}));
        assert_eq!(overview["rows"][0]["name"], "orders");
        let address = ready["address"].as_str().unwrap().to_owned();
        run(klamm(&format!("produce --topic orders --bootstrap-server {address}")), b"pie").ok();
        assert_eq!(next()["value"], "pie");
        assert_eq!(demo.signal(signal).ok(), "{\"type\":\"stopped\"}\n");
        assert_eq!(home.path().read_dir().unwrap().count(), 0);
    }
}
