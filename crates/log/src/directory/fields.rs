//! Small versioned text files with one name and value to a line.

use std::io::ErrorKind;
use std::path::Path;
use std::str::FromStr;

use super::DirectoryError;
use crate::disk::{Disk, read_file};

const MAX_FILE_BYTES: u64 = 64 * 1024;

/// A file's names and values. What is wrong with a damaged one comes out when a field is asked for.
pub(super) struct Fields(Result<Vec<(String, String)>, String>);

impl Fields {
    /// Reads a file whose `version` may be at most `supported`; none if it is missing.
    pub(super) fn read(
        disk: &dyn Disk,
        path: &Path,
        separator: char,
        supported: u32,
    ) -> Result<Option<Self>, DirectoryError> {
        let bytes = match read_file(disk, path, MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) => {
                return match error.kind() {
                    ErrorKind::NotFound => Ok(None),
                    ErrorKind::FileTooLarge => Ok(Some(Self(Err(error.to_string())))),
                    _ => Err(DirectoryError::io("read", path)(error)),
                };
            }
        };
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
        let pairs = lines.filter_map(|line| line.split_once(separator));
        let fields = Self(Ok(pairs.map(|(k, v)| (k.trim().into(), v.trim().into())).collect()));
        match fields.get("version") {
            Ok(found) if found > supported => {
                Err(DirectoryError::NewerFormat { path: path.to_owned(), found, supported })
            }
            Ok(_) => Ok(Some(fields)),
            Err(cause) => Ok(Some(Self(Err(cause)))),
        }
    }

    /// The one value of `name`, or what is wrong.
    pub(super) fn get<T: FromStr>(&self, name: &str) -> Result<T, String> {
        let mut found = self.0.as_ref().map_err(String::clone)?.iter().filter(|f| f.0 == name);
        match (found.next(), found.next()) {
            (None, _) => Err(format!("it has no {name}")),
            (Some(_), Some(_)) => Err(format!("it has more than one {name}")),
            (Some((_, text)), None) => text.parse().map_err(|_| format!("{text:?} is no {name}")),
        }
    }
}
