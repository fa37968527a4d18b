//! Spring's ways to write a value. An error says what the value must be.

use std::time::Duration;

use super::source::relaxed;

pub(super) fn flag(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "1" => Ok(true),
        "false" | "off" | "no" | "0" => Ok(false),
        _ => Err("it must be true or false".into()),
    }
}

pub(super) fn count<T: TryFrom<i32>>(text: &str) -> Result<T, String> {
    let count = text.parse().ok().filter(|&count| count > 0).and_then(|n: i32| n.try_into().ok());
    count.ok_or_else(|| format!("it must be a whole number from 1 to {}", i32::MAX))
}

pub(super) fn factor(text: &str) -> Result<f64, String> {
    // Before Spring Boot 4, 0 was the way to say that waits do not grow.
    let factor = text.parse().ok().filter(|&n| n == 0.0 || (1.0..f64::INFINITY).contains(&n));
    factor.map(|n: f64| n.max(1.0)).ok_or_else(|| "it must be a number such as 1 or 2.5".into())
}

/// One of some names, in any relaxed spelling.
pub(super) fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| relaxed(name) == relaxed(text));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        format!("it must be one of {}", names.join(", "))
    })
}

/// Bytes, where a kilobyte is 1,024.
pub(super) fn size(text: &str) -> Result<u64, String> {
    let (number, unit) = split_number(text.strip_prefix('+').unwrap_or(text));
    let power = ["b", "kb", "mb", "gb", "tb"].iter().position(|u| u.eq_ignore_ascii_case(unit));
    let power = power.or(unit.is_empty().then_some(0));
    let bytes = || number.parse::<u64>().ok()?.checked_mul(1 << (10 * power?));
    bytes().ok_or_else(|| "it must be a size such as 16384, 16KB or 32MB".into())
}

/// Milliseconds, a number with a unit, several of those, or ISO 8601.
pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let text = text.strip_prefix('+').unwrap_or(text).to_ascii_lowercase();
    let span = match text.strip_prefix('p') {
        Some(iso) => {
            // Before the T, an M would be months.
            let (days, time) = iso.split_once('t').unwrap_or((iso, ""));
            (days.is_empty() || days.ends_with('d') && !days.contains('m'))
                .then(|| sum_of_spans(&[days, time].concat()))
                .flatten()
        }
        None => text.parse().ok().map(Duration::from_millis).or_else(|| sum_of_spans(&text)),
    };
    span.ok_or_else(|| "it must be a duration such as 1000, 500ms, 10s, 5m, 1h, 1d or PT10S".into())
}

fn sum_of_spans(mut text: &str) -> Option<Duration> {
    let mut nanos = 0_u64;
    loop {
        let (whole, rest) = split_number(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_number);
        let (unit, rest) =
            rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
        let scale: u64 = match unit.trim_end() {
            "s" => 1_000_000_000,
            _ if !fraction.is_empty() => return None,
            "ns" => 1,
            "us" => 1_000,
            "ms" => 1_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            "d" => 86_400_000_000_000,
            _ => return None,
        };
        nanos = nanos.checked_add(whole.parse::<u64>().ok()?.checked_mul(scale)?)?;
        nanos = nanos.checked_add(format!("{fraction:0<9.9}").parse().ok()?)?;
        if rest.is_empty() {
            return Some(Duration::from_nanos(nanos));
        }
        text = rest;
    }
}

fn split_number(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(|character: char| character.is_ascii_digit());
    (&text[..text.len() - rest.len()], rest.trim_start())
}
