//! The text that the client programs cut their values from.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::peers;

/// So much that no batch holds a value twice.
pub(super) const BYTES: usize = 4 << 20;

const ACTIONS: [&str; 6] =
    ["view", "search", "add-to-cart", "remove-from-cart", "checkout", "review"];
const SHELVES: [&str; 6] = ["books", "garden", "kitchen", "music", "shoes", "toys"];
const COUNTRIES: [&str; 6] = ["BR", "DE", "FR", "IN", "JP", "US"];

/// Writes a shop's events as JSON, the same each time, and returns the file's path.
pub(super) fn write() -> Result<PathBuf> {
    let (mut random, mut text) = (StdRng::seed_from_u64(0), String::new());
    let mut time: u64 = 1_700_000_000_000;
    while text.len() < BYTES {
        let [pause, user, item, cents] =
            [50u64, 100_000, 1000, 10_000].map(|end| random.random_range(0..end));
        let [action, shelf, country] =
            [ACTIONS, SHELVES, COUNTRIES].map(|words| words[random.random_range(0..words.len())]);
        time += pause;
        write!(text, r#"{{"time":{time},"user":{user},"action":"{action}","#)?;
        writeln!(text, r#""page":"/shop/{shelf}/{item}","country":"{country}","cents":{cents}}}"#)?;
    }
    let path = peers::folder("bench")?.join("values");
    std::fs::write(&path, &text[..BYTES])?;
    Ok(path)
}
