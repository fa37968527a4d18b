//! `klamm serve --nodes`.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use klamm::Client;
use klamm::admin::NewTopic;
use klamm::config::OffsetReset;
use klamm::producer::Record;
use rustix::process::Signal;
use tempfile::tempdir;

use crate::lifecycle::assert_refused;
use crate::server::{KLAMM, Server, serve};

fn nodes(count: &str, data: &Path) -> Command {
    let mut command = serve(Command::new(KLAMM), data, &[]);
    command.args(["--nodes", count]);
    command
}

#[tokio::test]
async fn three_nodes_replicate_by_default_and_keep_their_data_through_any_end() {
    let data = tempdir().unwrap();
    for (round, signal) in (0..).zip([Signal::INT, Signal::KILL, Signal::TERM]) {
        let mut server = Server::spawn(nodes("3", data.path())).unwrap();
        let client = Client::connect(server.address.to_string()).await.unwrap();
        if round == 0 {
            let created = client.admin().create_topics([NewTopic::new("t")]).await.all().unwrap();
            assert_eq!(created[0].replication_factor(), Some(3));
        }
        let producer = client.producer::<String, String>().build().unwrap();
        let stored = producer.send(Record::to("t").value(&round.to_string())).await.unwrap();
        assert_eq!(stored.offset(), Some(round));
        let builder = client.consumer_builder().auto_offset_reset(OffsetReset::Earliest);
        let first = builder.assign([("t", 0)]).unwrap().recv().await.unwrap().unwrap();
        assert_eq!(first.value().map(|value| &value[..]), Some(&b"0"[..]));
        assert_eq!(server.end(signal).success(), signal != Signal::KILL);
    }
    assert!((1..=3).all(|id| data.path().join(format!("node-{id}/t-0")).is_dir()));
}

#[test]
fn a_directory_of_another_shape_is_refused() {
    let (one, two) = (tempdir().unwrap(), tempdir().unwrap());
    drop(Server::start(one.path(), &[]));
    assert_refused(nodes("3", one.path()), one.path(), "leave out --nodes");
    drop(Server::spawn(nodes("2", two.path())).unwrap());
    for count in ["1", "3"] {
        assert_refused(nodes(count, two.path()), two.path(), "start it with --nodes 2");
    }
    for (text, cause) in [("version=1\nnodes=2", "a newer release"), ("version=0", "damaged")] {
        fs::write(two.path().join("local-cluster.properties"), text).unwrap();
        assert_refused(nodes("2", two.path()), two.path(), cause);
    }
}

#[test]
fn a_taken_port_is_refused_and_no_directory_is_made() {
    let parent = tempdir().unwrap();
    let mut listeners = std::iter::repeat_with(|| TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = listeners.find(|listener| listener.local_addr().unwrap().port() < 65_000).unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let mut command = Command::new(KLAMM);
    command.env_clear().args(["serve", "--nodes", "3", "--listen", &address]).current_dir(&parent);
    assert_refused(command, parent.path(), &format!("{address}: the port is already in use"));
}
