use std::time::{Duration, Instant};

use chrono::{TimeZone, Utc};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::date::DateFormat;
use super::pace::{Pace, rate};
use super::payload::Payloads;
use super::stats::Stats;

#[test]
fn a_late_record_counts_from_when_it_was_due() {
    let start = Instant::now() - Duration::from_secs(2);
    let pace = Pace { rate: rate("4").unwrap(), start };
    assert_eq!([0, 1, 6].map(|n| (pace.turn(n) - start).as_millis()), [0, 250, 1500]);
    let free = Pace { rate: rate("-1").unwrap(), start };
    assert!(free.turn(0) >= start + Duration::from_secs(2));
    assert!(["0", "NaN", "inf", "fast"].iter().all(|text| rate(text).is_err()));
}

#[test]
fn a_summary_has_the_rates_and_percentiles() {
    let start = Instant::now();
    let mut stats = Stats::new(start);
    (1..=2000).for_each(|n| stats.record(Duration::from_micros(n * 40 + 300), 1 << 10));
    assert_eq!(
        stats.total_line("", start + Duration::from_secs(4)),
        "2000 records sent, 500.000000 records/sec (0.49 MB/sec), 40.32 ms avg latency, \
         80.30 ms max latency, 40 ms 50th, 76 ms 95th, 79 ms 99th, 80 ms 99.9th."
    );
}

#[test]
fn payloads_are_the_parts_of_a_file() {
    let all = |text: &str, delimiter: &str| {
        let mut payloads = Payloads::from_text(text.into(), delimiter)?;
        let mut random = SmallRng::seed_from_u64(0);
        let drawn = (0..100).map(|n| String::from_utf8(payloads.next(n, &mut random).into()));
        Ok::<_, anyhow::Error>(drawn.collect::<Result<std::collections::BTreeSet<_>, _>>()?)
    };
    assert_eq!(Vec::from_iter(all("a\r\nb c\r\n\r\nd", "\\n").unwrap()), ["a", "b c", "d"]);
    assert_eq!(Vec::from_iter(all("a|b\n|", "\\|").unwrap()), ["a", "b\n"]);
    assert!(all("a|b", "|").unwrap_err().to_string().contains("write \\| for |"));
    assert!(all("\n", "\\n").unwrap_err().to_string().contains("no payloads"));
}

#[test]
fn dates_follow_javas_patterns() {
    let at = Utc.timestamp_millis_opt(1_700_000_000_007).unwrap();
    let format = |pattern: &str| DateFormat::parse(pattern).map(|format| format.format(at));
    assert_eq!(format("yyyy-MM-dd HH:mm:ss:SSS").unwrap(), "2023-11-14 22:13:20:007");
    assert_eq!(format("d MMM yy'T'h a '100%d''s'Z").unwrap(), "14 Nov 23T10 PM 100%d's+0000");
    assert_eq!(format("ww").unwrap_err().to_string(), "the field ww is not supported");
}
