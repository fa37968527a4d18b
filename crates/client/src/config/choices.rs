//! The settings whose value is one of a few. Each displays as its property's value.

use std::fmt;
use std::time::Duration;

/// Who must have a record before the producer counts it as written: `acks`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Acks {
    /// Nobody. The broker does not answer, so a record can be lost unnoticed.
    None,
    /// The partition's leader.
    Leader,
    /// Every replica that is in sync.
    #[default]
    All,
}

impl Acks {
    pub(crate) fn to_wire(self) -> i16 {
        match self {
            Acks::None => 0,
            Acks::Leader => 1,
            Acks::All => -1,
        }
    }
}

impl fmt::Display for Acks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Acks::None => "0",
            Acks::Leader => "1",
            Acks::All => "all",
        })
    }
}

/// How the producer compresses each batch: `compression.type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    #[default]
    None,
    /// gzip.
    Gzip,
    /// Snappy.
    Snappy,
    /// LZ4.
    Lz4,
    /// Zstandard. Needs the `zstd` feature, which is on by default.
    Zstd,
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Compression::None => "none",
            Compression::Gzip => "gzip",
            Compression::Snappy => "snappy",
            Compression::Lz4 => "lz4",
            Compression::Zstd => "zstd",
        })
    }
}

/// How the members of a group come by their partitions: `group.protocol`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GroupProtocol {
    /// All members join each rebalance, and one of them runs an assignor.
    #[default]
    Classic,
    /// The broker assigns, and a rebalance involves only the members whose partitions move
    /// (KIP-848). It needs Kafka 4.0 or later.
    Consumer,
}

impl fmt::Display for GroupProtocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            GroupProtocol::Classic => "classic",
            GroupProtocol::Consumer => "consumer",
        })
    }
}

/// Which records of transactions a reader sees: `isolation.level`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IsolationLevel {
    /// All, even those of open and aborted transactions.
    #[default]
    ReadUncommitted,
    /// Those of committed transactions. Reading stops before the oldest open one.
    ReadCommitted,
}

impl IsolationLevel {
    pub(crate) fn to_wire(self) -> i8 {
        i8::from(self == IsolationLevel::ReadCommitted)
    }
}

impl fmt::Display for IsolationLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            IsolationLevel::ReadUncommitted => "read_uncommitted",
            IsolationLevel::ReadCommitted => "read_committed",
        })
    }
}

/// Where a consumer starts when it has no offset, or one that is out of range: `auto.offset.reset`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OffsetReset {
    /// At the oldest record.
    Earliest,
    /// After the newest record.
    #[default]
    Latest,
    /// At the first record that is no older than this.
    ByDuration(Duration),
    /// Nowhere: reading fails until the application seeks.
    None,
}

impl OffsetReset {
    pub(super) fn parse(text: &str) -> Option<OffsetReset> {
        match text.to_ascii_lowercase().as_str() {
            "earliest" => Some(OffsetReset::Earliest),
            "latest" => Some(OffsetReset::Latest),
            "none" => Some(OffsetReset::None),
            other => iso_duration(other.strip_prefix("by_duration:")?).map(OffsetReset::ByDuration),
        }
    }
}

impl fmt::Display for OffsetReset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            OffsetReset::Earliest => f.write_str("earliest"),
            OffsetReset::Latest => f.write_str("latest"),
            OffsetReset::None => f.write_str("none"),
            OffsetReset::ByDuration(age) => {
                write!(f, "by_duration:PT{}.{:09}S", age.as_secs(), age.subsec_nanos())
            }
        }
    }
}

/// Reads ISO 8601's `PnDTnHnMn.nS` in lower case. Its milliseconds fit a timestamp.
fn iso_duration(text: &str) -> Option<Duration> {
    let digits = |text: &str| {
        text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse::<u64>().ok())?
    };
    let text = text.strip_prefix('p').filter(|rest| !rest.is_empty() && !rest.ends_with('t'))?;
    let (days, mut time) = text.split_once('t').unwrap_or((text, ""));
    let mut seconds = match days {
        "" => 0,
        days => digits(days.strip_suffix('d')?)?.checked_mul(86_400)?,
    };
    for (unit, scale) in [('h', 3600), ('m', 60)] {
        if let Some((count, rest)) = time.split_once(unit) {
            seconds = seconds.checked_add(digits(count)?.checked_mul(scale)?)?;
            time = rest;
        }
    }
    let mut nanos = 0;
    if !time.is_empty() {
        let count = time.strip_suffix('s')?;
        let (whole, fraction) = count.split_once(['.', ',']).unwrap_or((count, ""));
        seconds = seconds.checked_add(digits(whole)?)?;
        nanos = digits(&format!("{fraction:0<9}")).filter(|_| fraction.len() <= 9)? as u32;
    }
    Some(Duration::new(seconds, nanos)).filter(|age| i64::try_from(age.as_millis()).is_ok())
}
