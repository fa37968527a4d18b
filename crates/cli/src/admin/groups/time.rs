//! Times and spans in ISO 8601, as milliseconds.

use anyhow::{Context, Result};
use chrono::{DateTime, NaiveDateTime};
use regex_lite::Regex;

/// Since 1970. A time without a zone is in UTC, as in Kafka's tool.
pub(super) fn datetime(text: &str) -> Result<i64> {
    let zoned = DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M:%S%.f%#z").map(|time| time.to_utc());
    let bare = |_| NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M:%S%.f").map(|t| t.and_utc());
    let time = zoned.or_else(bare).ok();
    Ok(time.context("it must be a time such as 2026-03-01T09:30:00.000+01:00")?.timestamp_millis())
}

/// Days, hours, minutes and seconds. Months and years have no fixed length.
pub(super) fn duration(text: &str) -> Result<i64> {
    let form = r"(?i)^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:[.,](\d{0,9}))?S)?)?$";
    let parts = Regex::new(form).expect("the form is valid").captures(text);
    let parts = parts.filter(|_| !text.ends_with(['P', 'p', 'T', 't']));
    let parts = parts.context("it must be a span such as PT30M or P1DT12H")?;
    let part = |index: usize| parts.get(index).map_or("0", |digits| digits.as_str());
    let fraction = format!("{:0<3.3}", part(5));
    let units = [(part(1), 86_400_000), (part(2), 3_600_000), (part(3), 60_000), (part(4), 1000)];
    let sum = units.into_iter().try_fold(fraction.parse()?, |sum: i64, (count, millis)| {
        sum.checked_add(count.parse::<i64>().ok()?.checked_mul(millis)?)
    });
    sum.context("it is too long")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_in_utc_unless_it_has_a_zone() {
        for text in [
            "2020-01-01T00:00:00.000",
            "2020-01-01T00:00:00",
            "2020-01-01T00:00:00.000Z",
            "2020-01-01T05:30:00.000+05:30",
            "2020-01-01T05:30:00.000+0530",
            "2019-12-31T21:00:00.000-03",
        ] {
            assert_eq!(datetime(text).unwrap(), 1_577_836_800_000, "{text}");
        }
        assert_eq!(datetime("1970-01-01T00:00:01.250").unwrap(), 1250);
        for text in ["2020-01-01", "2020-02-30T00:00:00.000", "2020-01-01T00:00:00 CET", ""] {
            assert!(datetime(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_span_has_days_hours_minutes_and_seconds() {
        let spans = [("P1DT1H1M1.5S", 90_061_500), ("pt30m", 1_800_000), ("PT0.0019S", 1)];
        for (text, millis) in spans {
            assert_eq!(duration(text).unwrap(), millis, "{text}");
        }
        for text in ["P", "PT", "P1DT", "P1M", "30m", "PT-1H", "P999999999999999D"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
