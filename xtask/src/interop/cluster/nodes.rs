//! Describing the nodes, and changing which there are.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Rig, SIDES, Side, same};
use crate::interop::process::eventually;
use crate::interop::tools::Output;

pub(super) fn describe(rig: &mut Rig<'_>) -> Result<()> {
    rig.both("cluster cluster-id", "Cluster ID: ")?;
    let third = rig.cluster.address(3);
    rig.both(
        "cluster list-endpoints",
        &format!("3 127.0.0.1 {} rack-3 unfenced broker", third.port()),
    )?;
    // Offsets and times move on between two runs.
    let no_numbers = |text: &str| {
        let line = |line: &str| match line.split_once(':') {
            Some((title @ ("HighWatermark" | "MaxFollowerLag" | "MaxFollowerLagTimeMs"), rest)) => {
                format!("{title}{}\n", rest.replace(|c: char| c.is_ascii_digit(), ""))
            }
            _ => format!("{line}\n"),
        };
        String::from_iter(text.lines().map(line))
    };
    rig.both_but("cluster describe --status", r#"CurrentVoters: [{"id": 1, "#, no_numbers)?;
    let same_width = |text: &str| text.replace(|c: char| c.is_ascii_digit(), " ");
    rig.both_but("cluster describe --replication", "Follower", same_width)?;
    for side in SIDES {
        rig.run(side, "cluster describe --replication --human-readable")?.ok()?.says(" ms ago ")?;
    }
    Ok(())
}

/// A broker joins, takes replicas, is emptied and is unregistered, once for each tool.
pub(super) fn retire(rig: &mut Rig<'_>) -> Result<()> {
    for side in SIDES {
        let id = rig.cluster.add_broker()?;
        let topic = format!("retired-{id}");
        rig.until("cluster list-endpoints", &format!("rack-{id} unfenced"))?;
        rig.create(&topic, &format!("{id}:1,2:{id},1:3"), 100)?;
        let verify = format!("reassign --verify --empty-broker {id}");
        eventually(|| rig.ours(&verify)?.says("holds 2 replicas, 0 being moved.").map(drop))?;
        rig.ours(&format!("reassign --execute --empty-broker {id} --throttle 100000000"))?
            .ok()?
            .says(&format!("reassignments for {topic}-0,{topic}-1 "))?;
        rig.until(&verify, &format!("Broker {id} holds no replicas."))?;
        eventually(|| {
            rig.ours(&verify)?;
            let described = rig.ours(&format!("topics --describe --topic {topic}"))?;
            described
                .says("ReplicationFactor: 2 ")?
                .says("Replicas: 1,3 ")?
                .omits("throttled")
                .map(drop)
        })?;

        rig.cluster.stop(id)?;
        let unregister = format!("cluster unregister --id {id}");
        same(
            &format!("Broker {id} is no longer registered.\n"),
            &rig.run(side, &unregister)?.ok()?.stdout,
        )?;
        eventually(|| {
            let listed = rig.run(side, "cluster list-endpoints --include-fenced-brokers")?.ok()?;
            listed.omits(&format!("rack-{id}")).map(drop)
        })?;
        rig.count(&topic, 100)?;
    }
    Ok(())
}

fn voters_now(rig: &Rig<'_>, ids: &[i64]) -> Result<Vec<Value>> {
    eventually(|| {
        let status = rig.ours("cluster describe --status --json")?.ok()?.stdout;
        let status: Value = serde_json::from_str(&status)?;
        let voters = status["voters"].as_array().context("no voters")?;
        let found = Vec::from_iter(voters.iter().filter_map(|voter| voter["id"].as_i64()));
        (found == ids).then(|| voters.clone()).with_context(|| format!("the voters are {found:?}"))
    })
}

/// Each tool takes controller 3's vote away and gives it back.
pub(super) fn voters(rig: &mut Rig<'_>) -> Result<()> {
    let voter = &voters_now(rig, &[1, 2, 3])?[2];
    let directory_id = voter["directory_id"].as_str().context("no directory id")?;
    let endpoint = voter["endpoints"][0].as_str().context("no endpoint")?;
    // Kafka's tool reads the directory's id from a file that only Kafka's nodes write.
    rig.file(
        "meta.properties",
        &format!("version=1\nnode.id=3\ncluster.id=x\ndirectory.id={directory_id}\n"),
    )?;
    let mut printed = Vec::new();
    for side in SIDES {
        let directory =
            if side == Side::Kafkas { rig.folder.path() } else { rig.cluster.data_dir(3) };
        rig.file(
            "3.properties",
            &format!(
                "node.id=3\nprocess.roles=broker,controller\nlisteners={endpoint}\n\
             controller.listener.names=CONTROLLER\nlog.dirs={}\n",
                directory.display()
            ),
        )?;
        let mut transcript = String::new();
        let remove = format!("cluster remove-controller -i 3 -d {directory_id}");
        let add = match side {
            Side::Kafkas => "cluster --command-config 3.properties add-controller",
            Side::Klamms => "cluster add-controller --command-config 3.properties",
        };
        for (line, voters) in [
            (format!("{remove} --dry-run"), &[1, 2, 3][..]),
            (remove, &[1, 2]),
            (format!("{add} --dry-run"), &[1, 2]),
            (add.to_owned(), &[1, 2, 3]),
        ] {
            transcript += &rig.run(side, &line)?.ok()?.stdout;
            voters_now(rig, voters)?;
        }
        printed.push(transcript);
    }
    same(&printed[0], &printed[1])
}

/// Two of the three nodes lose their disks.
pub(super) fn recover(rig: &mut Rig<'_>) -> Result<()> {
    rig.create("survivor", "2:3:1", 100)?;
    rig.until("topics --describe --topic survivor", "Isr: 2,3,1 ")?;
    let recover = |rig: &Rig<'_>, flags: &[&str]| {
        let mut klamm = rig.klamm.command();
        Output::of(
            klamm
                .args(["cluster", "recover", "--data-dir"])
                .arg(rig.cluster.data_dir(1))
                .args(flags),
        )
    };
    recover(rig, &["--force"])?.says("in use")?;
    (1..=3).try_for_each(|id| rig.cluster.kill(id))?;
    (2..=3).try_for_each(|id| std::fs::remove_dir_all(rig.cluster.data_dir(id)))?;
    recover(rig, &[])?.says("add --force")?;
    recover(rig, &["--force"])?.ok()?.says("Node 1 is now the only voter")?.says("[2, 3]")?;

    rig.cluster.restart(1)?;
    voters_now(rig, &[1])?;
    (2..=3).try_for_each(|id| rig.cluster.restart(id))?;
    rig.count("survivor", 100)?;
    eventually(|| {
        rig.ours("topics --describe --under-replicated-partitions")?
            .ok()?
            .omits("survivor")
            .map(drop)
    })
}
