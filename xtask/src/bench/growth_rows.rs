//! How Klamm's cost grows: the rows, each with its base case.

use anyhow::Result;

use super::bare::{Bare, Mode};
use super::figures::{Sample, Subject};
use super::growth::{self, SYNCED_REQUESTS};
use super::load::{CONNECTIONS, ONE_RECORD};
use super::passes::share;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};

pub(super) fn method() -> String {
    "\
- Every case has a new Klamm, and the load and checks of the broker's rows. CPU is the broker's. A case
  and its base are measured in the same round, and take turns to go first where they can.
- **Partitions:** one connection sends 20,000 batches of 16 KiB, to the partitions in turn, each of which
  holds a batch already.
- **Connections:** 60,000 one-record requests go to 1,000 partitions, which the connections share out.
  Each connection has a thread, and five requests in flight.
- **The log:** the usual one is 20,000 batches of 16 KiB, 0.33 GB, in four partitions. It then grows to
  3.3 GB. Producing is timed over the last 0.33 GB, and fetching over the whole log. A restart runs from
  the launch after `kill -9` until each partition has served its last batch.
- **Catching up:** one connection reads 0.66 GB from its start. For the cold case the files are synced and
  evicted with `posix_fadvise`, and the round fails unless the broker then reads most of them from the disk.
  The live client, on another topic, writes a record and fetches it 1,000 times a second, timed from when
  each was due.
- **TLS:** Klamm's client, with the settings of the client's rows, writes and reads 30,000 records of 10 KiB.
- **Codecs:** 20,000 batches, each of 148 records of JSON, are stored as they were sent. The broker unpacks
  each to check its records.
- **Syncing:** 10,000 one-record requests.
"
    .to_owned()
}

/// Each base case, and the cases that are compared with it.
const BASES: &[(&str, &[&str])] = &[
    ("growth-partitions-1", &["growth-partitions-100", "growth-partitions-10000"]),
    ("growth-connections-10", &["growth-connections-1000"]),
    ("growth-log-produce", &["growth-long-produce"]),
    ("growth-log-fetch", &["growth-long-fetch"]),
    ("growth-log-restart", &["growth-long-restart"]),
    ("growth-read-cached", &["growth-read-cold"]),
    ("growth-live-alone", &["growth-live-cached", "growth-live-cold"]),
    ("growth-plain-produce", &["growth-tls-produce"]),
    ("growth-plain-fetch", &["growth-tls-fetch"]),
    ("growth-uncompressed", &["growth-gzip", "growth-snappy", "growth-lz4", "growth-zstd"]),
    ("growth-unsynced", &["growth-flush"]),
];

/// The id of a row's base case, or its own.
pub(super) fn base(id: &str) -> &str {
    BASES.iter().find(|(_, cases)| cases.contains(&id)).map_or(id, |(base, _)| base)
}

/// A figure's unit, which way is better, and the unit of its rate.
type Kind = (&'static str, Better, Option<&'static str>);

const PER_GB: Kind = ("CPU s/GB", Better::Less, Some("MB/s"));
const PER_REQUEST: Kind = ("CPU µs/request", Better::Less, Some("requests/s"));
const PER_RECORD: Kind = ("CPU ns/record", Better::Less, Some("records/s"));
const TIME: Kind = ("ms", Better::Less, None);
const LATENCY: Kind = ("µs", Better::Less, None);
const BYTE_RATE: Kind = ("MB/s", Better::More, None);
const REQUEST_RATE: Kind = ("requests/s", Better::More, None);

/// Each line is a row's id, title and kind, and the pass and place that its samples come from.
macro_rules! rows {
    ($($id:literal, $title:literal, $kind:ident, $pass:ident[$index:literal];)*) => {
        &[$(Row {
            id: concat!("growth-", $id),
            title: $title,
            unit: $kind.0,
            better: $kind.1,
            rate_unit: $kind.2,
            targets: &[],
            bound: None,
            method: "",
            practice_rounds: 0,
            measure: |stage, _| {
                let name = concat!("growth ", stringify!($pass));
                share(stage, (name, $index), Subject::Side(Side::Klamm), growth::$pass)
            },
        }),*]
    };
}

pub(super) const ROWS: &[Row] = rows! {
    "partitions-1", "Produce to 1 partition", PER_GB, partitions[0];
    "partitions-100", "to 100", PER_GB, partitions[1];
    "partitions-10000", "to 10,000", PER_GB, partitions[2];
    "connections-10", "Produce over 10 connections", PER_REQUEST, connections[0];
    "connections-1000", "over 1,000", PER_REQUEST, connections[1];
    "log-produce", "Produce to the usual log", PER_GB, log[0];
    "long-produce", "to one of ten times the size", PER_GB, log[3];
    "log-fetch", "Fetch the usual log", PER_GB, log[1];
    "long-fetch", "one of ten times the size", PER_GB, log[4];
    "log-restart", "Restart after `kill -9` with the usual log", TIME, log[2];
    "long-restart", "with one of ten times the size", TIME, log[5];
    "read-cached", "Catch up from the page cache", BYTE_RATE, catching_up[0];
    "read-cold", "from cold disk", BYTE_RATE, catching_up[1];
    "live-alone", "A live client's p99, alone", LATENCY, catching_up[2];
    "live-cached", "beside a reader of the page cache", LATENCY, catching_up[3];
    "live-cold", "beside a reader of cold disk", LATENCY, catching_up[4];
    "plain-produce", "Produce without TLS", PER_GB, tls[0];
    "tls-produce", "with TLS", PER_GB, tls[2];
    "plain-fetch", "Fetch without TLS", PER_GB, tls[1];
    "tls-fetch", "with TLS", PER_GB, tls[3];
    "uncompressed", "Produce uncompressed", PER_RECORD, codecs[0];
    "gzip", "with gzip", PER_RECORD, codecs[1];
    "snappy", "with snappy", PER_RECORD, codecs[2];
    "lz4", "with lz4", PER_RECORD, codecs[3];
    "zstd", "with zstd", PER_RECORD, codecs[4];
    "unsynced", "Produce without syncing", REQUEST_RATE, syncing[0];
    "flush", "with `flush.messages=1`", REQUEST_RATE, syncing[1];
};

pub(super) fn bare_flush(stage: &mut Stage) -> Result<Sample> {
    let mut bare = Bare::start(stage, CONNECTIONS, ONE_RECORD, Mode::WriteAndSync)?;
    let seconds = bare.produce(SYNCED_REQUESTS)?.seconds;
    bare.fetch(1).map(|_| Sample::of(SYNCED_REQUESTS as f64 / seconds))
}
