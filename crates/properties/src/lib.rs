//! Java `.properties` files, and suggestions for misspelt keys.
//!
//! Internal to Klamm: this API may change in any release.

mod encoding;
mod suggest;
mod syntax;
#[cfg(test)]
mod tests;

use std::io::{self, Read};

pub use encoding::decode;
pub use suggest::suggest;

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

/// Why a file cannot be read. Never quotes the file, which may hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it has more than {MAX_FILE_BYTES} bytes")]
    TooLarge,
    #[error("it is not text in UTF-8, UTF-16 or Latin-1")]
    NotText,
    #[error(
        "line {line} has a \\u that is not followed by a character's four hex digits: write \\\\ \
         for a backslash"
    )]
    Escape { line: usize },
}

/// Refuses the names that a block of PEM falls into when its lines are not joined. They would be
/// reported as unknown settings, and so show a private key.
pub fn check_for_loose_pem<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<(), String> {
    match names.any(|name| name.starts_with("-----END")) {
        true => Err("a value in PEM needs a backslash at the end of each line but its last".into()),
        false => Ok(()),
    }
}

/// Reads a file's keys and values, in order. A key may come more than once; Java keeps the last.
///
/// The syntax is Java's, with two allowances for what editors hide: the file may be in UTF-8 or
/// UTF-16 as well as Latin-1, and white space at the end of a line does not count.
pub fn read(file: impl Read) -> Result<Vec<(String, String)>, Error> {
    let mut bytes = Vec::new();
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(Error::TooLarge);
    }
    syntax::parse(&encoding::decode(&bytes).ok_or(Error::NotText)?)
}
