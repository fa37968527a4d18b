use std::io::IoSlice;

use klamm_protocol::NodeId;

use super::*;
use crate::disk::{OpenMode, OsDisk, SimDisk, read_file, replace_file};

const ROOT: &str = "/var/lib/data";
const SEGMENT: &str = "00000000000000000000.log";
const ME: Identity = Identity { cluster_id: id(1), node_id: NodeId(7), directory_id: id(2) };

const fn id(byte: u8) -> Uuid {
    Uuid([byte; 16])
}

fn at(name: &str) -> PathBuf {
    Path::new(ROOT).join(name)
}

fn open(disk: &SimDisk) -> Result<DataDir, DirectoryError> {
    DataDir::open(Arc::new(disk.clone()), ROOT.into())
}

fn claimed() -> (SimDisk, DataDir) {
    let disk = SimDisk::new(0);
    let dir = open(&disk).unwrap();
    dir.claim(ME).unwrap();
    (disk, dir)
}

fn put(disk: &SimDisk, name: &str, text: &str) {
    disk.create_dir(at(name).parent().unwrap()).unwrap();
    replace_file(disk, &at(name), text.as_bytes()).unwrap();
}

fn create(dir: &DataDir, topic: &str, byte: u8, index: i32) -> PathBuf {
    dir.create_partitions(&[(topic, id(byte), PartitionIndex(index))]).unwrap().remove(0)
}

fn has_scratch(disk: &SimDisk) -> bool {
    disk.list(Path::new(ROOT)).unwrap().iter().any(|entry| entry.name.contains("scratch"))
}

#[track_caller]
fn check_refused_untouched(disk: &SimDisk, expected: &str) {
    let before = disk.fingerprint();
    let message = open(disk).unwrap_err().to_string();
    assert!(message.contains(expected) && message.contains(ROOT), "{message}");
    assert_eq!(disk.fingerprint(), before);
}

#[test]
fn a_real_directory_keeps_its_identity_and_partitions() {
    let temporary = tempfile::tempdir().unwrap();
    let path = temporary.path().join("new/data");
    assert_eq!(DataDir::inspect(&OsDisk, &path).unwrap(), None);
    assert!(!path.exists());
    let open = || DataDir::open(Arc::new(OsDisk), path.clone());
    let dir = open().unwrap();
    dir.claim(ME).unwrap();
    assert!(matches!(open(), Err(DirectoryError::InUse { .. })));
    let orders = create(&dir, "orders", 0, 3);
    let long = create(&dir, &"x".repeat(249), 9, i32::MAX);
    assert_eq!(orders, path.join("orders-3"));
    // Byte for byte what Apache Kafka writes.
    let text = std::fs::read_to_string(orders.join("partition.metadata")).unwrap();
    assert_eq!(text, "version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAA");
    dir.remove_partition(&orders).unwrap();
    drop(dir);

    let dir = open().unwrap();
    assert_eq!(dir.identity(), Some(ME));
    let index = PartitionIndex(i32::MAX);
    assert_eq!(dir.partitions(), [PartitionFolder { topic_id: id(9), index, path: long }]);
    assert!(dir.metadata_path().is_dir() && !orders.exists());
}

#[test]
fn a_directory_of_no_cluster_is_given_one_once() {
    let disk = SimDisk::new(0);
    let dir = open(&disk).unwrap();
    dir.claim(Identity { cluster_id: Uuid::ZERO, ..ME }).unwrap();
    assert!(dir.claim(Identity { directory_id: id(9), ..ME }).is_err());
    dir.claim(ME).unwrap();
    for cluster_id in [Uuid::ZERO, id(9)] {
        assert!(dir.claim(Identity { cluster_id, ..ME }).is_err());
    }
    disk.power_cut();
    assert_eq!(open(&disk).unwrap().identity(), Some(ME));
}

#[test]
fn the_mark_of_a_clean_shutdown_lasts_for_one_start() {
    let (disk, dir) = claimed();
    dir.mark_clean(41).unwrap();
    for expected in [Some(41), None] {
        disk.power_cut();
        assert_eq!(open(&disk).unwrap().clean_epoch(), expected);
    }
    put(&disk, names::CLEAN, "version=0\nbroker.epoch=4x");
    assert_eq!(open(&disk).unwrap().clean_epoch(), None);
}

