//! Building the fuzz targets with coverage, and running them.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

const TARGETS: [&str; 6] = ["requests", "responses", "batches", "recovery", "properties", "sasl"];

/// Coverage for libFuzzer, and no sanitizer: the parsers have no unsafe code.
const RUSTFLAGS: &str = "--cfg libfuzzer -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The targets to run, one after another [default: all]
    #[arg(value_parser = TARGETS)]
    targets: Vec<String>,
    /// How long to run each.
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let all = TARGETS.map(str::to_owned);
    for target in if options.targets.is_empty() { &all[..] } else { &options.targets } {
        let corpus = crate::root().join("target/fuzz/corpus").join(target);
        fs::create_dir_all(&corpus)?;
        // Naming the host keeps the flags away from build scripts.
        let status = Command::new(env!("CARGO"))
            .args(["run", "--locked", "--profile", "simulation", "--package", "klamm-fuzz"])
            .args(["--target", "host-tuple", "--target-dir", "target/fuzz", "--"])
            .arg(&corpus)
            .args(["-max_len=4096", "-timeout=60", "-verbosity=0", "-print_final_stats=1"])
            .arg(format!("-max_total_time={}", options.seconds))
            .arg(format!("-artifact_prefix=fuzz/found/{target}-"))
            .env("RUSTFLAGS", RUSTFLAGS)
            .env("KLAMM_FUZZ", target)
            .env("KLAMM_FUZZ_CORPUS", &corpus)
            .current_dir(crate::root())
            .status()?;
        ensure!(status.success(), "{target} failed; an input that did it is in fuzz/found");
    }
    Ok(())
}
