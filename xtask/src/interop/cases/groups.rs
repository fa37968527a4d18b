//! Clients in consumer groups.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use crate::interop::client::Client;
use crate::interop::member::{
    COOPERATIVE, EAGER, Event, Member, Membership, SERVER_UNIFORM, STICKY,
};
use crate::interop::process::eventually;
use crate::interop::record::{self, Record};
use crate::interop::stage::{GROUP_TOOL, Stage};

const PARTITIONS: usize = 10;

/// One record for each partition, at `offset`.
fn produce_round(stage: &Stage, topic: &str, offset: usize) -> Result<Vec<Record>> {
    let records: Vec<Record> = (0..PARTITIONS).map(|p| Record::at(p, offset)).collect();
    Client::FranzGo.produce(stage, topic, &records)?;
    Ok(records)
}

pub(super) fn resumes(stage: &Stage, topic: &str, client: Client) -> Result<()> {
    stage.create_topic(topic, PARTITIONS, &[])?;
    for offset in 0..2 {
        let records = produce_round(stage, topic, offset)?;
        Member::alone(stage, client, topic)?.reads(&records)?;
        let group = format!("{topic}-{}", client.name());
        stage.await_commits(&group, topic, &[offset + 1; PARTITIONS])?;
    }
    Ok(())
}

pub(super) fn eager(stage: &Stage, name: &str) -> Result<()> {
    let mut group = Group::new(stage, name, EAGER, false)?;
    let founder = group.grow_and_shrink()?;
    let everything = Event::Revoked((0..PARTITIONS).collect());
    ensure!(founder.contains(&everything), "the founder never gave up everything: {founder:?}");
    Ok(())
}

pub(super) fn cooperative(stage: &Stage, name: &str) -> Result<()> {
    let mut group = Group::new(stage, name, COOPERATIVE, false)?;
    let founder = group.grow_and_shrink()?;
    let everything = Event::Revoked((0..PARTITIONS).collect());
    ensure!(!founder.contains(&everything), "the founder gave up everything: {founder:?}");
    Ok(())
}

/// Each is restarted in turn.
pub(super) fn static_members(
    stage: &Stage,
    name: &str,
    assignor: &str,
    clients: &[Client],
) -> Result<()> {
    let mut group = Group::new(stage, name, assignor, true)?;
    group.join(clients)?;
    for &client in clients {
        let partitions = group.members[0].partitions();
        group.remove(0)?;
        let before: Vec<_> = group.members.iter().map(Member::events).collect();
        group.join(&[client])?;
        let (restarted, others) = group.members.split_last().context("it has just joined")?;
        ensure!(restarted.partitions() == partitions, "not as before: {}", restarted.describe());
        for (other, before) in others.iter().zip(before) {
            let name = client.name();
            ensure!(other.events() == before, "{name} restarted, and {}", other.describe());
        }
    }
    group.close()
}

/// The clients join in this order. In a classic group, the first is the leader throughout.
pub(super) fn shared(stage: &Stage, name: &str, assignor: &str, clients: &[Client]) -> Result<()> {
    let mut group = Group::new(stage, name, assignor, false)?;
    let shares = |group: &Group| group.members.iter().map(Member::partitions).collect::<Vec<_>>();
    let check_stickiness = |few: Vec<BTreeSet<usize>>, many: Vec<BTreeSet<usize>>| {
        let stuck = few.iter().zip(&many).all(|(large, small)| small.is_subset(large));
        let must_stick = [STICKY, COOPERATIVE, SERVER_UNIFORM].contains(&assignor);
        ensure!(stuck || !must_stick, "partitions moved needlessly between {few:?} and {many:?}");
        Ok(())
    };
    for &client in clients {
        let before = shares(&group);
        group.join(&[client])?;
        check_stickiness(before, shares(&group))?;
    }
    let before = shares(&group);
    group.remove(clients.len() - 1)?;
    group.settle()?;
    check_stickiness(shares(&group), before)?;
    if [COOPERATIVE, SERVER_UNIFORM].contains(&assignor) {
        let everything = Event::Revoked((0..PARTITIONS).collect());
        let leader = &group.members[0];
        ensure!(!leader.events().contains(&everything), "not cooperative: {}", leader.describe());
    }
    group.close()
}

/// Classic members are replaced one by one with those of the consumer protocol, and then back.
pub(super) fn migrates(stage: &Stage, name: &str, classic: &str) -> Result<()> {
    let clients = [Client::Java, Client::Confluent];
    let mut group = Group::new(stage, name, classic, false)?;
    // Java leads. librdkafka's sticky assignor puts data into assignments, which bars an upgrade.
    clients.into_iter().try_for_each(|client| group.join(&[client]))?;
    for (assignor, kind) in [(SERVER_UNIFORM, "Consumer"), (classic, "Classic")] {
        group.how.assignor = assignor;
        for client in clients {
            group.join(&[client])?;
            group.remove(0)?;
            group.settle()?;
        }
        stage.tool(GROUP_TOOL, "--list --type")?.says(&format!("{name} {kind}"))?;
    }
    group.close()
}

