//! Keeps the data directory of a `--nodes` cluster from being taken for another, and the reverse.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// Says how many nodes have their folders beside it. Those cannot tell: one may have been removed.
const MARKER: &str = "local-cluster.properties";
const DRAFT: &str = "local-cluster.properties.new";
const VERSION: &str = "0";

/// Fails if `directory` belongs to a local cluster that does not have `nodes` nodes. Says whether it
/// belongs to one that has.
pub(super) fn check(directory: &Path, nodes: u16) -> Result<bool> {
    let path = directory.join(MARKER);
    // Whatever is wrong with the directory itself is reported by those who go on to use it.
    if !path.exists() {
        return Ok(false);
    }
    let read = || klamm_properties::read(File::open(&path)?);
    let pairs = read().with_context(|| format!("cannot read {path:?}"))?;
    let value = |key: &str| {
        let found = pairs.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.trim());
        found.with_context(|| format!("{path:?} is damaged: it does not give {key}"))
    };
    ensure!(value("version")? == VERSION, "{path:?} was written by a newer release of Klamm");
    let found: u16 = value("nodes")?
        .parse()
        .with_context(|| format!("{path:?} is damaged: nodes is not a number"))?;
    ensure!(
        found == nodes,
        "data directory {directory:?} holds a cluster of {found} nodes: start it with \
         --nodes {found}, or choose another --data-dir"
    );
    Ok(true)
}

/// Makes a new or empty `directory` that of a cluster of `nodes` nodes, unless it is already.
pub(super) fn claim(directory: &Path, nodes: u16) -> Result<()> {
    if check(directory, nodes)? {
        return Ok(());
    }
    let cannot_use = || format!("cannot use data directory {directory:?}");
    match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        entries => {
            for entry in entries.with_context(cannot_use)? {
                let name = entry.with_context(cannot_use)?.file_name();
                if ![DRAFT, "lost+found", ".DS_Store"].iter().any(|harmless| name == *harmless) {
                    bail!(
                        "data directory {directory:?} holds {name:?}, and no cluster of --nodes: \
                         if it is one node's, leave out --nodes, or else choose another --data-dir"
                    );
                }
            }
        }
    }
    let mark = || {
        fs::create_dir_all(directory)?;
        let mut draft = File::create(directory.join(DRAFT))?;
        write!(draft, "version={VERSION}\nnodes={nodes}\n")?;
        draft.sync_all()?;
        fs::rename(directory.join(DRAFT), directory.join(MARKER))?;
        File::open(directory)?.sync_all()
    };
    mark().with_context(cannot_use)
}
