//! The names and headers of retry topics, which are Spring Kafka's.

use std::time::{Duration, UNIX_EPOCH};

use klamm_client::consumer::ConsumerRecord;
use klamm_client::{Error, Headers};

use super::Backoff;
use super::dead_letter::value;
use crate::header_names::{RETRY_ATTEMPTS, RETRY_BACKOFF_TIMESTAMP, RETRY_ORIGINAL_TIMESTAMP};
use crate::misconfigured;

const MAX_TOPICS: usize = 32;

/// One topic for each different wait, so that a topic's records fall due in their order.
#[derive(Debug)]
pub(super) struct RetryTopics {
    backoff: Backoff,
    /// By rising wait. The last takes all later tries.
    pub(super) stages: Vec<Stage>,
}

#[derive(Clone, Debug)]
pub(super) struct Stage {
    /// Of its topics, and of the group that reads them.
    pub(super) suffix: String,
    pub(super) wait: Duration,
}

impl RetryTopics {
    pub(super) fn new(backoff: Backoff, suffix: &str) -> Result<RetryTopics, Error> {
        backoff.check()?;
        let waits = (1..=1024).map_while(|failures| backoff.after(failures));
        let mut millis: Vec<u64> = waits.map(|wait| wait.as_millis() as u64).collect();
        millis.dedup();
        if millis.len() > MAX_TOPICS {
            let why =
                format!("a back-off for retry topics has at most {MAX_TOPICS} different waits");
            return Err(misconfigured(why));
        }
        let stage = |&ms: &u64| Stage {
            suffix: if millis.len() == 1 { suffix.to_owned() } else { format!("{suffix}-{ms}") },
            wait: Duration::from_millis(ms),
        };
        Ok(RetryTopics { backoff, stages: millis.iter().map(stage).collect() })
    }

    /// Where a record goes once it has failed in this many topics, unless that was the last.
    pub(super) fn after(&self, failures: u32) -> Option<&Stage> {
        let wait = self.backoff.after(failures)?;
        self.stages.iter().rfind(|stage| stage.wait <= wait)
    }
}

impl Stage {
    /// Which try a record of this stage is at.
    pub(super) fn attempt(record: &ConsumerRecord) -> u32 {
        let attempt = number(record, RETRY_ATTEMPTS).and_then(|n| u32::try_from(n).ok());
        attempt.unwrap_or(0).max(2)
    }

    /// How long until a record of this stage is due. A wrong clock cannot stretch that.
    pub(super) fn remaining(&self, record: &ConsumerRecord) -> Duration {
        let due = number(record, RETRY_BACKOFF_TIMESTAMP).unwrap_or(0);
        Duration::from_millis(due.saturating_sub(now_ms()).max(0) as u64).min(self.wait)
    }
}

/// Adds the headers for the topic that `record` goes to after it has failed in this many.
pub(super) fn stamp(headers: &mut Headers, record: &ConsumerRecord, failures: u32, wait: Duration) {
    let first = number(record, RETRY_ORIGINAL_TIMESTAMP).filter(|_| failures > 1);
    headers.push(RETRY_ORIGINAL_TIMESTAMP, shortest(first.or(record.timestamp()).unwrap_or(-1)));
    headers.push(RETRY_ATTEMPTS, failures.saturating_add(1).min(i32::MAX as u32).to_be_bytes());
    headers.push(RETRY_BACKOFF_TIMESTAMP, shortest(now_ms() + wait.as_millis() as i64));
}

fn now_ms() -> i64 {
    UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

/// As Java's `BigInteger.toByteArray`.
fn shortest(number: i64) -> Vec<u8> {
    let spare_bits = if number < 0 { number.leading_ones() } else { number.leading_zeros() } - 1;
    number.to_be_bytes()[spare_bits as usize / 8..].to_vec()
}

fn number(record: &ConsumerRecord, name: &str) -> Option<i64> {
    signed(value(record, name)?)
}

fn signed(bytes: &[u8]) -> Option<i64> {
    let (&first, rest) = bytes.split_first().filter(|_| bytes.len() <= 8)?;
    Some(rest.iter().fold(i64::from(first as i8), |number, &byte| number << 8 | i64::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_written_as_java_writes_a_big_integer() {
        let cases: [(i64, &[u8]); 6] = [
            (0, &[0]),
            (-1, &[0xff]),
            (127, &[0x7f]),
            (128, &[0, 0x80]),
            (-129, &[0xff, 0x7f]),
            (0x01a2_b3c4_d5e6, &[0x01, 0xa2, 0xb3, 0xc4, 0xd5, 0xe6]),
        ];
        for (number, bytes) in cases {
            assert_eq!((&*shortest(number), signed(bytes)), (bytes, Some(number)));
        }
        assert_eq!((signed(&[]), signed(&[1; 9])), (None, None));
    }

    #[test]
    fn there_is_a_topic_for_each_different_wait() {
        let second = Duration::from_secs(1);
        let route = |backoff: Backoff| {
            let topics = RetryTopics::new(backoff, "-retry").unwrap();
            Vec::from_iter((1..).map_while(|n| Some(topics.after(n)?.suffix.clone())))
        };
        assert_eq!(route(Backoff::fixed(second).tries(3)), ["-retry", "-retry"]);
        let growing = route(Backoff::exponential(second, 3 * second).tries(5));
        assert_eq!(growing, ["-retry-1000", "-retry-2000", "-retry-3000", "-retry-3000"]);
        let slow = Backoff::exponential(second, 1000 * second).multiplier(1.01).forever();
        assert!(RetryTopics::new(slow, "-retry").is_err());
    }
}
