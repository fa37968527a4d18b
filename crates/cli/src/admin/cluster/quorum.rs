//! `klamm cluster describe`.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use klamm::Blocking;
use klamm::admin::{Quorum, QuorumMember};
use klamm_protocol::Uuid;
use serde_json::{Value, json};

use super::brokers::id_of;
use crate::admin::joined;
use crate::connect::Connect;
use crate::output::{Format, Output, plain};

#[derive(Debug, clap::Args)]
#[command(
    group = clap::ArgGroup::new("view").required(true),
    after_help = "Example:\n  klamm cluster describe --replication --human-readable"
)]
pub(super) struct Describe {
    /// A summary: the leader, the voters, and how far the slowest is behind
    #[arg(long, group = "view")]
    status: bool,

    /// A row for each node that copies the metadata
    #[arg(long, group = "view")]
    replication: bool,

    /// With --replication, says how long ago each time was
    #[arg(long, conflicts_with = "status")]
    human_readable: bool,
}

impl Describe {
    pub(super) fn run(&self, connect: &Connect, format: Format) -> Result<()> {
        let admin = connect.client()?.admin();
        let quorum = admin.describe_quorum().wait()?;
        let leader = quorum.voters().iter().find(|voter| voter.id() == quorum.leader());
        let leader = leader.context("the quorum's leader is stepping down; try again")?;
        Output::with(|out| match self.status {
            true => status(out, format, &id_of(&admin)?, &quorum, leader),
            false => self.replication(out, format, &quorum, leader),
        })
    }

    fn replication(
        &self,
        out: &mut Output,
        format: Format,
        quorum: &Quorum,
        leader: &QuorumMember,
    ) -> Result<()> {
        let followers = quorum.voters().iter().filter(|voter| voter.id() != leader.id());
        let members = [(leader, "Leader")]
            .into_iter()
            .chain(followers.map(|it| (it, "Follower")))
            .chain(quorum.observers().iter().map(|it| (it, "Observer")));
        if format.json {
            for (member, status) in members {
                let mut object = member_json(member);
                (object["lag"], object["status"]) = (lag(leader, member).into(), status.into());
                out.json(&object)?;
            }
            return Ok(());
        }
        let now_ms = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
        let time = |timestamp: Option<i64>| match timestamp {
            // The leader's clock may be ahead of this one.
            Some(ms) if self.human_readable => format!("{} ms ago", (now_ms - ms).max(0)),
            ms => ms.unwrap_or(-1).to_string(),
        };
        let titles = [
            "NodeId",
            "DirectoryId",
            "LogEndOffset",
            "Lag",
            "LastFetchTimestamp",
            "LastCaughtUpTimestamp",
            "Status",
        ];
        let mut rows = vec![titles.map(str::to_owned)];
        rows.extend(members.map(|(it, status)| {
            [
                it.id().to_string(),
                it.directory_id().unwrap_or_else(|| Uuid::ZERO.to_string()),
                end(it).to_string(),
                lag(leader, it).to_string(),
                time(it.last_fetch_timestamp()),
                time(it.last_caught_up_timestamp()),
                status.to_owned(),
            ]
        }));
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let widths = Vec::from_iter((0..titles.len()).map(width));
        for row in &rows {
            let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}\t"));
            out.line(joined(cells, ""))?;
        }
        Ok(())
    }
}

fn status(
    out: &mut Output,
    format: Format,
    cluster_id: &str,
    quorum: &Quorum,
    leader: &QuorumMember,
) -> Result<()> {
    let slowest = quorum.voters().iter().min_by_key(|voter| end(voter)).unwrap_or(leader);
    let times = leader.last_caught_up_timestamp().zip(slowest.last_caught_up_timestamp());
    let lag_ms =
        if slowest == leader { Some(0) } else { times.map(|(ahead, behind)| ahead - behind) };
    if format.json {
        return Ok(out.json(&json!({
            "cluster_id": cluster_id,
            "leader": quorum.leader(),
            "leader_epoch": quorum.leader_epoch(),
            "high_watermark": quorum.high_watermark(),
            "max_follower_lag": lag(leader, slowest),
            "max_follower_lag_ms": lag_ms,
            "voters": Vec::from_iter(quorum.voters().iter().map(member_json)),
            "observers": Vec::from_iter(quorum.observers().iter().map(member_json)),
        }))?);
    }
    let list =
        |members: &[QuorumMember]| format!("[{}]", joined(members.iter().map(summary), ", "));
    for (title, value) in [
        ("ClusterId:", cluster_id.to_owned()),
        ("LeaderId:", quorum.leader().to_string()),
        ("LeaderEpoch:", quorum.leader_epoch().to_string()),
        ("HighWatermark:", quorum.high_watermark().unwrap_or(-1).to_string()),
        ("MaxFollowerLag:", lag(leader, slowest).to_string()),
        ("MaxFollowerLagTimeMs:", lag_ms.unwrap_or(-1).to_string()),
        ("CurrentVoters:", list(quorum.voters())),
        ("CurrentObservers:", list(quorum.observers())),
    ] {
        out.line(format_args!("{title:24}{}", plain(&value)))?;
    }
    Ok(())
}

fn end(member: &QuorumMember) -> i64 {
    member.log_end_offset().unwrap_or(-1)
}

fn lag(leader: &QuorumMember, member: &QuorumMember) -> i64 {
    end(leader).saturating_sub(end(member))
}

/// JSON, with the spaces and in the order that Kafka's tool has.
fn summary(member: &QuorumMember) -> String {
    let mut fields = vec![format!(r#""id": {}"#, member.id())];
    fields.extend(member.directory_id().map(|id| format!(r#""directoryId": "{id}""#)));
    if !member.endpoints().is_empty() {
        let endpoints = member.endpoints().iter().map(|it| Value::from(it.to_string()));
        fields.push(format!(r#""endpoints": [{}]"#, joined(endpoints, ", ")));
    }
    format!("{{{}}}", fields.join(", "))
}

fn member_json(member: &QuorumMember) -> Value {
    json!({
        "id": member.id(),
        "directory_id": member.directory_id(),
        "endpoints": Vec::from_iter(member.endpoints().iter().map(ToString::to_string)),
        "log_end_offset": member.log_end_offset(),
        "last_fetch_timestamp": member.last_fetch_timestamp(),
        "last_caught_up_timestamp": member.last_caught_up_timestamp(),
    })
}
