//! The forms that several calls share.

use std::fmt::Write;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use crate::problem::{Problem, Result};

const PAGE_ROWS: usize = 50;

/// An offset, a count of records or a time. It travels as a string, since JavaScript rounds
/// numbers above 2^53.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Big(pub(super) i64);

impl Big {
    /// None if there is no term, or if any is unknown.
    pub(super) fn sum(terms: impl IntoIterator<Item = Option<i64>>) -> Option<Big> {
        terms.into_iter().reduce(|sum, term| Some(sum?.saturating_add(term?)))?.map(Big)
    }
}

impl Serialize for Big {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Big {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Big, D::Error> {
        let text = String::deserialize(from)?;
        let wrong = |_| D::Error::custom(format_args!("{text:.40} is no whole number of 64 bits"));
        text.trim().parse().map(Big).map_err(wrong)
    }
}

/// Which rows of a long list are wanted.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct View {
    filter: String,
    page: usize,
}

impl View {
    /// Whether a name has the filter's text, in either case.
    pub(super) fn matcher(&self) -> impl Fn(&str) -> bool {
        let wanted = self.filter.trim().to_lowercase();
        move |name| wanted.is_empty() || name.to_lowercase().contains(&wanted)
    }

    /// The page's rows, or the last page's if there are too few, and where they are among all.
    pub(super) fn cut<'a, T>(&self, rows: &'a [T]) -> (&'a [T], Value) {
        let page = self.page.min(rows.len().saturating_sub(1) / PAGE_ROWS);
        let shown = rows.chunks(PAGE_ROWS).nth(page).unwrap_or_default();
        (shown, json!({ "page": page, "size": PAGE_ROWS, "total": rows.len() }))
    }
}

/// A key or value to send.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Input {
    Text(String),
    Hex(String),
}

impl Input {
    pub(super) fn into_bytes(self) -> Result<Vec<u8>> {
        let text = match self {
            Input::Text(text) => return Ok(text.into_bytes()),
            Input::Hex(text) => text,
        };
        let digits = text.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_digit(16));
        let digits = digits.collect::<Option<Vec<_>>>().filter(|all| all.len().is_multiple_of(2));
        let digits = digits.ok_or_else(|| Problem::invalid("hex must be pairs of 0-9 and a-f"))?;
        Ok(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect())
    }
}

/// Up to `max_bytes` of a key, a value or a header: as text if that is what it is, or else in hex.
pub(super) fn payload(bytes: Option<&[u8]>, max_bytes: usize) -> Value {
    let Some(bytes) = bytes else { return Value::Null };
    let shown = &bytes[..bytes.len().min(max_bytes)];
    let (size, is_cut) = (bytes.len(), shown.len() < bytes.len());
    let text = match str::from_utf8(shown) {
        // The cut went through a character.
        Err(error) if is_cut && error.error_len().is_none() => {
            str::from_utf8(&shown[..error.valid_up_to()]).ok()
        }
        text => text.ok(),
    };
    let is_odd = |c: char| c.is_control() && !"\t\n\r".contains(c);
    if let Some(text) = text.filter(|text| !text.contains(is_odd)) {
        return json!({ "size": size, "cut": is_cut, "text": text });
    }
    let mut hex = String::new();
    for byte in shown {
        let _ = write!(hex, "{byte:02x}");
    }
    json!({ "size": size, "cut": is_cut, "hex": hex })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_through_a_character_leaves_text() {
        let cut = json!({ "size": 5, "cut": true, "text": "é" });
        assert_eq!(payload(Some("éé!".as_bytes()), 3), cut);
        assert_eq!(payload(Some(b"a\xc3"), 3)["hex"], "61c3");
        assert_eq!(payload(Some(&7_i32.to_be_bytes()), 9)["hex"], "00000007");
    }
}