#[test]
fn a_newer_mark_of_a_clean_shutdown_is_refused_and_kept() {
    let (disk, dir) = claimed();
    drop(dir);
    let text = "version=1\nbroker.epoch=4";
    put(&disk, names::CLEAN, text);
    let error = open(&disk).unwrap_err();
    assert!(matches!(error, DirectoryError::NewerFormat { found: 1, supported: 0, .. }), "{error}");
    assert_eq!(read_file(&disk, &at(names::CLEAN), 99).unwrap(), text.as_bytes());
}

#[test]
fn a_directory_of_apache_kafka_is_refused() {
    for file in [
        "meta.properties",
        "recovery-point-offset-checkpoint",
        "__cluster_metadata-0/quorum-state",
        "orders-0/partition.metadata",
        "orders-0/00000000000000000000.log",
    ] {
        let disk = SimDisk::new(0);
        put(&disk, file, "x");
        check_refused_untouched(&disk, "belongs to Apache Kafka");
    }
}

#[test]
fn a_directory_in_use_is_refused() {
    let (disk, dir) = claimed();
    put(&disk, "klamm.scratch.1/partition.metadata", "being made");
    check_refused_untouched(&disk, "in use");
    drop(dir);
    open(&disk).unwrap();
}

#[test]
fn a_newer_damaged_or_lost_identity_is_refused() {
    let (disk, dir) = claimed();
    create(&dir, "orders", 3, 0);
    drop(dir);
    let good = String::from_utf8(read_file(&disk, &at(names::IDENTITY), 999).unwrap()).unwrap();
    for (text, expected) in [
        ("version=2\nanything".to_owned(), "format version 2"),
        (String::new(), "no version"),
        (good.replace("node.id=7", "node.id=seven"), "\"seven\" is no node.id"),
        (good.replace("node.id=7", "node.id=-1"), "negative"),
        (format!("{good}node.id=8"), "more than one node.id"),
        (good[..good.len() - 5].to_owned(), "is no directory.id"),
        (good.repeat(999), "more than the limit"),
    ] {
        put(&disk, names::IDENTITY, &text);
        check_refused_untouched(&disk, expected);
    }
    disk.remove_file(&at(names::IDENTITY)).unwrap();
    check_refused_untouched(&disk, "it is missing");
}

#[test]
fn files_saved_by_a_windows_editor_read_the_same() {
    let disk = SimDisk::new(0);
    let (one, two) = (id(1), id(2));
    let text =
        format!("\u{feff}version = 1\r\ncluster.id={one} \r\n node.id=7\r\ndirectory.id={two}");
    put(&disk, names::IDENTITY, &text);
    put(&disk, "a-0/partition.metadata", &format!("\u{feff}version: 0\r\ntopic_id: {two}\r\n"));
    let dir = open(&disk).unwrap();
    assert_eq!((dir.identity(), dir.partitions()[0].topic_id), (Some(ME), two));
}

#[test]
fn unrelated_files_are_left_alone_and_never_taken_for_a_partition() {
    let disk = SimDisk::new(0);
    let files = ["lost+found/#12", ".DS_Store", "notes-1", "backup-1/list.txt", "a b-1/c"];
    files.iter().for_each(|file| put(&disk, file, "mine"));
    open(&disk).unwrap().claim(ME).unwrap();
    let dir = open(&disk).unwrap();
    assert_eq!(dir.partitions(), []);
    assert_ne!(create(&dir, "backup", 3, 1), at("backup-1"));
    assert_ne!(create(&dir, "notes", 4, 1), at("notes-1"));
    assert_eq!(dir.remove_partition(&at("backup-1")).unwrap_err().kind(), ErrorKind::NotFound);
    files.iter().for_each(|file| assert_eq!(read_file(&disk, &at(file), 9).unwrap(), b"mine"));
}

#[test]
fn an_identity_is_for_good_and_comes_before_partitions() {
    let dir = open(&SimDisk::new(0)).unwrap();
    assert!(dir.create_partitions(&[("a", id(3), PartitionIndex(0))]).is_err());
    dir.claim(ME).unwrap();
    dir.claim(ME).unwrap();
    assert!(dir.claim(Identity { node_id: NodeId(8), ..ME }).is_err());
    assert_eq!(dir.identity(), Some(ME));
}

