//! The comparisons: what each measures, how, and what Klamm aims for.

use anyhow::Result;

use super::figures::Sample;
use super::stage::{Side, Stage};
use super::{
    broker_rows, client_rows, cluster_rows, failover_rows, growth_rows, listener_rows,
    partition_rows, streams_rows, system_rows, tool_rows, transaction_rows,
};

/// Rows that share a method, and the processes that they work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Group {
    Broker,
    System,
    Transactions,
    Partitions,
    Cluster,
    Failover,
    Client,
    Listener,
    Streams,
    Tools,
    Growth,
}

impl Group {
    pub(super) const ALL: [Group; 11] = [
        Group::Broker,
        Group::System,
        Group::Transactions,
        Group::Partitions,
        Group::Cluster,
        Group::Failover,
        Group::Client,
        Group::Listener,
        Group::Streams,
        Group::Tools,
        Group::Growth,
    ];

    /// Its heading, its rows, and what holds for all of them.
    fn facts(self) -> (&'static str, &'static [Row], fn() -> String) {
        match self {
            Group::Broker => ("The broker", broker_rows::ROWS, broker_rows::method),
            Group::System => ("End to end", system_rows::ROWS, system_rows::method),
            Group::Transactions => {
                ("Transactions", transaction_rows::ROWS, transaction_rows::method)
            }
            Group::Partitions => {
                ("10,000 partitions", partition_rows::ROWS, partition_rows::method)
            }
            Group::Cluster => ("Three nodes", cluster_rows::ROWS, cluster_rows::method),
            Group::Failover => ("Failover", failover_rows::ROWS, failover_rows::method),
            Group::Client => ("The client", client_rows::ROWS, client_rows::method),
            Group::Listener => ("The listener", listener_rows::ROWS, listener_rows::method),
            Group::Streams => ("Streams", streams_rows::ROWS, streams_rows::method),
            Group::Tools => ("The tools", tool_rows::ROWS, tool_rows::method),
            Group::Growth => ("Growth", growth_rows::ROWS, growth_rows::method),
        }
    }

    /// As `--group` takes it.
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn heading(self) -> &'static str {
        self.facts().0
    }

    pub(super) fn rows(self) -> &'static [Row] {
        self.facts().1
    }

    pub(super) fn method(self) -> String {
        self.facts().2()
    }

    pub(super) fn rounds(self) -> usize {
        if self == Group::Tools { 5 } else { 3 }
    }

    /// Whether it can take over the warm processes of the group that ran before it.
    pub(super) fn shares_with(self, other: Group) -> bool {
        let sets: [&[Group]; 2] = [
            &[Group::Broker, Group::System, Group::Transactions],
            &[Group::Cluster, Group::Failover],
        ];
        sets.iter().any(|set| set.contains(&self) && set.contains(&other))
    }
}

/// Every row, in the order in which they are measured.
pub(super) fn all() -> impl Iterator<Item = (Group, &'static Row)> {
    Group::ALL.into_iter().flat_map(|group| group.rows().iter().map(move |row| (group, row)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Better {
    Less,
    More,
}

/// One comparison.
pub(super) struct Row {
    /// For `--only`, and the name of its chart.
    pub(super) id: &'static str,
    pub(super) title: &'static str,
    pub(super) unit: &'static str,
    pub(super) better: Better,
    /// The unit of the rate that its samples carry, if they do.
    pub(super) rate_unit: Option<&'static str>,
    /// Each peer, and how many times better than it Klamm aims to be.
    pub(super) targets: &'static [(Side, f64)],
    /// The worst figure that Klamm may have in any round, and what it stands for.
    pub(super) bound: Option<(&'static str, f64)>,
    /// What one round does, for the page.
    pub(super) method: &'static str,
    /// Rounds that run first and do not count.
    pub(super) practice_rounds: usize,
    /// Runs one round on one side, and leaves no data behind.
    pub(super) measure: fn(&mut Stage, Side) -> Result<Sample>,
}

impl Row {
    pub(super) fn sides(&self) -> impl Iterator<Item = Side> {
        [Side::Klamm].into_iter().chain(self.targets.iter().map(|(peer, _)| *peer))
    }
}
