//! The mark of a clean shutdown: every record was synced, so the node has lost none.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::fields::Fields;
use super::{DirectoryError, names};
use crate::disk::{Disk, replace_file};

const VERSION: u32 = 0;

pub(super) fn write(disk: &dyn Disk, directory: &Path, broker_epoch: i64) -> io::Result<()> {
    let text = format!("version={VERSION}\nbroker.epoch={broker_epoch}\n");
    replace_file(disk, &directory.join(names::CLEAN), text.as_bytes())
}

/// Reads the mark and removes it, durably once the directory is synced. A damaged one is as none.
pub(super) fn take(disk: &dyn Disk, directory: &Path) -> Result<Option<i64>, DirectoryError> {
    let path = directory.join(names::CLEAN);
    let Some(fields) = Fields::read(disk, &path, '=', VERSION)? else { return Ok(None) };
    match disk.remove_file(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(DirectoryError::io("remove", &path)(error))
        }
        _ => Ok(fields.get("broker.epoch").ok()),
    }
}
