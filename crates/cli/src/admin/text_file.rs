//! Reading a file that a person wrote.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Room for a few hundred thousand partitions.
const MAX_BYTES: u64 = 32 << 20;

/// Its text, from UTF-8, UTF-16 or Latin-1, without a byte order mark.
pub(super) fn read(path: &Path) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        let size = File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(size as u64 <= MAX_BYTES, "it has more than {MAX_BYTES} bytes");
        let text = klamm_properties::decode(&bytes).context("it is not text")?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    };
    read().with_context(|| format!("cannot read {path:?}"))
}
