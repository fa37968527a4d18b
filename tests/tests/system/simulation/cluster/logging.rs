//! With `KLAMM_LOG=info` or `debug`, a run prints its faults and the nodes' logs.

use std::cell::Cell;
use std::fmt;

use tracing::Level;
use tracing::subscriber::{DefaultGuard, set_default};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use super::Time;

thread_local! {
    /// The time, and the node that is running.
    pub(super) static RUNNING: Cell<(Time, Option<i32>)> = const { Cell::new((0, None)) };
}

/// Logs for this thread, until the result is dropped.
pub(super) fn start() -> Option<DefaultGuard> {
    let level = std::env::var("KLAMM_LOG").ok()?;
    let level: Level = level.trim().parse().expect("KLAMM_LOG is a level, such as info");
    let raft = if level == Level::TRACE { LevelFilter::INFO } else { LevelFilter::OFF };
    let wanted = Targets::new().with_default(level).with_target("openraft", raft);
    let stamp: fn(&mut Writer<'_>) -> fmt::Result = |out| match RUNNING.get() {
        (now, Some(node)) => write!(out, "{now:5} node {node}"),
        (now, None) => write!(out, "{now:5}       "),
    };
    let log = tracing_subscriber::fmt().with_max_level(level).with_test_writer().with_timer(stamp);
    Some(set_default(log.with_target(false).with_ansi(false).finish().with(wanted)))
}
