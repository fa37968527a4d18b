//! The first step of opening: finishing or undoing what a crash interrupted in the folder.
//! It is also the last step of a truncation.

use std::collections::BTreeMap;
use std::path::Path;

use klamm_protocol::Offset;

use crate::checkpoint::Checkpoint;
use crate::error::{Context, LogError};
use crate::names::{CHECKPOINT, GAPS, Name, Part, TRUNCATION};
use crate::storage::Storage;

/// The sizes of the segments' files.
pub(super) type Files = BTreeMap<(Offset, Part), u64>;

pub(in crate::log) struct Survey {
    pub(super) checkpoint: Option<Checkpoint>,
    pub(super) files: Files,
    pub(super) has_gaps: bool,
}

/// Reads the folder, and leaves in it only the segments of the checkpoint and those after it.
pub(in crate::log) fn survey(storage: &Storage, folder: &Path) -> Result<Survey, LogError> {
    let entries = storage.with_descriptor(|disk| disk.list(folder)).doing("list", folder)?;
    let has = |name: &str| entries.iter().any(|entry| entry.name == name);
    let is_truncating = has(TRUNCATION);
    let name = [TRUNCATION, CHECKPOINT].into_iter().find(|name| has(name));
    let checkpoint = name.map(|name| Checkpoint::load(storage, folder.join(name))).transpose()?;
    let listed = checkpoint.as_ref().map_or(&[][..], |checkpoint| &checkpoint.segments);
    let find = |base: Offset| {
        listed.binary_search_by_key(&base, |summary| summary.base_offset).ok().map(|at| &listed[at])
    };

    let mut files = Files::new();
    let mut committed = Vec::new();
    let mut leftovers = Vec::new();
    for entry in &entries {
        match (Name::parse(&entry.name), entry.size) {
            (Some(Name::Segment(base, part)), Some(size)) => {
                files.insert((base, part), size);
            }
            (Some(Name::Staged { base, part, round }), Some(size)) => {
                match find(base).is_some_and(|summary| summary.round == round) {
                    true => committed.push((folder.join(&entry.name), base, part, size)),
                    false => leftovers.push(folder.join(&entry.name)),
                }
            }
            _ => {}
        }
    }
    files.extend(committed.iter().map(|&(_, base, part, size)| ((base, part), size)));

    // Retention may have left files before the first segment, the folder's or the checkpoint's,
    // and compaction the segments that it merged into an earlier one.
    let first = files.keys().find(|(_, part)| *part == Part::Log).map(|(base, _)| *base);
    let first = first.max(listed.first().map(|summary| summary.base_offset));
    let is_merged = |base: Offset| {
        let later = listed.partition_point(|summary| summary.base_offset < base);
        later.checked_sub(1).is_some_and(|at| listed[at].round > 0 && base < listed[at].end_offset)
    };
    let unwanted: Vec<(Offset, Part)> = (files.keys().copied())
        .filter(|&(base, part)| match is_truncating {
            // Its entries are gone, or are yet to be found again after the recovery point.
            _ if part == Part::Aborts && find(base).is_none_or(|it| !it.has(part)) => true,
            true => find(base).is_none(),
            false => is_merged(base) || first.is_some_and(|first| base < first),
        })
        .collect();
    for (base, part) in unwanted {
        files.remove(&(base, part));
        leftovers.push(part.path(folder, base));
    }

    if is_truncating || !committed.is_empty() || !leftovers.is_empty() {
        // The checkpoint that justifies all this may not be durable yet.
        storage.sync_dir(folder)?;
        for (staged, base, part, _) in committed {
            storage.rename(&staged, &part.path(folder, base))?;
        }
        for path in leftovers {
            storage.remove(&path)?;
            tracing::info!(?path, "removed a file left by a compaction, retention or truncation");
        }
        storage.sync_dir(folder)?;
    }
    if is_truncating {
        storage.rename(&folder.join(TRUNCATION), &folder.join(CHECKPOINT))?;
        storage.sync_dir(folder)?;
    }
    Ok(Survey { checkpoint, files, has_gaps: has(GAPS) })
}
