use klamm_cluster::metadata::record::ClusterRecord;
use klamm_cluster::metadata::{Batch, FEATURE_LEVEL, MetadataError};
use openraft::EntryPayload;

use super::*;
use crate::change::{self, Change};
use crate::frame::{self, HEADER_BYTES};
use crate::types::{Entry, LogId, Proposal};

/// A stopped quorum's log of two notes, without the zeros behind the seal; and where the seal is.
async fn written() -> (Vec<u8>, usize) {
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    quorum.run(note(0)).await.unwrap();
    quorum.run(note(0)).await.unwrap();
    quorum.shutdown().await;
    let bytes = log_bytes(&disk);
    let end = frame::scan(Path::new(LOG), &bytes).unwrap().end;
    (bytes[..end + HEADER_BYTES].to_vec(), end)
}

async fn refusal(log: &[u8], config: QuorumConfig) -> QuorumError {
    let disk = disk_with(log);
    let error = Quorum::start(host(&disk), config).await.unwrap_err();
    assert_eq!(log_bytes(&disk), log, "a refused log stays untouched");
    error
}

async fn with_frame(body: &[u8]) -> Vec<u8> {
    let (log, end) = written().await;
    let salt = frame::scan(Path::new(LOG), &log).unwrap().salt;
    let seal = salt.header(end + HEADER_BYTES + body.len(), &[]);
    [&log[..end], &salt.header(end, body), body, &seal].concat()
}

async fn with_batch(batch: Batch) -> Vec<u8> {
    let (log, _) = written().await;
    let last = frame::scan(Path::new(LOG), &log).unwrap().bodies.pop().unwrap();
    let last = change::decode_entries(&log[last]).unwrap()[0].log_id;
    let log_id = LogId::new(last.leader_id, last.index + 1);
    let entry = Entry { log_id, payload: EntryPayload::Normal(Proposal(batch.encode())) };
    with_frame(&change::encode(&[Change::Entry(entry)])).await
}

#[tokio::test(start_paused = true)]
async fn a_torn_last_frame_is_cut() {
    let (log, end) = written().await;
    let last = frame::scan(Path::new(LOG), &log).unwrap().bodies.pop().unwrap();
    for len in last.start - HEADER_BYTES..log.len() {
        let disk = disk_with(&log[..len]);
        let kept = if len < end { 1 } else { 2 };
        assert_eq!(start(&disk).await.run(note(0)).await.unwrap().0, kept + 1);
        disk.kill();
        assert_eq!(notes(&start(&disk).await), kept + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_flipped_bit_anywhere_is_refused_even_in_the_last_frame() {
    let (log, end) = written().await;
    for position in 0..end {
        let mut log = log.clone();
        log[position] ^= 1;
        match refusal(&log, config()).await {
            QuorumError::Newer { .. } if position == 8 => {}
            QuorumError::Damaged { position: reported, .. } => {
                assert!(reported <= position.max(18))
            }
            other => panic!("byte {position}: {other}"),
        }
    }
    assert!(matches!(refusal(b"", config()).await, QuorumError::Damaged { .. }));
}

#[tokio::test(start_paused = true)]
async fn what_a_newer_release_wrote_is_refused() {
    let (mut log, _) = written().await;
    log[9] = 2;
    let message = refusal(&log, config()).await.to_string();
    assert!(message.contains("format version 2") && message.contains("newer release"), "{message}");
    for body in [[0, 99, 0, 0], [0, 1, 0, 1]] {
        let error = refusal(&with_frame(&body).await, config()).await;
        assert!(matches!(error, QuorumError::Newer { .. }), "{error}");
    }
    let upgrade = ClusterRecord { cluster_id: CLUSTER_ID, feature_level: FEATURE_LEVEL + 1 };
    let log = with_batch(Batch { offset: 3, records: vec![upgrade.into()] }).await;
    let error = refusal(&log, config()).await;
    assert!(matches!(error, QuorumError::Metadata(MetadataError::NewerFeatureLevel(_))), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_batch_decided_on_an_older_image_is_skipped() {
    for (offset, expected) in [(2, 2), (3, 0)] {
        let clear = BrokerConfigsRecord { node_id: -1, configs: Vec::new() };
        let log = with_batch(Batch { offset, records: vec![clear.into()] }).await;
        assert_eq!(notes(&start(&disk_with(&log)).await), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn another_clusters_nodes_or_directorys_log_is_refused() {
    let ((log, _), other) = (written().await, Uuid([9; 16]));
    let settings = Settings::parse([("node.id".into(), "2".into())]).unwrap().0;
    for (config, words) in [
        (QuorumConfig { cluster_id: Some(other), ..config() }, "belongs to cluster"),
        (QuorumConfig { settings, ..config() }, "belongs to node 1, and this is node 2"),
        (QuorumConfig { directory_id: other, ..config() }, "belongs to data directory"),
    ] {
        let message = refusal(&log, config).await.to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_cluster_is_founded_among_unknown_files() {
    let disk = disk_with(b"?");
    disk.rename(Path::new(LOG), Path::new("/quorum/metadata.log.old")).unwrap();
    assert!(matches!(try_start(&disk).await, Err(QuorumError::NotEmpty { .. })));
    disk.rename(Path::new("/quorum/metadata.log.old"), Path::new("/quorum/.DS_Store")).unwrap();
    start(&disk).await;
}
