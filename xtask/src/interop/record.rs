//! Records, in the line format of the client programs.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail, ensure};

/// In the order of their ids.
pub(super) const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];

#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) codec: &'static str,
    pub(super) partition: usize,
    /// Where it is expected to land.
    pub(super) offset: usize,
    pub(super) timestamp: i64,
    pub(super) key: Option<String>,
    pub(super) value: Option<String>,
    pub(super) headers: Vec<String>,
}

impl Record {
    /// An uncompressed record from an hour ago, whose key and value tell its position.
    pub(super) fn at(partition: usize, offset: usize) -> Record {
        Record {
            codec: "none",
            partition,
            offset,
            timestamp: now_ms() - 3_600_000,
            key: Some(format!("key-{offset}")),
            value: Some(format!("value-{partition}-{offset}")),
            headers: Vec::new(),
        }
    }

    /// The line that makes a client produce it.
    pub(super) fn input(&self) -> String {
        format!("{}\t{}\t{}\n", self.codec, self.partition, self.contents())
    }

    /// The line that a client prints when it consumes it.
    pub(super) fn output(&self) -> String {
        format!("record\t{}\t{}\t{}", self.partition, self.offset, self.contents())
    }

    fn contents(&self) -> String {
        let [key, value] = [&self.key, &self.value].map(|field| match field {
            Some(text) => format!("{}:{text}", text.len()),
            None => "-1:".to_owned(),
        });
        format!("{}\t{key}\t{value}\t{}", self.timestamp, self.headers.join(","))
    }
}

/// Checks that `lines` are exactly `records`, and in order within each partition.
pub(super) fn expect(lines: &[String], records: &[Record]) -> Result<()> {
    let mut actual = lines.to_vec();
    let mut expected: Vec<String> = records.iter().map(Record::output).collect();
    for lines in [&mut actual, &mut expected] {
        lines.sort_by_cached_key(|line| line.split('\t').nth(1).map(str::to_owned));
    }
    if let Some((actual, expected)) = actual.iter().zip(&expected).find(|(a, b)| a != b) {
        bail!("expected {expected:.150}\n but got {actual:.150}");
    }
    ensure!(actual.len() == expected.len(), "{} records, not {}", actual.len(), expected.len());
    Ok(())
}

pub(super) fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
