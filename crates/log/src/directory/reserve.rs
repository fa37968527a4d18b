//! Room that is held back in a file, so that a full node can still record a topic's deletion.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::names;
use crate::disk::{Disk, OpenMode, is_full};

/// How much of its volume a data directory holds back.
pub const RESERVE_BYTES: u64 = 4 * 1024 * 1024;

/// Returns whether there was a reserve to give up.
pub(super) fn release(disk: &dyn Disk, directory: &Path) -> io::Result<bool> {
    match disk.remove_file(&directory.join(names::RESERVE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        other => other.map(|()| true),
    }
}

/// Takes as much of the reserve as there is room for, and returns whether that is all of it. It is
/// never synced: the next start takes it again.
pub(super) fn restore(disk: &dyn Disk, directory: &Path) -> io::Result<bool> {
    let take = || {
        let file = disk.open(&directory.join(names::RESERVE), OpenMode::Create)?;
        let held = file.size()?;
        if held >= RESERVE_BYTES {
            return Ok(true);
        }
        let size = held.saturating_add(disk.space(directory)?.usable_bytes).min(RESERVE_BYTES);
        file.allocate(size).map(|()| size == RESERVE_BYTES)
    };
    take().or_else(|error| if is_full(&error) { Ok(false) } else { Err(error) })
}
