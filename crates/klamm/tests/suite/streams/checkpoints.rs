//! Checkpoints that are older than their changelogs' tombstones, which here are not kept at all.

use super::*;
use crate::consuming::committed;

const FORGETFUL: &[(&str, &str)] = &[("cleanup.policy", "compact"), ("delete.retention.ms", "0")];

/// A table `latest`, which can lose keys, and `counts`, which cannot.
async fn rig() -> Rig {
    let rig = Rig::new(1).await;
    for store in ["latest", "counts"] {
        rig.kafka.create_topic(&rig.changelog(store), 1, FORGETFUL).await;
    }
    rig
}

fn builder(rig: &Rig) -> StreamsBuilder {
    let topology = Topology::new();
    let input = topology.stream(&text(&rig.input));
    input.to_table("latest");
    input.group_by_key().count("counts");
    rig.builder(topology).exactly_once(true)
}

#[tokio::test]
async fn an_old_checkpoint_is_used_unless_it_may_lack_a_tombstone() {
    let (rig, elsewhere) = (rig().await, tempfile::tempdir().unwrap());
    // Gives whether `latest` and `counts` have resumed.
    let run = async |builder: StreamsBuilder, word: &str, total: i64| {
        rig.send(&rig.input, word).await;
        let streams = rig.start(builder).await;
        until_counted(&[&streams], total).await;
        close(streams).await;
        let restored = rig.restored();
        ["latest", "counts"]
            .map(|name| restored.iter().find(|it| *it.store == *name).unwrap().start > 0)
    };
    run(builder(&rig), "a", 1).await;
    // Only a transaction's marker follows the checkpoints.
    assert_eq!(run(builder(&rig), "b", 2).await, [true, true]);
    run(builder(&rig).state_dir(elsewhere.path()), "c", 3).await;
    assert_eq!(run(builder(&rig), "d", 4).await, [false, true]);
}

#[tokio::test]
async fn a_task_without_records_commits_to_renew_its_checkpoints() {
    let rig = rig().await;
    let streams = rig.start(builder(&rig)).await;
    eventually(async || streams.metrics().commits >= 2).await;
    close(streams).await;
    assert_eq!(committed(&rig.client, &rig.application, &rig.input, 0).await, Some(0));
}
