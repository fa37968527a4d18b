use std::fs;
use std::path::{Path, PathBuf};

use klamm::Blocking;
use klamm::admin::NewTopic;
use serde_json::json;
use tempfile::TempDir;

use super::{Bench, Ran, klamm, objects, run};

/// A segment of three batches of 70 bytes, each with one record, and its indexes.
fn segment() -> (TempDir, PathBuf) {
    let bench = Bench::start(1);
    bench.create(NewTopic::new("dense").config("index.interval.bytes", 1));
    let lines =
        (1..=3).map(|n| format!("{{\"timestamp\":{n}000,\"key\":\"k\",\"value\":\"{n}\"}}\n"));
    bench.run("produce --topic dense --json --sync", lines.collect::<String>()).ok();
    bench.cluster.stop(1).wait().unwrap();
    let (folder, name) = (tempfile::tempdir().unwrap(), format!("{:020}.log", 0));
    let (from, to) =
        (bench.cluster.directory().join("1/dense-0").join(&name), folder.path().join(name));
    for kind in ["log", "index", "timeindex"] {
        fs::copy(from.with_extension(kind), to.with_extension(kind)).unwrap();
    }
    (folder, to)
}

fn dump(file: &Path, flags: &str) -> Ran {
    let mut command = klamm(&format!("dump-log {flags} --files"));
    command.arg(file);
    run(command, b"")
}

fn change(file: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    edit(&mut bytes);
    fs::write(file, bytes).unwrap();
}

#[test]
fn it_prints_records_and_index_entries() {
    let (_folder, log) = segment();
    let last = "| offset: 2 CreateTime: 3000 keySize: 1 valueSize: 1 sequence: 2 headerKeys: [] \
                key: k payload: 3";
    assert_eq!(dump(&log, "--print-data-log").ok().lines().last(), Some(last));
    let printed = objects(&dump(&log, "--print-data-log --skip-record-metadata --json").ok());
    assert_eq!(printed[3], json!({"type": "record", "key": "k", "value": "1"}));
    assert_eq!((&printed[4]["position"], &printed[4]["valid"]), (&json!(70), &json!(true)));
    for (kind, entry) in [("index", "offset: 2 position: 140"), ("timeindex", "3000 offset: 2")] {
        let ran = dump(&log.with_extension(kind), "");
        assert_eq!(ran.stderr, "");
        assert!(ran.ok().trim_end().ends_with(entry));
    }
}

#[test]
fn damage_is_reported_and_the_rest_is_still_read() {
    let (_folder, log) = segment();
    change(&log, |bytes| bytes.truncate(200));
    let torn = dump(&log, "").ok();
    assert!(torn.ends_with("Found 60 invalid bytes at the end of 00000000000000000000.log\n"));
    dump(&log.with_extension("index"), "").fails_with(&["no batch at position 140"]);
    let missing = dump(&log.with_extension("timeindex"), "--verify-index-only").stderr;
    assert!(missing.ends_with("Indexed offset: 2, found log offset: -1\n"), "{missing}");

    change(&log, |bytes| bytes[61] = 0x7e);
    let printed = dump(&log, "--print-data-log").fails_with(&["the batch at 0: "]);
    assert!(printed.contains("isvalid: false") && printed.contains("payload: 2"), "{printed}");

    change(&log, |bytes| bytes[70..].fill(0));
    dump(&log, "").fails_with(&["the 130 bytes from position 70 do not start with a batch"]);
    dump(&log.with_file_name("gone.log"), "").fails_with(&["gone.log: No such file"]);
    dump(&log, "--cluster-metadata-decoder").fails_with(&["--cluster-metadata-decoder is not"]);
}

#[test]
fn no_changed_byte_makes_it_crash() {
    let (folder, log) = segment();
    let mut command = klamm("dump-log --offsets-decoder --files");
    let whole = fs::read(&log).unwrap();
    for (at, byte) in (0..70).flat_map(|at| [0x00, 0x30, 0x7f, 0xff].map(|byte| (at, byte))) {
        let copy = folder.path().join(format!("0.{at}-{byte}.log"));
        fs::write(&copy, [&whole[..at], &[byte], &whole[at + 1..]].concat()).unwrap();
        for kind in ["index", "timeindex"] {
            fs::copy(log.with_extension(kind), copy.with_extension(kind)).unwrap();
        }
        command.args(["log", "index", "timeindex"].map(|kind| copy.with_extension(kind)));
    }
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.ends_with("of 840 files could not be read in full\n"), "{said}");
}

#[test]
fn it_prints_the_aborted_index_and_reports_a_damaged_entry() {
    let entry = |first: i64| {
        let fields = [7, first, first + 1, first + 2].map(i64::to_be_bytes);
        let body = [&[0, 0], fields.as_flattened()].concat();
        [&body[..], &crc_fast::crc32_iscsi(&body).to_be_bytes()].concat()
    };
    let folder = tempfile::tempdir().unwrap();
    let index = folder.path().join(format!("{:020}.aborted", 0));
    fs::write(&index, [entry(0), entry(2)].concat()).unwrap();
    let last = "version: 0 producerId: 7 firstOffset: 2 lastOffset: 3 lastStableOffset: 4";
    assert_eq!(dump(&index, "").ok().lines().last(), Some(last));
    change(&index, |bytes| bytes[9] ^= 1);
    let damaged = dump(&index, "");
    assert!(damaged.stderr.contains("damaged at byte 0") && damaged.stdout.contains(last));
}

#[test]
fn a_folder_is_refused() {
    dump(tempfile::tempdir().unwrap().path(), "").fails_with(&["it is a folder"]);
}
