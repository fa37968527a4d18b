//! The names of the files in a partition's folder.

use std::path::{Path, PathBuf};

use klamm_protocol::Offset;

pub(crate) const CHECKPOINT: &str = "klamm.checkpoint";
/// The next checkpoint, while a truncation is under way. Segments that it does not list are to go.
pub(crate) const TRUNCATION: &str = "klamm.truncation";
/// An empty file, which says that batches were copied whose offsets do not follow one another.
pub(crate) const GAPS: &str = "klamm.gaps";

/// One of a segment's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Log,
    Index,
    TimeIndex,
    /// Only a segment in which a transaction was aborted has this one.
    Aborts,
}

impl Part {
    pub(crate) const ALL: [Part; 4] = [Part::Log, Part::Index, Part::TimeIndex, Part::Aborts];

    fn extension(self) -> &'static str {
        match self {
            Part::Log => "log",
            Part::Index => "index",
            Part::TimeIndex => "timeindex",
            Part::Aborts => "aborted",
        }
    }

    pub(crate) fn path(self, folder: &Path, base: Offset) -> PathBuf {
        folder.join(format!("{:020}.{}", base.0, self.extension()))
    }

    /// The name under which a round of compaction, or a truncation, writes the file.
    pub(crate) fn staged_path(self, folder: &Path, base: Offset, round: i64) -> PathBuf {
        self.path(folder, base).with_added_extension(format!("{round}.compacted"))
    }

    /// The name under which recovery keeps what it cut from a segment.
    pub(crate) fn cut_path(folder: &Path, base: Offset, now_ms: i64) -> PathBuf {
        Part::Log.path(folder, base).with_added_extension(format!("{now_ms}.cut"))
    }
}

/// What a file's name says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Name {
    Segment(Offset, Part),
    Staged { base: Offset, part: Part, round: i64 },
}

impl Name {
    /// None for a file that belongs to no segment.
    pub(crate) fn parse(name: &str) -> Option<Name> {
        let mut pieces = name.splitn(3, '.');
        let digits = pieces.next().filter(|digits| digits.len() == 20)?;
        let base = Offset::from_wire(digits.parse().ok()?)?;
        let extension = pieces.next()?;
        let part = Part::ALL.into_iter().find(|part| part.extension() == extension)?;
        let Some(rest) = pieces.next() else { return Some(Name::Segment(base, part)) };
        Some(Name::Staged { base, part, round: rest.strip_suffix(".compacted")?.parse().ok()? })
    }
}
