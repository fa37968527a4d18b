//! Newtypes for the numbers that the wire carries as bare integers.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($int:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $int);

        impl $name {
            /// Reads a wire value, in which a negative number means "none".
            pub fn from_wire(value: $int) -> Option<Self> {
                (value >= 0).then_some(Self(value))
            }

            /// Gives the wire value, in which -1 means "none".
            pub fn to_wire(value: Option<Self>) -> $int {
                value.map_or(-1, |value| value.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

number! {
    /// A broker or controller, as set by `node.id`.
    NodeId(i32)
}
number! {
    /// A partition's number within its topic.
    PartitionIndex(i32)
}
number! {
    /// A record's place in its partition.
    Offset(i64)
}
number! {
    /// Rises each time a partition's leadership changes.
    LeaderEpoch(i32)
}
number! {
    /// An idempotent producer.
    ProducerId(i64)
}
number! {
    /// Milliseconds since 1970, UTC.
    Timestamp(i64)
}

impl Add<i64> for Offset {
    type Output = Offset;

    #[inline]
    fn add(self, records: i64) -> Offset {
        Offset(self.0 + records)
    }
}

impl Sub for Offset {
    type Output = i64;

    #[inline]
    fn sub(self, earlier: Offset) -> i64 {
        self.0 - earlier.0
    }
}

impl Timestamp {
    /// The time that has passed since `earlier`; zero if that lies in the future.
    pub fn since(self, earlier: Timestamp) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

/// Saturates, because settings use the largest integer for "never".
impl Add<Duration> for Timestamp {
    type Output = Timestamp;

    #[inline]
    fn add(self, duration: Duration) -> Timestamp {
        let millis = i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
        Timestamp(self.0.saturating_add(millis))
    }
}

/// The id of a topic, a cluster or a data directory. Prints as Kafka does: 22 characters of base64.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(pub [u8; 16]);

impl Uuid {
    /// The wire's "none".
    pub const ZERO: Uuid = Uuid([0; 16]);

    /// Makes a version 4 id from random bytes.
    ///
    /// The result is never one of Kafka's reserved ids, and its text never starts with a dash,
    /// which command-line tools would take for a flag.
    pub fn from_random(mut bytes: [u8; 16]) -> Uuid {
        bytes[0] &= 0x7f;
        bytes[6] = bytes[6] & 0x0f | 0x40;
        bytes[8] = bytes[8] & 0x3f | 0x80;
        Uuid(bytes)
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&URL_SAFE_NO_PAD.encode(self.0))
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A text that is not a [`Uuid`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("an id is 22 characters of URL-safe base64")]
pub struct ParseUuidError;

impl FromStr for Uuid {
    type Err = ParseUuidError;

    fn from_str(text: &str) -> Result<Uuid, ParseUuidError> {
        let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| ParseUuidError)?;
        bytes.try_into().map(Uuid).map_err(|_| ParseUuidError)
    }
}
