use std::fs;
use std::path::PathBuf;

use futures_util::FutureExt;
use tempfile::TempDir;

use super::*;
use crate::{Blocking, Error};

const TEXT: &str =
    "klamm-offsets 1\norders 0 1500\norders 1 1377 epoch=4 metadata=batch%2017\nend 6d49497f\n";

fn orders(partition: i32) -> TopicPartition {
    TopicPartition::new("orders", partition)
}

fn sample() -> Offsets {
    let second = Offset::new(1377).with_leader_epoch(4).with_metadata("batch 17");
    Offsets::from([(orders(0), 1500.into()), (orders(1), second)])
}

fn one(offset: impl Into<Offset>) -> Offsets {
    Offsets::from([(orders(0), offset.into())])
}

fn load(store: &dyn OffsetStore) -> Offsets {
    store.load(&[0, 1, 2].map(orders)).wait().unwrap()
}

fn place() -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("offsets.txt");
    (directory, path)
}

fn open(path: &std::path::Path) -> Result<FileStore, Error> {
    FileStore::open(path).wait()
}

#[test]
fn a_save_replaces_its_own_partitions_and_a_load_gives_only_what_was_asked() {
    let (_directory, path) = place();
    let stores: [Arc<dyn OffsetStore>; 2] =
        [Arc::new(MemoryStore::new()), Arc::new(open(&path).unwrap())];
    for store in stores {
        assert_eq!(load(&store), Offsets::new());
        store.save(&sample()).wait().unwrap();
        store.save(&one(3)).wait().unwrap();
        assert_eq!(load(&store), sample().into_iter().chain(one(3)).collect());
        assert_eq!(store.load(&[orders(0)]).wait().unwrap(), one(3));
    }
}

#[test]
fn the_file_is_the_documented_text_and_any_metadata_survives_it() {
    let (directory, _) = place();
    let path = directory.path().join("not/there/yet");
    open(&path).unwrap().save(&sample()).wait().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), TEXT);

    let odd = one(Offset::new(i64::MAX).with_metadata(" 100%41\r\nend\n# é\u{2028}\0="));
    open(&path).unwrap().save(&odd).wait().unwrap();
    assert_eq!(load(&open(&path).unwrap())[&orders(0)], odd[&orders(0)]);
}

#[test]
fn a_file_that_an_editor_saved_reads_like_a_clean_one() {
    let windows = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
    for bytes in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        TEXT.replace('\n', "\r").into_bytes(),
        TEXT.replace(' ', " \t").replace('\n', " \n\n# a note\n ").into_bytes(),
        TEXT.replace(" 6d49497f\n", "").into_bytes(),
    ] {
        assert_eq!(format::parse(&bytes), Ok(sample()), "{}", bytes.escape_ascii());
    }
}

#[test]
fn a_bad_file_is_refused_with_its_cause_and_left_as_it_is() {
    let (_directory, path) = place();
    for (text, cause) in [
        (String::new(), "it is empty"),
        ("\0".repeat(90), "it is not text"),
        ("orders 0 1500\n".into(), "does not start with"),
        (TEXT.replace("offsets 1", "offsets 2"), "it has version 2"),
        (TEXT.replace("1500", "1900"), "do not match its checksum"),
        (TEXT.replace("orders 0 1500\n", ""), "do not match its checksum"),
        (TEXT.replace("1500", "1,500"), "line 2: the offset \"1,500\""),
        (TEXT.replace("1500", "-1"), "line 2: the offset -1 of orders-0 is negative"),
        (TEXT.replace("orders 1", "orders 0"), "line 3: orders-0 is there twice"),
        (TEXT.replace("%2017", "%2"), "line 3: the metadata"),
        (TEXT.replace("epoch", "epoc"), "line 3: \"epoc=4\""),
        (TEXT.repeat(2), "line 5 comes after"),
    ] {
        fs::write(&path, &text).unwrap();
        let error = open(&path).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("offsets.txt"), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
    fs::File::create(&path).unwrap().set_len((64 << 20) + 1).unwrap();
    assert!(open(&path).unwrap_err().to_string().contains("more than the limit"));
}

#[test]
fn a_file_cut_anywhere_never_gives_other_offsets() {
    for len in 0..TEXT.len() {
        let read = format::parse(&TEXT.as_bytes()[..len]);
        assert!(read.is_err() || read == Ok(sample()), "cut at {len}: {read:?}");
    }
}

#[test]
fn a_second_store_is_kept_out_until_the_last_clone_is_dropped() {
    let (_directory, path) = place();
    let first = open(&path).unwrap();
    first.save(&sample()).wait().unwrap();
    let clone = first.clone();
    drop(first);
    assert!(open(&path).unwrap_err().to_string().ends_with("another store has it open"));
    drop(clone);
    assert_eq!(load(&open(&path).unwrap()), sample());
}

#[cfg(unix)]
#[test]
fn a_link_shares_the_lock_and_stays_a_link() {
    let (directory, path) = place();
    let link = directory.path().join("link");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    assert!(open(&link).unwrap_err().to_string().contains("leads nowhere"));
    fs::write(&path, TEXT).unwrap();
    let store = open(&link).unwrap();
    assert!(open(&path).is_err());
    store.save(&one(3)).wait().unwrap();
    assert!(link.is_symlink() && fs::read_to_string(&path).unwrap().contains("orders 0 3\n"));
}

#[test]
fn a_save_that_fails_changes_nothing() {
    let (_directory, path) = place();
    fs::write(&path, TEXT).unwrap();
    let store = open(&path).unwrap();
    let unreadable = Offsets::from([(orders(0), 1.into()), (("two words", 0).into(), 1.into())]);
    assert!(store.save(&unreadable).wait().unwrap_err().to_string().contains("two words"));
    fs::create_dir(path.with_added_extension("new")).unwrap();
    assert!(store.save(&one(3)).wait().unwrap_err().to_string().contains("offsets.txt"));
    assert_eq!((load(&store), fs::read_to_string(&path).unwrap()), (sample(), TEXT.into()));
}

#[test]
fn a_cancelled_save_never_overtakes_a_later_one() {
    let (_directory, path) = place();
    let store = open(&path).unwrap();
    for offset in 0..40 {
        store.save(&one(offset)).now_or_never();
    }
    store.save(&one(99)).wait().unwrap();
    drop(store);
    assert_eq!(load(&open(&path).unwrap()), one(99));
}
