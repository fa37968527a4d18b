//! Fuzz targets for Klamm's own parsers. `README.md` says how to run them.

mod batches;
mod messages;
mod properties;
mod recovery;
mod sasl;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::{fs, io};

/// A parser, and what must hold for any input to it.
#[derive(Debug)]
pub struct Target {
    pub name: &'static str,
    /// Panics if a property does not hold.
    pub check: fn(&[u8]),
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "requests", check: messages::request, seeds: messages::request_seeds },
    Target { name: "responses", check: messages::response, seeds: messages::response_seeds },
    Target { name: "batches", check: batches::check, seeds: batches::seeds },
    Target { name: "recovery", check: recovery::check, seeds: recovery::seeds },
    Target { name: "properties", check: properties::check, seeds: properties::seeds },
    Target { name: "sasl", check: sasl::check, seeds: sasl::seeds },
];

impl Target {
    pub fn write_seeds(&self, corpus: &Path) -> io::Result<()> {
        fs::create_dir_all(corpus)?;
        let mut seeds = (self.seeds)().into_iter().enumerate();
        seeds.try_for_each(|(number, seed)| fs::write(corpus.join(format!("seed-{number}")), seed))
    }
}

/// Runs `work`, which may at no moment hold more than `limit_bytes` of new memory.
fn within<T>(limit_bytes: usize, work: impl FnOnce() -> T) -> T {
    let mut result = None;
    let peak = allocation_counter::measure(|| result = Some(work())).bytes_max;
    assert!(peak <= limit_bytes as u64, "{peak} bytes were taken, and {limit_bytes} are allowed");
    result.expect("the work has run")
}
