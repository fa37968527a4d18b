//! Copies a data directory into `tests/kept` and out of it, byte for byte.
//!
//! The room that a node holds back is megabytes of zeros. So a file that ends in many is kept
//! without them, and `<name>.lengths` says how long it was.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::server::contents;

const MANY_ZEROS: usize = 1024;

pub(super) fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/kept").join(name)
}

pub(super) fn keep(data: &Path, name: &str) {
    fs::create_dir(path(name)).unwrap();
    let mut lengths = String::new();
    copy(data, &path(name), |file, bytes| {
        let used = bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        if bytes.len() - used >= MANY_ZEROS {
            lengths += &format!("{} {}\n", bytes.len(), file.display());
            bytes.truncate(used);
        }
    });
    fs::write(path(&format!("{name}.lengths")), lengths).unwrap();
    let copied = restore(name);
    assert!(contents(data).into_values().eq(contents(copied.path()).into_values()));
}

pub(super) fn restore(name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    copy(&path(name), folder.path(), |_, _| ());
    for line in fs::read_to_string(path(&format!("{name}.lengths"))).unwrap().lines() {
        let (length, file) = line.split_once(' ').unwrap();
        let file = File::options().write(true).open(folder.path().join(file)).unwrap();
        file.set_len(length.parse().unwrap()).unwrap();
    }
    folder
}

fn copy(from: &Path, to: &Path, mut edit: impl FnMut(&Path, &mut Vec<u8>)) {
    for (source, mut bytes) in contents(from) {
        let name = source.strip_prefix(from).unwrap();
        if source.is_dir() {
            assert!(source.read_dir().unwrap().next().is_some(), "git would lose {name:?}");
            fs::create_dir(to.join(name)).unwrap();
        } else {
            edit(name, &mut bytes);
            fs::write(to.join(name), bytes).unwrap();
        }
    }
}
