use std::collections::BTreeSet;
use std::io::{self, ErrorKind, IoSlice};
use std::path::Path;
use std::sync::Arc;

use super::SimDisk;
use crate::disk::{Disk, DiskFile, OpenMode, read_file, replace_file};

fn create(disk: &SimDisk, path: &str) -> Arc<dyn DiskFile> {
    let file = disk.open(Path::new(path), OpenMode::Create).unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    file
}

fn append(file: &Arc<dyn DiskFile>, bytes: &[u8]) -> io::Result<()> {
    file.write_at(&[IoSlice::new(bytes)], file.size()?)
}

fn read(disk: &SimDisk, path: &str) -> Option<Vec<u8>> {
    read_file(disk, Path::new(path), 1 << 20).ok()
}

/// Everything that `run` leads to over many seeds, each of which must repeat itself.
fn outcomes<T: Ord>(run: impl Fn(&SimDisk) -> T) -> BTreeSet<T> {
    let outcome = |seed| {
        let (disk, twin) = (SimDisk::new(seed), SimDisk::new(seed));
        run(&twin);
        let outcome = run(&disk);
        assert_eq!(disk.fingerprint(), twin.fingerprint());
        outcome
    };
    (0..100).map(outcome).collect()
}

#[test]
fn a_power_cut_keeps_synced_bytes_and_loses_or_tears_the_rest() {
    let seen = outcomes(|disk| {
        let file = create(disk, "/a");
        append(&file, b"synced").unwrap();
        file.sync().unwrap();
        append(&file, &[1; 200]).unwrap();
        disk.power_cut();
        match read(disk, "/a").unwrap().strip_prefix(b"synced").unwrap() {
            [] => "none",
            tail if tail.contains(&0) => "holes",
            tail if tail.len() < 200 => "prefix",
            _ => "all",
        }
    });
    assert_eq!(seen, ["all", "holes", "none", "prefix"].into());
}

#[test]
fn a_power_cut_may_undo_a_truncation() {
    let seen = outcomes(|disk| {
        replace_file(disk, Path::new("/a"), b"abc").unwrap();
        create(disk, "/a").set_size(1).unwrap();
        disk.power_cut();
        read(disk, "/a").unwrap()
    });
    assert_eq!(seen, [b"a".to_vec(), b"abc".to_vec()].into());
}

#[test]
fn a_power_cut_undoes_unsynced_names_in_any_order_but_a_rename_whole() {
    let seen = outcomes(|disk| {
        drop((create(disk, "/a"), create(disk, "/c")));
        disk.rename(Path::new("/a"), Path::new("/b")).unwrap();
        disk.remove_file(Path::new("/c")).unwrap();
        disk.create_dir(Path::new("/d")).unwrap();
        disk.power_cut();
        disk.list(Path::new("/")).unwrap().into_iter().map(|entry| entry.name).collect::<String>()
    });
    assert_eq!(seen, ["a", "ac", "acd", "ad", "b", "bc", "bcd", "bd"].map(String::from).into());
}

#[test]
fn a_replaced_file_is_old_or_new_after_a_crash_at_any_operation() {
    let seen = (0..=5).map(|operation| {
        outcomes(|disk| {
            replace_file(disk, Path::new("/a"), b"old").unwrap();
            disk.crash_at(operation);
            let failed = replace_file(disk, Path::new("/a"), b"new").is_err();
            assert_eq!((failed, disk.has_crashed()), (operation < 5, operation < 5));
            disk.power_cut();
            String::from_utf8(read(disk, "/a").unwrap()).unwrap()
        })
    });
    let seen: Vec<_> = seen.map(|set| Vec::from_iter(set).join(" ")).collect();
    assert_eq!(seen, ["old", "old", "old", "new old", "new old", "new"]);
}

#[test]
fn a_crashing_write_is_partly_done() {
    let seen = outcomes(|disk| {
        let file = create(disk, "/a");
        disk.crash_at(1);
        assert!(append(&file, b"ab").is_err() && disk.list(Path::new("/")).is_err());
        disk.kill();
        read(disk, "/a").unwrap().len()
    });
    assert_eq!(seen, [0, 1, 2].into());
}

