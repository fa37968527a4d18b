//! The records of control batches: the ends of transactions, and KRaft's own.

use anyhow::{Context, Result};
use klamm_protocol::record::Record;
use klamm_protocol::wire::Message;
use serde_json::{Value, json};

use crate::records::internal::split;
use crate::records::object::Object;
use layout::{EndMarker, KRaftVersion, LeaderChange, SnapshotHeader, Voters};

/// Each follows a version of two bytes.
#[allow(unreachable_pub, reason = "the macro makes public structs")]
mod layout {
    use klamm_protocol::Uuid;

    klamm_protocol::wire_structs! {
        EndMarker(0..=0, flexible i16::MAX) {
            coordinator_epoch: i32 [0],
        }

        LeaderChange(0..=1, flexible 0) {
            leader: i32 [0..],
            voters: Vec<Elector> [0..],
            granting: Vec<Elector> [0..],
        }

        Elector {
            id: i32 [0..],
            directory: Uuid [1..],
        }

        SnapshotHeader(0..=0, flexible 0) {
            last_timestamp: i64 [0],
        }

        KRaftVersion(0..=0, flexible 0) {
            level: i16 [0],
        }

        Voters(0..=0, flexible 0) {
            voters: Vec<Voter> [0],
        }

        Voter {
            id: i32 [0],
            directory: Uuid [0],
            endpoints: Vec<Endpoint> [0],
            levels: Levels [0],
        }

        Endpoint {
            name: String [0],
            host: String [0],
            port: i16 [0],
        }

        Levels {
            least: i16 [0],
            greatest: i16 [0],
        }
    }
}

#[derive(Debug)]
pub(super) struct Control {
    pub(super) text: String,
    pub(super) json: Value,
}

impl Control {
    pub(super) fn read(record: &Record<'_>) -> Result<Control> {
        let key =
            record.key.and_then(|key| key.get(2..)).context("a control record has no type")?;
        let kind = split(key).context("a control record's type")?.0;
        if !(0..=6).contains(&kind) {
            let text = format!("controlType: UNKNOWN({kind})");
            return Ok(Control { text, json: json!({"type": kind}) });
        }
        let (version, body) = split(record.value.unwrap_or_default()).context("its value")?;
        let object = Object::new().with("version", version);
        let (label, object) = match kind {
            0 | 1 => {
                let name = if kind == 0 { "ABORT" } else { "COMMIT" };
                let epoch = EndMarker::decode(&body, 0)?.coordinator_epoch;
                let text = format!("endTxnMarker: {name} coordinatorEpoch: {epoch}");
                return Ok(Control {
                    text,
                    json: json!({"type": name, "coordinator_epoch": epoch}),
                });
            }
            2 => {
                ("LeaderChange:", leader_change(object, Message::decode(&body, version)?, version))
            }
            3 => {
                let time = SnapshotHeader::decode(&body, version)?.last_timestamp;
                ("SnapshotHeader", object.with("lastContainedLogTimestamp", time))
            }
            4 => ("SnapshotFooter", object),
            5 => {
                let level = KRaftVersion::decode(&body, version)?.level;
                ("KRaftVersion", object.with("kRaftVersion", level))
            }
            _ => {
                let voters = Voters::decode(&body, version)?.voters.into_iter();
                ("KRaftVoters", object.with_list("voters", voters.map(voter)))
            }
        };
        let json = json!({"type": label.trim_end_matches(':'), "data": object});
        Ok(Control { text: format!("{label} {object}"), json })
    }
}

fn leader_change(object: Object, change: LeaderChange, version: i16) -> Object {
    let elector = |one: layout::Elector| {
        let object = Object::new().with("voterId", one.id);
        object.with_if(version >= 1, "voterDirectoryId", one.directory.to_string())
    };
    object
        .with("leaderId", change.leader)
        .with_list("voters", change.voters.into_iter().map(elector))
        .with_list("grantingVoters", change.granting.into_iter().map(elector))
}

fn voter(voter: layout::Voter) -> Object {
    let endpoint = |at: layout::Endpoint| {
        Object::new().with("name", at.name).with("host", at.host).with("port", at.port as u16)
    };
    let levels = Object::new()
        .with("minSupportedVersion", voter.levels.least)
        .with("maxSupportedVersion", voter.levels.greatest);
    Object::new()
        .with("voterId", voter.id)
        .with("voterDirectoryId", voter.directory.to_string())
        .with_list("endpoints", voter.endpoints.into_iter().map(endpoint))
        .with_object("kRaftVersionFeature", levels)
}
