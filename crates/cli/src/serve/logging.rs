//! The log, for people or for programs.

use std::io::{self, IsTerminal};

use klamm_cluster::settings::Warning;
use tracing::Level;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::output::Reported;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum LogFormat {
    /// Lines for people
    Text,
    /// An object on each line, with timestamp, level and message
    Json,
}

impl LogFormat {
    /// Among several nodes, a thread's name says whose line it is.
    pub(super) fn start(self, with_thread_names: bool) {
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_thread_names(with_thread_names)
            .with_target(false);
        let lines = match self {
            LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        // The quorum reports its own failures, in words that an operator can use.
        let own = Targets::new().with_target("klamm", Level::INFO);
        tracing_subscriber::registry().with(lines).with(own).init();
    }

    pub(super) fn warn(self, warnings: Vec<Warning>) {
        for warning in warnings {
            match self {
                LogFormat::Text => eprintln!("warning: {warning}"),
                LogFormat::Json => tracing::warn!("{warning}"),
            }
        }
    }

    /// A program that reads the log must be able to read its last line too.
    pub(super) fn fail(self, error: anyhow::Error) -> anyhow::Error {
        if self == LogFormat::Text {
            return error;
        }
        tracing::error!("{error:#}");
        Reported.into()
    }
}
