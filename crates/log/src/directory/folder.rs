//! One partition's folder, as far as the data directory cares: Kafka's `partition.metadata`.

use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};

use klamm_protocol::{PartitionIndex, Uuid};

use super::DirectoryError;
use super::fields::Fields;
use crate::disk::{Disk, Entry, OpenMode};

const ID_FILE: &str = "partition.metadata";
const VERSION: u32 = 0;

/// Where a partition is stored. The topic's name in the path is only for people to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionFolder {
    pub topic_id: Uuid,
    pub index: PartitionIndex,
    pub path: PathBuf,
}

/// What a folder that is named like a partition's turns out to be.
pub(super) enum Finding {
    Partition(Uuid),
    /// It has no topic id and nothing else either.
    Blank,
    /// Somebody's own, such as `backup-2031`.
    Unrelated,
}

/// Makes the folder and its id file, whose path it returns, and syncs nothing.
pub(super) fn create(disk: &dyn Disk, path: &Path, topic_id: Uuid) -> io::Result<PathBuf> {
    disk.create_dir(path)?;
    let file = path.join(ID_FILE);
    let text = format!("version: {VERSION}\ntopic_id: {topic_id}");
    disk.open(&file, OpenMode::Overwrite)?.write_at(&[IoSlice::new(text.as_bytes())], 0)?;
    Ok(file)
}

pub(super) fn examine(disk: &dyn Disk, path: &Path) -> Result<Finding, DirectoryError> {
    let cause = match Fields::read(disk, &path.join(ID_FILE), ':', VERSION)? {
        None => format!("{ID_FILE} is missing"),
        Some(fields) => match fields.get("topic_id") {
            Ok(topic_id) => return Ok(Finding::Partition(topic_id)),
            Err(cause) => format!("{ID_FILE} is damaged ({cause})"),
        },
    };
    let files = disk.list(path).map_err(DirectoryError::io("read", path))?;
    if files.iter().all(|file| file.name == ID_FILE) {
        Ok(Finding::Blank)
    } else if files.iter().any(is_partition_file) {
        Err(DirectoryError::UnknownTopic { path: path.to_owned(), cause })
    } else {
        Ok(Finding::Unrelated)
    }
}

/// The id file, or one that is named for an offset, as segments and their indexes are.
pub(super) fn is_partition_file(entry: &Entry) -> bool {
    entry.name == ID_FILE || entry.name.bytes().take_while(u8::is_ascii_digit).count() == 20
}
