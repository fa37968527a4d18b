//! What the demo says.

use std::cell::RefCell;
use std::io::{IsTerminal, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::show::{GROUP, TOPIC};
use crate::output::{Format, Output, plain};

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Event<'a> {
    Started {
        address: SocketAddr,
        taken_port: Option<u16>,
        folder: &'a Path,
    },
    Created {
        topic: &'a str,
        partitions: i32,
    },
    Joined {
        group: &'a str,
        member: &'a str,
        partitions: Vec<i32>,
    },
    Sending,
    Sent {
        key: &'a str,
        value: &'a str,
    },
    Received {
        member: &'a str,
        partition: i32,
        offset: i64,
        key: Option<String>,
        value: Option<String>,
    },
    Committed {
        group: &'a str,
        records: usize,
    },
    Ready {
        address: SocketAddr,
        #[serde(rename = "running")]
        is_running: bool,
        console: Option<&'a str>,
    },
    Stopped,
}

#[derive(Debug)]
pub(super) struct Teller {
    out: RefCell<Output>,
    is_json: bool,
    is_watched: bool,
}

impl Teller {
    pub(super) fn new(format: Format) -> Result<Teller> {
        let is_watched = std::io::stdout().is_terminal() && !format.json;
        Ok(Teller { out: RefCell::new(Output::new()?), is_json: format.json, is_watched })
    }

    pub(super) fn tell(&self, event: Event<'_>) -> Result<()> {
        let mut out = self.out.borrow_mut();
        if self.is_json { out.json(&event) } else { out.line(self.words(event)) }?;
        Ok(out.flush()?)
    }

    /// Gives a person the time to follow.
    pub(super) async fn pause(&self) {
        if self.is_watched {
            tokio::time::sleep(Duration::from_millis(400)).await;
        }
    }

    fn words(&self, event: Event<'_>) -> String {
        let has_colour = self.is_watched && std::env::var_os("NO_COLOR").is_none();
        let bold =
            |text: &str| if has_colour { format!("\x1b[1m{text}\x1b[0m") } else { text.into() };
        match event {
            Event::Started { address, taken_port, folder } => {
                let why = taken_port.map(|port| format!(" (port {port} is taken)"));
                format!(
                    "{} is running at {address}{}.\n   Its data is in {}, until the demo ends.",
                    bold("1. A broker"),
                    why.unwrap_or_default(),
                    folder.display()
                )
            }
            Event::Created { topic, partitions } => format!(
                "\n{} holds records. {topic:?} has {partitions} partitions, each a log in order.\n\n\
                 {} shares them out among its members.",
                bold("2. A topic"),
                bold("3. A consumer group")
            ),
            Event::Joined { group, member, partitions } => {
                let noun = if partitions.len() == 1 { "partition" } else { "partitions" };
                let numbers: Vec<String> = partitions.iter().map(i32::to_string).collect();
                format!("   {member} joins {group:?}, and reads {noun} {}.", numbers.join(" and "))
            }
            Event::Sending => format!(
                "\n{} sends orders. Those with one key go to one partition, and so stay in order.",
                bold("4. A producer")
            ),
            Event::Sent { key, value } => format!("   waiter sends  {key}: {value}"),
            Event::Received { member, partition, offset, key, value } => {
                let key = key.map(|key| format!("{key:.40}: ")).unwrap_or_default();
                let text = format!("{key}{:.200}", value.as_deref().unwrap_or("null"));
                format!(
                    "   {member} reads  {:26} partition {partition}, offset {offset}",
                    plain(&text)
                )
            }
            Event::Committed { group, records } => format!(
                "\n{} marks these {records} orders as done, so {group:?} would resume after them.",
                bold("5. A commit")
            ),
            Event::Ready { console: None, .. } => format!(
                "\n{}\n   klamm demo     keeps this broker running, for you to try\n   \
                 klamm serve    runs a broker that keeps its data",
                bold("What next?")
            ),
            Event::Ready { address, console: Some(url), .. } => {
                suggestions(address, &bold(url), &bold("Your turn."))
            }
            Event::Stopped => "\nThe broker has stopped, and its data is gone.".into(),
        }
    }
}

fn suggestions(address: SocketAddr, url: &str, title: &str) -> String {
    // As it was called, since a newcomer may not have it on their path yet.
    let klamm =
        std::env::args_os().next().map_or("klamm".into(), |name| name.display().to_string());
    let at = match address.port() {
        9092 => String::new(),
        _ => format!(" --bootstrap-server {address}"),
    };
    format!(
        "
{title} Open {url} in a browser, to see the topic, its records and the group.
Any Kafka client can connect to {address}. In another terminal, try:

   echo 'apple pie' | {klamm} produce --topic {TOPIC}{at}
   {klamm} consume --topic {TOPIC} --from-beginning --until-end --json{at}
   {klamm} groups --describe --group {GROUP}{at}
   {klamm} perf produce --topic speed --num-records 1000000 --record-size 100 --throughput -1{at}

New orders show up below. Ctrl-C ends the demo; `{klamm} serve` runs a broker that keeps its data.
"
    )
}
