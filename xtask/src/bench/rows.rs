//! The comparisons: what each measures, how, and what Klamm aims for.

use anyhow::Result;

use super::figures::Sample;
use super::stage::{Side, Stage};
use super::{
    broker_rows, client_rows, cluster_rows, listener_rows, streams_rows, tool_rows,
    transaction_rows,
};

/// Rows that are measured together, and have a part of the page to themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Group {
    Broker,
    Cluster,
    Transactions,
    Client,
    Listener,
    Streams,
    Tools,
}

impl Group {
    pub(super) const ALL: [Group; 7] = [
        Group::Broker,
        Group::Cluster,
        Group::Transactions,
        Group::Client,
        Group::Listener,
        Group::Streams,
        Group::Tools,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Group::Broker => "broker",
            Group::Cluster => "cluster",
            Group::Transactions => "transactions",
            Group::Client => "client",
            Group::Listener => "listener",
            Group::Streams => "streams",
            Group::Tools => "tools",
        }
    }

    pub(super) fn rows(self) -> &'static [Row] {
        match self {
            Group::Broker => broker_rows::ROWS,
            Group::Cluster => cluster_rows::ROWS,
            Group::Transactions => transaction_rows::ROWS,
            Group::Client => client_rows::ROWS,
            Group::Listener => listener_rows::ROWS,
            Group::Streams => streams_rows::ROWS,
            Group::Tools => tool_rows::ROWS,
        }
    }

    pub(super) fn rounds(self) -> usize {
        match self {
            Group::Broker | Group::Tools => 5,
            Group::Cluster
            | Group::Transactions
            | Group::Client
            | Group::Listener
            | Group::Streams => 3,
        }
    }

    /// What holds for all its rows, for the page.
    pub(super) fn method(self) -> String {
        match self {
            Group::Broker => broker_rows::method(),
            Group::Cluster => cluster_rows::method(),
            Group::Transactions => transaction_rows::method(),
            Group::Client => client_rows::method(),
            Group::Listener => listener_rows::method(),
            Group::Streams => streams_rows::method(),
            Group::Tools => tool_rows::method(),
        }
    }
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
