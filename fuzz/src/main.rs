//! Runs the target that `KLAMM_FUZZ` names: under libFuzzer if `cargo xtask fuzz` built this, and
//! otherwise once on each file that is given, as for a debugger.

#![allow(unexpected_cfgs, reason = "`cargo xtask fuzz` sets `libfuzzer`")]
#![cfg_attr(libfuzzer, no_main)]

use std::sync::LazyLock;

use klamm_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("KLAMM_FUZZ").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("KLAMM_FUZZ names a target")
});

#[cfg(libfuzzer)]
libfuzzer_sys::fuzz_target!(
    init: if let Some(corpus) = std::env::var_os("KLAMM_FUZZ_CORPUS") {
        TARGET.write_seeds(corpus.as_ref()).expect("the corpus can be written");
    },
    |input: &[u8]| (TARGET.check)(input)
);

#[cfg(not(libfuzzer))]
fn main() -> std::io::Result<()> {
    for path in std::env::args_os().skip(1) {
        (TARGET.check)(&std::fs::read(path)?);
    }
    Ok(())
}
