use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::FutureExt;
use klamm_protocol::ErrorCode;

use super::*;
use crate::journal::SPARE_BYTES;

/// Founds a cluster and writes through a restart and a rewrite, until the disk dies. Gives the
/// number of acknowledged notes.
async fn workload(disk: &SimDisk) -> u32 {
    let mut acknowledged = 0;
    for sizes in [&[0, 10_000][..], &[3 * LARGE, 0, 0]] {
        let Ok(quorum) = try_start(disk).await else { break };
        for &bytes in sizes {
            acknowledged = quorum.run(note(bytes)).await.map_or(acknowledged, |(n, _)| n);
        }
        quorum.shutdown().await;
    }
    acknowledged
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_disk_operation_loses_nothing_that_was_acknowledged_or_seen() {
    let whole = SimDisk::new(0);
    assert_eq!(workload(&whole).await, 5);
    assert!(whole.used_bytes() < 2 * LARGE as u64, "the workload includes a rewrite");
    for (operation, seed) in
        (0..whole.operations()).flat_map(|n| (0..3).map(move |k| (n, 3 * n + k)))
    {
        let disk = SimDisk::new(seed);
        disk.crash_at(operation);
        let acknowledged = workload(&disk).await;
        assert!(disk.has_crashed());
        if seed % 3 == 0 {
            disk.kill()
        } else {
            disk.power_cut()
        }

        let seen = notes(&start(&disk).await);
        assert!((acknowledged..=acknowledged + 1).contains(&seen), "seed {seed}: {seen}");
        disk.power_cut();
        assert_eq!(start(&disk).await.run(note(0)).await.unwrap().0, seen + 1, "seed {seed}");
        disk.power_cut();
        assert_eq!(notes(&start(&disk).await), seen + 1, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_replays_exactly() {
    let (first, second) = (SimDisk::new(0), SimDisk::new(0));
    workload(&first).await;
    workload(&second).await;
    assert_eq!(first.fingerprint(), second.fingerprint());
    assert_eq!(first.operations(), second.operations());
}

#[tokio::test(start_paused = true)]
async fn a_failed_sync_is_fatal_and_neither_acknowledged_nor_retried() {
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    let syncs = disk.syncs();
    disk.fail_next_sync(FOLDER);
    assert_eq!(quorum.run(note(0)).await.unwrap_err().code, ErrorCode::REQUEST_TIMED_OUT);
    assert!(matches!(quorum.failed().await, QuorumError::Disk { action: "sync", .. }));
    assert_eq!(quorum.run(note(0)).await.unwrap_err().code, ErrorCode::NOT_CONTROLLER);
    assert_eq!((notes(&quorum), disk.syncs()), (0, syncs + 1));

    // The frame is still in the cache. A start that believes it must also make it durable.
    disk.kill();
    assert_eq!(start(&disk).await.run(note(0)).await.unwrap().0, 2);
    disk.power_cut();
    assert_eq!(notes(&start(&disk).await), 2);
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_refuses_ordinary_commands_and_passes() {
    let disk = SimDisk::new(0);
    let quorum = start(&disk).await;
    disk.set_capacity(Some(disk.used_bytes()));
    let refusal = loop {
        if let Err(refusal) = quorum.run(note(10_000)).await {
            break refusal;
        }
    };
    assert_eq!(refusal.code, ErrorCode::KAFKA_STORAGE_ERROR);
    let before = notes(&quorum);
    quorum.shutdown().await;

    let quorum = start(&disk).await;
    assert_eq!(quorum.run(Note::<true>(SPARE_BYTES / 2)).await.unwrap().0, before + 1);
    disk.set_capacity(None);
    assert_eq!(quorum.run(note(LARGE)).await.unwrap().0, before + 2);
    assert!(quorum.failed().now_or_never().is_none());
}

#[tokio::test(start_paused = true)]
async fn the_reserve_is_released_only_for_what_is_essential() {
    let (disk, releases) = (SimDisk::new(0), Arc::new(AtomicUsize::new(0)));
    let (freed, counted) = (disk.clone(), releases.clone());
    let release_reserve = Arc::new(move || {
        counted.fetch_add(1, Ordering::Relaxed);
        freed.set_capacity(Some(freed.used_bytes() + 4 * SPARE_BYTES as u64));
    });
    disk.set_capacity(Some(0));
    let quorum = Quorum::start(host(&disk), QuorumConfig { release_reserve, ..config() });
    let quorum = quorum.await.unwrap();
    assert_eq!(releases.load(Ordering::Relaxed), 1);

    disk.set_capacity(Some(disk.used_bytes()));
    let refusal = quorum.run(note(2 * LARGE)).await.unwrap_err();
    assert_eq!(
        (refusal.code, releases.load(Ordering::Relaxed)),
        (ErrorCode::KAFKA_STORAGE_ERROR, 1)
    );
    assert_eq!(quorum.run(Note::<true>(2 * LARGE)).await.unwrap().0, 1);
    assert_eq!(releases.load(Ordering::Relaxed), 2);

    let refusal = quorum.run(Note::<true>(20 * LARGE)).await.unwrap_err();
    assert_eq!(refusal.code, ErrorCode::KAFKA_STORAGE_ERROR);
    assert_eq!(quorum.run(Note::<true>(0)).await.unwrap().0, 2);
}

#[tokio::test(start_paused = true)]
async fn without_descriptors_it_goes_on_and_compacts_later() {
    // With one to spare the rewrite begins; with none it cannot.
    for spare in [0, 1] {
        let disk = SimDisk::new(0);
        let quorum = start(&disk).await;
        disk.limit_handles(disk.open_handles() + spare);
        for n in 1..=10 {
            assert_eq!(quorum.run(note(LARGE)).await.unwrap().0, n);
        }
        assert_eq!(disk.used_bytes() > 10 * LARGE as u64, spare == 0);
        disk.limit_handles(100);
        quorum.run(note(0)).await.unwrap();
        until_idle().await;
        assert!(disk.used_bytes() < 5 * LARGE as u64);
        disk.power_cut();
        assert_eq!(notes(&start(&disk).await), 11);
    }
}
