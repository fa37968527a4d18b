//! `klamm cluster recover`, which works on a stopped node's files.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use klamm_log::directory::DataDir;
use klamm_log::disk::{Disk, OsDisk};
use serde_json::json;

use crate::admin::joined;
use crate::output::{Format, Output};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Stop every node first, and run it on one surviving voter only. Changes to the metadata that had \
not reached that voter are lost. Then start it, the brokers, and the other voters with empty disks.

Example:
  klamm cluster recover --data-dir /var/lib/klamm --force")]
pub(super) struct Recover {
    /// The voter's metadata.log.dir, or else the first of its log.dirs
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,

    /// Confirms that most voters are lost for good, and that every node is stopped
    #[arg(long)]
    force: bool,
}

impl Recover {
    pub(super) fn run(&self, format: Format) -> Result<()> {
        let (disk, path): (Arc<dyn Disk>, _) = (Arc::new(OsDisk), &self.data_dir);
        let identity = DataDir::inspect(&*disk, path)?;
        let node =
            identity.with_context(|| format!("no node has been started in {path:?}"))?.node_id;
        ensure!(
            self.force,
            "this would make node {node} the only voter, and lose what the others alone knew. If \
             they are lost for good and every node is stopped, add --force"
        );
        let locked = DataDir::open(disk.clone(), path.clone())?;
        // Opening took the mark of a clean stop, and no log is touched here.
        locked.clean_epoch().map(|epoch| locked.mark_clean(epoch)).transpose()?;
        let recovery = klamm_quorum::recover(&disk, &locked.metadata_path())?;
        let (cluster_id, offset) = (recovery.cluster_id.to_string(), recovery.offset);
        let dropped = Vec::from_iter(recovery.dropped_voters.iter().map(|id| id.0));
        Output::with(|out| match format.json {
            true => Ok(out.json(&json!({
                "cluster_id": cluster_id,
                "voter": node.0,
                "dropped_voters": dropped,
                "metadata_offset": offset,
            }))?),
            false => Ok(out.line(format_args!(
                "Node {node} is now the only voter of cluster {cluster_id}, with its metadata up \
                 to offset {offset}.\n\
                 Dropped voters: [{}]. Start each with empty directories, or unregister it.",
                joined(&dropped, ", ")
            ))?),
        })
    }
}
