//! A span for each record, in the trace of its sender.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use klamm_client::consumer::ConsumerRecord;
use tracing::{Span, field};

use crate::header_names::TRACEPARENT;

/// The place of a record's handling in the W3C trace that its `traceparent` header names. A handler
/// takes it as `Option<TraceParent>`.
///
/// It displays as the `traceparent` to send with whatever the handler calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceParent {
    trace_id: u128,
    parent_id: u64,
    span_id: u64,
    is_sampled: bool,
}

impl TraceParent {
    /// The id of the whole trace.
    pub fn trace_id(&self) -> u128 {
        self.trace_id
    }

    /// The id of the span that sent the record.
    pub fn parent_id(&self) -> u64 {
        self.parent_id
    }

    /// The id of the span of this try.
    pub fn span_id(&self) -> u64 {
        self.span_id
    }

    /// Whether the sender may have recorded its span.
    pub fn is_sampled(&self) -> bool {
        self.is_sampled
    }

    /// The span's id is worked out, not drawn, so that the span, the handler and the reply agree on
    /// it at no cost to a record that has no use for it.
    pub(super) fn of(record: &ConsumerRecord, listener: &str, attempt: u32) -> Option<TraceParent> {
        static RANDOM: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let sent = TraceParent::parse(record.headers().last(TRACEPARENT)?.value()?)?;
        let this_try = (listener, record.topic_partition(), record.offset(), attempt);
        Some(TraceParent { span_id: RANDOM.hash_one((sent.parent_id, this_try)).max(1), ..sent })
    }

    fn parse(header: &[u8]) -> Option<TraceParent> {
        let mut parts = str::from_utf8(header).ok()?.trim().split('-');
        let mut hex = |digits: usize| {
            let is_hex = |part: &str| part.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
            let part = parts.next().filter(|part| part.len() == digits && is_hex(part))?;
            u128::from_str_radix(part, 16).ok()
        };
        let (version, trace_id, parent_id, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)?);
        // Only later versions may have more parts.
        let is_known = version != 0xff && (version > 0 || parts.next().is_none());
        let parsed = TraceParent { trace_id, parent_id, span_id: 0, is_sampled: flags & 1 == 1 };
        (is_known && trace_id != 0 && parent_id != 0).then_some(parsed)
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-0{}", self.trace_id, self.span_id, u8::from(self.is_sampled))
    }
}

/// The span of one call of a handler. A batch has one, which names its first record.
#[inline(always)]
pub(super) fn span(listener: &str, records: &[ConsumerRecord], attempt: u32) -> Span {
    let record = &records[0];
    let span = tracing::info_span!(
        parent: None,
        "record",
        listener,
        topic = record.topic(),
        partition = record.partition(),
        offset = record.offset(),
        attempt,
        records = field::Empty,
        trace_id = field::Empty,
        parent_id = field::Empty,
        span_id = field::Empty,
    );
    if span.is_disabled() {
    } else if records.len() > 1 {
        span.record("records", records.len());
    } else if let Some(trace) = TraceParent::of(record, listener, attempt) {
        span.record("trace_id", format_args!("{:032x}", trace.trace_id));
        span.record("parent_id", format_args!("{:016x}", trace.parent_id));
        span.record("span_id", format_args!("{:016x}", trace.span_id));
    }
    span
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_traceparent_is_continued() {
        let (trace, parent) = ("0123456789abcdef0123456789abcdef", "00000000000000f1");
        let parse = |text: String| TraceParent::parse(text.as_bytes());
        let parsed = parse(format!("00-{trace}-{parent}-01")).unwrap();
        assert_eq!((parsed.parent_id(), parsed.is_sampled()), (0xf1, true));
        assert!(parse(format!("01-{trace}-{parent}-00-more")).is_some());
        for bad in [
            format!("00-{trace}-{parent}-01-more"),
            format!("ff-{trace}-{parent}-01"),
            format!("00-{}-{parent}-01", trace.to_uppercase()),
            format!("00-{:032}-{parent}-01", 0),
            format!("00-{trace}-{:016}-01", 0),
            format!("00-{trace}-{parent}-+1"),
            format!("00-{trace}-{parent}"),
            String::new(),
        ] {
            assert_eq!(parse(bad.clone()), None, "{bad}");
        }
    }
}
