//! The patterns of Java's `SimpleDateFormat`, as far as they have a like in `strftime`.

use anyhow::{Result, bail};
use chrono::{DateTime, TimeZone};

/// A `strftime` pattern.
#[derive(Clone, Debug)]
pub(super) struct DateFormat(String);

impl DateFormat {
    pub(super) fn parse(pattern: &str) -> Result<DateFormat> {
        let (mut chars, mut is_quoted, mut out) =
            (pattern.chars().peekable(), false, String::new());
        while let Some(c) = chars.next() {
            match c {
                '\'' if chars.next_if_eq(&'\'').is_some() => out.push(c),
                '\'' => is_quoted = !is_quoted,
                '%' => out += "%%",
                _ if is_quoted || !c.is_ascii_alphabetic() => out.push(c),
                _ => {
                    let more = std::iter::from_fn(|| chars.next_if_eq(&c)).count();
                    out += field(c, 1 + more)?;
                }
            }
        }
        Ok(DateFormat(out))
    }

    pub(super) fn format<Z: TimeZone<Offset: std::fmt::Display>>(&self, at: DateTime<Z>) -> String {
        at.format(&self.0).to_string()
    }
}

fn field(letter: char, count: usize) -> Result<&'static str> {
    Ok(match (letter, count) {
        ('y', 2) => "%y",
        ('y', 1..=4) => "%Y",
        ('M', 1) => "%-m",
        ('M', 2) => "%m",
        ('M', 3) => "%b",
        ('M', _) => "%B",
        ('d', 1) => "%-d",
        ('d', 2) => "%d",
        ('E', 1..=3) => "%a",
        ('E', _) => "%A",
        ('a', _) => "%p",
        ('H', 1) => "%-H",
        ('H', 2) => "%H",
        ('h', 1) => "%-I",
        ('h', 2) => "%I",
        ('m', 1) => "%-M",
        ('m', 2) => "%M",
        ('s', 1) => "%-S",
        ('s', 2) => "%S",
        ('S', 3) => "%3f",
        ('Z', _) | ('X', 2) => "%z",
        ('X', 3) => "%:z",
        _ => bail!("the field {} is not supported", letter.to_string().repeat(count)),
    })
}
