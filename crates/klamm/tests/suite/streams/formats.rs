//! What a newer release has left in the cluster.

use klamm::ErrorKind;
use klamm::consumer::Offset;

use super::*;

async fn refused(rig: &Rig, what: &str) {
    let streams = rig.start(rig.builder(rig.counting())).await;
    let error = soon(streams.failed()).await;
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    assert!(error.to_string().contains(&format!("{what} from a newer release")), "{error}");
}

async fn commit(rig: &Rig, metadata: &str) {
    let consumer = rig.client.consumer(&rig.application).enable_auto_commit(false);
    let at = (&*rig.input, 0);
    let consumer = consumer.assign([at]).unwrap();
    soon(consumer.commit_offsets([(at, Offset::new(0).with_metadata(metadata))])).await.unwrap();
    soon(consumer.close(PATIENCE)).await.unwrap();
}

#[tokio::test]
async fn a_changelog_record_of_a_newer_format_stops_it() {
    let rig = Rig::new(1).await;
    let changelog = rig.changelog("counts");
    rig.kafka.create_topic(&changelog, 1, &[("cleanup.policy", "compact")]).await;
    let producer = rig.client.producer::<String, i64>().build().unwrap();
    let record = Record::to(&changelog).key("a").value(&1).header("klamm-streams-format", "1");
    soon(producer.send(record)).await.unwrap();
    refused(&rig, &format!("the changelog {changelog:?} is")).await;
}

#[tokio::test]
async fn offsets_of_a_newer_version_stop_it() {
    let rig = Rig::new(1).await;
    commit(&rig, "klamm-streams/1 0").await;
    refused(&rig, "offsets are").await;
}

#[tokio::test]
async fn offsets_with_another_programs_metadata_are_taken() {
    let rig = Rig::new(1).await;
    commit(&rig, "rewound by hand").await;
    rig.send(&rig.input, "a").await;
    let streams = rig.start(rig.builder(rig.counting())).await;
    assert_eq!(rig.results(1).await, ["a=1"]);
    close(streams).await;
}