/// The broker matches the expression, and so finds a topic that is created later.
pub(super) fn follows_a_pattern(stage: &Stage, name: &str, client: Client) -> Result<()> {
    let [first, second, other] = ["1", "2", "1x"].map(|suffix| format!("{name}-{suffix}"));
    for topic in [&first, &other] {
        stage.create_topic(topic, PARTITIONS, &[])?;
        produce_round(stage, topic, 0)?;
    }
    let topic = &format!("^{name}-[0-9]");
    let how = Membership { topic, group: name, assignor: SERVER_UNIFORM, is_static: false };
    let mut member = Member::join(stage, client, how)?;
    stage.await_commits(name, &first, &[1; PARTITIONS]).with_context(|| member.describe())?;
    stage.create_topic(&second, PARTITIONS, &[])?;
    produce_round(stage, &second, 0)?;
    stage.await_commits(name, &second, &[1; PARTITIONS]).with_context(|| member.describe())?;
    member.leave()?;
    let read = member.records();
    ensure!(read.len() == 2 * PARTITIONS, "it read {read:?}");
    Ok(())
}

/// Different clients in one group, which gets a round of records after each change.
struct Group<'a> {
    stage: &'a Stage,
    how: Membership<'a>,
    members: Vec<Member>,
    produced: Vec<Record>,
    read_by_former_members: Vec<String>,
}

impl<'a> Group<'a> {
    fn new(stage: &'a Stage, name: &'a str, assignor: &'a str, is_static: bool) -> Result<Self> {
        stage.create_topic(name, PARTITIONS, &[])?;
        let how = Membership { topic: name, group: name, assignor, is_static };
        Ok(Group { stage, how, members: vec![], produced: vec![], read_by_former_members: vec![] })
    }

    /// Adds the clients one by one, then removes them. Returns what the first saw as they came.
    fn grow_and_shrink(&mut self) -> Result<Vec<Event>> {
        for client in Client::ALL {
            self.join(&[client])?;
        }
        let founder = self.members[0].events();
        while self.members.len() > 1 {
            self.remove(0)?;
            self.settle()?;
        }
        self.close()?;
        Ok(founder)
    }

    fn join(&mut self, clients: &[Client]) -> Result<()> {
        for &client in clients {
            self.members.push(Member::join(self.stage, client, self.how)?);
        }
        self.settle()
    }

    fn remove(&mut self, place: usize) -> Result<()> {
        let mut member = self.members.remove(place);
        member.leave()?;
        self.read_by_former_members.extend(member.records());
        Ok(())
    }

    /// Waits for a fair share each, then for a round of records to be consumed and committed.
    fn settle(&mut self) -> Result<()> {
        let Membership { topic, group, assignor, .. } = self.how;
        let offset = self.produced.len() / PARTITIONS;
        let on_server = self.members.iter().find_map(|member| member.server_assignor.as_deref());
        let assignor = on_server.unwrap_or(assignor);
        let state = format!("{assignor} Stable {} ", self.members.len());
        eventually(|| {
            self.check_shares()?;
            let table =
                self.stage.tool(GROUP_TOOL, &format!("--describe --group {group} --state"))?;
            table.says(&state).map(drop)
        })
        .and_then(|()| {
            self.produced.extend(produce_round(self.stage, topic, offset)?);
            self.stage.await_commits(group, topic, &[offset + 1; PARTITIONS])
        })
        .with_context(|| self.members.iter().map(|m| m.describe() + "\n").collect::<String>())
    }

    fn check_shares(&self) -> Result<()> {
        let shares: Vec<BTreeSet<usize>> = self.members.iter().map(Member::partitions).collect();
        let mut all: Vec<usize> = shares.iter().flatten().copied().collect();
        all.sort_unstable();
        let fair = PARTITIONS / shares.len()..=PARTITIONS.div_ceil(shares.len());
        ensure!(
            all.into_iter().eq(0..PARTITIONS) && shares.iter().all(|s| fair.contains(&s.len())),
            "the partitions are shared as {shares:?}"
        );
        Ok(())
    }

    /// Checks that every record was consumed once.
    fn close(&mut self) -> Result<()> {
        while !self.members.is_empty() {
            self.remove(0)?;
        }
        self.read_by_former_members.sort();
        self.produced.sort_by_key(Record::output);
        record::expect(&self.read_by_former_members, &self.produced)
    }
}