#[test]
fn a_kill_keeps_bytes_and_ends_handles_and_locks() {
    let disk = SimDisk::new(0);
    let process = disk.process();
    let (file, _lock) = (create(&process, "/a"), process.lock(Path::new("/lock")).unwrap());
    let before = disk.fingerprint();
    append(&file, b"unsynced").unwrap();
    disk.kill();
    assert!(append(&file, b"late").is_err() && process.remove_file(Path::new("/a")).is_err());
    assert_eq!(read(&disk, "/a").unwrap(), b"unsynced");
    assert_eq!((disk.bytes_read(), disk.open_handles()), (8, 0));
    assert_ne!(disk.fingerprint(), before);
    disk.lock(Path::new("/lock")).unwrap();
}

#[test]
fn a_sync_that_follows_a_failed_one_does_not_save_its_bytes() {
    let seen = outcomes(|disk| {
        let (file, other) = (create(disk, "/a"), create(disk, "/ab"));
        append(&file, b"xy").unwrap();
        disk.fail_next_sync("/a");
        other.sync().unwrap();
        assert!(file.sync().is_err());
        append(&file, b"z").unwrap();
        file.sync().unwrap();
        assert_eq!(read(disk, "/a").unwrap(), b"xyz");
        disk.power_cut();
        read(disk, "/a").unwrap()
    });
    assert_eq!(seen, [b"\0\0z".to_vec()].into());
}

#[test]
fn a_failed_write_fails_once() {
    let disk = SimDisk::new(0);
    let file = create(&disk, "/a");
    disk.fail_next_write("/");
    assert!(append(&file, b"a").is_err() && append(&file, b"a").is_ok());
}

#[test]
fn a_full_disk_stores_what_fits_and_frees_a_file_when_it_is_closed() {
    let disk = SimDisk::new(0);
    let (a, b) = (create(&disk, "/a"), create(&disk, "/b"));
    disk.set_capacity(Some(4));
    assert_eq!(append(&a, b"abcdef").unwrap_err().kind(), ErrorKind::StorageFull);
    assert_eq!(read(&disk, "/a").unwrap(), b"abcd");
    disk.remove_file(Path::new("/a")).unwrap();
    assert!(append(&b, b"x").is_err() && disk.create_dir(Path::new("/c")).is_err());
    drop(a);
    append(&b, b"x").unwrap();
}

#[test]
fn a_hung_write_holds_up_only_itself_until_a_release_or_a_kill() {
    for killed in [false, true] {
        let disk = SimDisk::new(0);
        let (a, b) = (create(&disk, "/a"), create(&disk, "/b"));
        disk.hang("/a");
        let writer = std::thread::spawn(move || append(&a, b"x"));
        disk.wait_until_hanging();
        append(&b, b"y").unwrap();
        assert_eq!(read(&disk, "/a").unwrap(), b"");
        if killed {
            disk.kill()
        } else {
            disk.release("/a")
        }
        assert_eq!(writer.join().unwrap().is_err(), killed);
        assert_eq!(disk.hanging(), 0);
    }
}

#[test]
fn a_disk_that_ignores_case_keeps_the_first_spelling() {
    let disk = SimDisk::new(0);
    disk.ignore_case();
    append(&create(&disk, "/Ab"), b"x").unwrap();
    assert_eq!(create(&disk, "/aB").size().unwrap(), 1);
    assert_eq!(disk.list(Path::new("/")).unwrap()[0].name, "Ab");
}

#[test]
fn a_cold_page_would_block_until_it_has_been_read() {
    let disk = SimDisk::new(0);
    let file = create(&disk, "/a");
    append(&file, &[1; 8192]).unwrap();
    let blocks =
        |at| file.read_cached_at(&mut [0], at).is_err_and(|e| e.kind() == ErrorKind::WouldBlock);
    disk.set_cold(true);
    assert!(blocks(0));
    file.read_at(&mut [0], 0).unwrap();
    assert!(!blocks(0) && blocks(4096));
    disk.set_cold(true);
    assert!(blocks(0));
}

#[test]
fn handles_are_limited_and_mappings_need_none() {
    let disk = SimDisk::new(0);
    disk.limit_handles(1);
    let _mapping = create(&disk, "/a").map(0).unwrap();
    let _file = create(&disk, "/a");
    assert!(disk.open(Path::new("/a"), OpenMode::Existing).is_err());
}