#[test]
fn a_topic_name_cannot_lead_out_of_the_directory() {
    let (disk, dir) = claimed();
    let before = disk.fingerprint();
    for (topic, index) in [("../a", 0), ("/a", 0), ("", 0), ("a~b", 0), ("é", 0), ("a", -1)] {
        let error = dir.create_partitions(&[(topic, id(3), PartitionIndex(index))]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
    assert_eq!(disk.fingerprint(), before);
}

#[test]
fn names_that_clash_or_are_too_long_survive_a_copy_to_a_disk_that_ignores_case() {
    let (disk, dir) = claimed();
    let long = |last| format!("{}{last}", "x".repeat(248));
    let topics = ["orders".into(), "Orders".into(), "orders".into(), long('a'), long('A')];
    let wanted: Vec<_> = (topics.iter().zip(3..))
        .flat_map(|(topic, byte)| [0, i32::MAX].map(|n| (topic, id(byte), PartitionIndex(n))))
        .collect();
    let paths = dir.create_partitions(&wanted).unwrap();
    assert_eq!(paths[0], at("orders-0"));
    assert_eq!(paths[2], at(&format!("Orders~{}-0", "04".repeat(16))));
    drop(dir);

    disk.ignore_case();
    let dir = open(&disk).unwrap();
    assert_eq!(dir.partitions().into_iter().map(|folder| folder.path).collect::<Vec<_>>(), paths);
    assert_eq!(dir.create_partitions(&wanted).unwrap(), paths);
    assert!(!paths.contains(&create(&dir, "ORDERS", 99, 0)));
}

#[test]
fn data_without_a_readable_topic_id_is_reported_and_kept() {
    let (disk, dir) = claimed();
    create(&dir, "orders", 3, 0);
    drop(dir);
    put(&disk, &format!("orders-0/{SEGMENT}"), "records");
    put(&disk, "copy-0/partition.metadata", &format!("version: 0\ntopic_id: {}", id(3)));
    check_refused_untouched(&disk, "the same partition");
    put(&disk, "orders-0/partition.metadata", "version: 1\n");
    check_refused_untouched(&disk, "format version 1");
    put(&disk, "orders-0/partition.metadata", "version: 0\ntopic_id: AA");
    check_refused_untouched(&disk, "partition.metadata is damaged");
    disk.remove_file(&at("orders-0/partition.metadata")).unwrap();
    check_refused_untouched(&disk, "partition.metadata is missing");

    disk.remove_file(&at("orders-0").join(SEGMENT)).unwrap();
    assert_eq!(create(&open(&disk).unwrap(), "orders", 4, 0), at("orders-0"));
}

/// Claims, creates two partitions with a record each, then replaces one by a namesake. It picks up
/// where an earlier run stopped; `done` counts the steps that have been confirmed.
fn live(disk: &SimDisk, done: &mut u32) -> Result<(), Box<dyn std::error::Error>> {
    let dir = open(disk)?;
    dir.claim(ME)?;
    *done = (*done).max(1);
    if *done < 2 {
        let wanted = [0, 1].map(|index| ("a", id(3), PartitionIndex(index)));
        for path in dir.create_partitions(&wanted)? {
            replace_file(disk, &path.join(SEGMENT), b"record")?;
        }
        *done = 2;
    }
    if let Some(old) = dir.partitions().iter().find(|f| (f.topic_id, f.index.0) == (id(3), 0)) {
        dir.remove_partition(&old.path)?;
    }
    *done = (*done).max(3);
    dir.create_partitions(&[("a", id(4), PartitionIndex(0))])?;
    *done = 4;
    Ok(())
}

#[track_caller]
fn check_confirmed_steps_hold(disk: &SimDisk, done: u32, case: &str) {
    let dir = open(disk).unwrap_or_else(|error| panic!("{case}: {error}"));
    let folders = dir.partitions();
    let find = |byte, n| folders.iter().find(|f| (f.topic_id, f.index.0) == (id(byte), n));
    let is_whole = |f: &PartitionFolder| read_file(disk, &f.path.join(SEGMENT), 9).is_ok();
    assert!(!has_scratch(disk), "{case}");
    assert!(done < 1 || dir.identity() == Some(ME), "{case}");
    assert!(
        done < 2 || find(3, 1).is_some_and(is_whole) && find(3, 0).is_none_or(is_whole),
        "{case}"
    );
    assert!(done < 3 || find(3, 0).is_none(), "{case}");
    assert!(done < 4 || find(4, 0).is_some_and(|f| f.path == at("a-0")), "{case}");
}

#[test]
fn a_crash_at_any_operation_keeps_what_was_confirmed() {
    let whole = SimDisk::new(0);
    live(&whole, &mut 0).unwrap();
    for operation in 0..whole.operations() {
        for round in 0..8 {
            let case = format!("operation {operation}, round {round}");
            let (disk, mut done) = (SimDisk::new(operation * 8 + round), 0);
            disk.crash_at(operation);
            assert!(live(&disk, &mut done).is_err(), "{case}");
            if round % 2 == 0 {
                disk.power_cut();
                check_confirmed_steps_hold(&disk, done, &case);
            }
            // After a kill the next life builds on names that may not be durable yet.
            disk.kill();
            live(&disk, &mut done).unwrap_or_else(|error| panic!("{case}: {error}"));
            disk.power_cut();
            check_confirmed_steps_hold(&disk, done, &case);
        }
    }
}

#[test]
fn a_full_disk_can_still_record_and_carry_out_a_removal() {
    let (disk, dir) = claimed();
    let path = create(&dir, "orders", 3, 0);
    put(&disk, &format!("orders-0/{SEGMENT}"), &"r".repeat(1000));
    let log = disk.open(&dir.metadata_path().join("log"), OpenMode::Create).unwrap();
    let append = || log.write_at(&[IoSlice::new(&[1; 100])], 0);
    disk.set_capacity(Some(disk.used_bytes()));
    drop(dir);

    let dir = open(&disk).unwrap();
    assert!(is_full(&append().unwrap_err()));
    assert!(dir.release_reserve().unwrap() && !dir.release_reserve().unwrap());
    append().unwrap();
    assert!(!dir.restore_reserve().unwrap());
    assert_eq!(dir.space().unwrap().usable_bytes, 0);
    dir.remove_partition(&path).unwrap();
    assert!(dir.restore_reserve().unwrap());
    assert_eq!(create(&dir, "orders", 4, 0), path);
}

#[test]
fn a_creation_that_meets_a_full_disk_leaves_nothing_and_can_be_repeated() {
    let (disk, dir) = claimed();
    let wanted = [0, 1, 2].map(|index| ("a", id(3), PartitionIndex(index)));
    disk.set_capacity(Some(disk.used_bytes() + 60));
    assert!(is_full(&dir.create_partitions(&wanted).unwrap_err()));
    assert!(dir.partitions().is_empty() && !has_scratch(&disk));
    disk.set_capacity(None);
    assert_eq!(dir.create_partitions(&wanted).unwrap(), ["a-0", "a-1", "a-2"].map(at));
}

#[test]
fn a_failed_sync_of_the_directory_is_not_retried() {
    let (disk, dir) = claimed();
    let path = create(&dir, "a", 3, 0);
    disk.fail_next_sync(ROOT);
    assert!(dir.remove_partition(&path).is_err());
    let syncs = disk.syncs();
    assert!(dir.create_partitions(&[("a", id(4), PartitionIndex(0))]).is_err());
    assert_eq!(disk.syncs(), syncs);
}

#[test]
fn many_partitions_are_written_before_any_is_synced_and_need_one_descriptor() {
    let (disk, dir) = claimed();
    disk.limit_handles(disk.open_handles() + 1);
    let wanted: Vec<_> = (0..300).map(|index| ("a", id(3), PartitionIndex(index))).collect();
    let (last, syncs) = (at(&names::scratch(300)), disk.syncs());
    disk.hang(&last);
    std::thread::scope(|scope| {
        scope.spawn(|| dir.create_partitions(&wanted).unwrap());
        disk.wait_until_hanging();
        let seen = (disk.syncs(), dir.partitions().len(), dir.identity());
        disk.release(&last);
        assert_eq!(seen, (syncs, 0, Some(ME)));
    });
    assert_eq!(dir.partitions().len(), 300);
}
