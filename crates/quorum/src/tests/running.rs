use futures_util::FutureExt;
use futures_util::future::join_all;
use klamm_cluster::controller::{AllocateProducerIds, PRODUCER_ID_BLOCK};
use klamm_cluster::metadata::FEATURE_LEVEL;
use klamm_cluster::metadata::record::RemoveTopicRecord;
use klamm_log::disk::OsDisk;
use klamm_protocol::ErrorCode;
use openraft::async_runtime::WatchReceiver;

use super::*;
use klamm_node::ThreadPool;

#[tokio::test(start_paused = true)]
async fn an_empty_folder_founds_a_cluster_and_a_restart_syncs_nothing() {
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    let image = quorum.images().borrow().clone();
    assert_eq!((image.cluster_id(), image.feature_level()), (CLUSTER_ID, FEATURE_LEVEL));
    assert_eq!(disk.syncs(), 3);
    assert_eq!(quorum.run(note(0)).await, Ok((1, 2)));
    assert_eq!((notes(&quorum), disk.syncs()), (1, 4));
    quorum.shutdown().await;

    assert_eq!((notes(&start(&disk).await), disk.syncs()), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn it_idles_without_disk_or_raft_and_still_leads() {
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    until_idle().await;
    let (operations, mut metrics) =
        (disk.operations(), quorum.0.node.member().unwrap().raft.metrics());
    metrics.borrow_and_update();
    // Raft reports whenever it wakes.
    assert!(tokio::time::timeout(Duration::from_secs(60), metrics.changed()).await.is_err());
    assert_eq!(disk.operations(), operations);
    assert_eq!(quorum.run(note(0)).await, Ok((1, 2)));
}

#[tokio::test(start_paused = true)]
async fn waiting_commands_see_each_others_effects_and_share_syncs() {
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    let replies = join_all((0..600).map(|_| quorum.run(note(0)))).await;
    let mut replies: Vec<_> = replies.into_iter().map(Result::unwrap).collect();
    replies.sort();
    assert_eq!(replies, (1..=600).map(|n| (n, i64::from(n) + 1)).collect::<Vec<_>>());
    assert!(disk.syncs() < 60, "{} syncs", disk.syncs());
}

#[tokio::test(start_paused = true)]
async fn a_queued_command_runs_though_its_sender_gave_up() {
    let quorum = start(&SimDisk::new(0)).await;
    assert_eq!(quorum.run(note(0)).now_or_never(), None);
    assert_eq!(quorum.run(note(0)).await, Ok((2, 3)));
}

#[tokio::test(start_paused = true)]
async fn snapshots_bound_the_log() {
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    for _ in 0..40 {
        quorum.run(note(LARGE)).await.unwrap();
        assert!(disk.used_bytes() < 10 * LARGE as u64, "{} bytes", disk.used_bytes());
    }
    quorum.shutdown().await;
    let restarted = start(&disk).await;
    assert_eq!(*restarted.images().borrow(), *quorum.images().borrow());
    assert_eq!(restarted.run(note(0)).await, Ok((41, 42)));
}

#[tokio::test(start_paused = true)]
async fn a_start_from_a_snapshot_with_no_entries_after_it_leads_at_once() {
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    quorum.run(note(3 * LARGE)).await.unwrap();
    until_idle().await;
    assert!(disk.used_bytes() < 2 * LARGE as u64);
    quorum.shutdown().await;
    assert_eq!(start(&disk).await.run(note(0)).await, Ok((2, 3)));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_or_the_last_drop_closes_the_log() {
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    quorum.shutdown().await;
    assert_eq!(quorum.run(note(0)).await.unwrap_err().code, ErrorCode::NOT_CONTROLLER);
    drop(start(&disk).await);
    until_idle().await;
    assert_eq!(disk.open_handles(), 0);
    assert!(quorum.failed().now_or_never().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_record_that_cannot_be_applied_stops_the_quorum_and_is_never_stored() {
    #[derive(Clone)]
    struct Broken;
    impl Command for Broken {
        type Reply = ();
        fn decide(self, _: &mut Context<'_>) -> Decision<()> {
            Decision { records: vec![RemoveTopicRecord::default().into()], reply: () }
        }
    }
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    quorum.run(Broken).await.unwrap_err();
    assert!(matches!(quorum.failed().await, QuorumError::Metadata(_)));
    assert_eq!(start(&disk).await.images().borrow().offset(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn it_restarts_on_a_real_disk_and_real_threads() {
    let directory = tempfile::tempdir().unwrap();
    let control = Handle::current();
    let (threads, random) = (Arc::new(ThreadPool(control.clone())), StdRng::seed_from_u64(1));
    let host = Host::new(Arc::new(OsDisk), Arc::new(SystemClock), threads, control, random);
    for round in 1..=4 {
        let config = QuorumConfig { folder: directory.path().join("quorum"), ..config() };
        let quorum = Quorum::start(host.clone(), config).await.unwrap();
        let block = quorum.submit(AllocateProducerIds::default(), Duration::MAX).await.unwrap().0;
        assert_eq!(block.end.0, i64::from(round) * PRODUCER_ID_BLOCK);
        assert_eq!(quorum.run(note(LARGE)).await.unwrap().0, round);
        quorum.shutdown().await;
    }
}
