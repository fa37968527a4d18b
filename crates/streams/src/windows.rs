//! Spans of event time.

use std::marker::PhantomData;
use std::time::Duration;

use bytes::Bytes;
use klamm_client::BoxError;
use klamm_client::serialization::{DeserializeContext, Deserializer, SerializeContext, Serializer};

use crate::Data;
use crate::data::number_at;

/// The bytes that a window adds to a key.
pub(crate) const WINDOW_BYTES: usize = 16;

/// About 36 million years, so that a few spans can be added without a check.
const MAX_MILLIS: i64 = 1 << 60;

pub(crate) fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).map_or(MAX_MILLIS, |millis| millis.min(MAX_MILLIS))
}

/// Windows of one size, counted from 1970. Each includes its start and excludes its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeWindows {
    pub(crate) size_ms: i64,
    pub(crate) advance_ms: i64,
    pub(crate) grace_ms: i64,
}

impl TimeWindows {
    /// Windows that follow each other.
    pub fn tumbling(size: Duration) -> TimeWindows {
        TimeWindows::hopping(size, size)
    }

    /// Windows that start every `advance`, and so overlap. A record may lie in at most 10,000.
    pub fn hopping(size: Duration, advance: Duration) -> TimeWindows {
        TimeWindows { size_ms: millis(size), advance_ms: millis(advance), grace_ms: 0 }
    }

    /// How long after its end a window still takes records, by stream time. By default, no time.
    #[must_use]
    pub fn grace(self, grace: Duration) -> TimeWindows {
        TimeWindows { grace_ms: millis(grace), ..self }
    }

    pub(crate) fn check(self) -> Result<(), &'static str> {
        if !(1..=self.size_ms).contains(&self.advance_ms) {
            Err("windows must advance by at least 1 ms, and by no more than their size")
        } else if (self.size_ms - 1) / self.advance_ms >= 10_000 {
            Err("a record would lie in more than 10,000 windows")
        } else {
            Ok(())
        }
    }

    /// The start and end of each window that holds a time, earliest first.
    pub(crate) fn around(self, time: i64) -> impl Iterator<Item = (i64, i64)> {
        let TimeWindows { size_ms, advance_ms, .. } = self;
        let first = (time - (size_ms - advance_ms)).max(0) / advance_ms * advance_ms;
        let next = move |start: &i64| start.checked_add(advance_ms).filter(|&next| next <= time);
        std::iter::successors(Some(first), next)
            .map(move |start| (start, start.saturating_add(size_ms)))
    }
}

/// Windows that hold each key's bursts of records. Each includes both its start and its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionWindows {
    pub(crate) gap_ms: i64,
    pub(crate) grace_ms: i64,
}

impl SessionWindows {
    /// Records that are at most `gap` apart share a session.
    pub fn with_gap(gap: Duration) -> SessionWindows {
        SessionWindows { gap_ms: millis(gap), grace_ms: 0 }
    }

    /// How long after its gap a session still takes records, by stream time. By default, no time.
    #[must_use]
    pub fn grace(self, grace: Duration) -> SessionWindows {
        SessionWindows { grace_ms: millis(grace), ..self }
    }
}

/// How far apart in time two streams' records may be and still join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JoinWindow {
    pub(crate) before_ms: i64,
    pub(crate) after_ms: i64,
    pub(crate) grace_ms: i64,
}

impl JoinWindow {
    /// At most this far apart, either way.
    pub fn within(span: Duration) -> JoinWindow {
        JoinWindow::between(span, span)
    }

    /// The other stream's record is at most `before` earlier than this one's, or `after` later.
    pub fn between(before: Duration, after: Duration) -> JoinWindow {
        JoinWindow { before_ms: millis(before), after_ms: millis(after), grace_ms: 0 }
    }

    /// How much longer a record waits for partners that are out of order. By default, no time.
    #[must_use]
    pub fn grace(self, grace: Duration) -> JoinWindow {
        JoinWindow { grace_ms: millis(grace), ..self }
    }
}

/// A key, and one of its windows.
///
/// Its bytes are the key's, the end and the start, as Java's `SessionWindowedSerializer` writes
/// them. In a topic made by [`Topic::new`](crate::Topic::new), and in internal ones, it goes to the
/// partition of the key alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Windowed<K> {
    /// The key.
    pub key: K,
    /// The window's start, in milliseconds since 1970.
    pub start: i64,
    /// Its end.
    pub end: i64,
}

impl<K: Data> Data for Windowed<K> {
    type Format = WindowedFormat<K>;

    const UNPARTITIONED_BYTES: usize = K::UNPARTITIONED_BYTES + WINDOW_BYTES;

    fn __append(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        self.key.__append(out)?;
        out.extend_from_slice(&self.end.to_be_bytes());
        out.extend_from_slice(&self.start.to_be_bytes());
        Ok(())
    }

    fn __parse(bytes: &[u8]) -> Result<Windowed<K>, BoxError> {
        let split = bytes.split_last_chunk::<WINDOW_BYTES>();
        let (key, window) = split.ok_or("it is too short to end in a window")?;
        Ok(Windowed {
            key: K::__parse(key)?,
            end: number_at(window),
            start: number_at(&window[8..]),
        })
    }
}

/// The serializer and deserializer of [`Windowed`] keys, for a producer or a consumer.
#[derive(Debug)]
pub struct WindowedFormat<K>(PhantomData<fn() -> K>);

impl<K> Default for WindowedFormat<K> {
    fn default() -> WindowedFormat<K> {
        WindowedFormat(PhantomData)
    }
}

impl<K: Data> Serializer for WindowedFormat<K> {
    type Item = Windowed<K>;

    fn serialize<'a>(
        &self,
        item: &'a Windowed<K>,
        buffer: &'a mut Vec<u8>,
        _: &mut SerializeContext<'_>,
    ) -> Result<Option<&'a [u8]>, BoxError> {
        item.__append(buffer)?;
        Ok(Some(buffer))
    }
}

impl<K: Data> Deserializer for WindowedFormat<K> {
    type Output = Windowed<K>;

    fn deserialize(
        &self,
        bytes: Bytes,
        _: &DeserializeContext<'_>,
    ) -> Result<Windowed<K>, BoxError> {
        Windowed::__parse(&bytes)
    }
}
