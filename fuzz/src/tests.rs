use std::fs;
use std::path::Path;

use crate::TARGETS;

#[test]
fn the_properties_hold_for_every_seed() {
    for target in TARGETS {
        let seeds = (target.seeds)();
        assert!(!seeds.is_empty(), "{}", target.name);
        seeds.iter().for_each(|seed| (target.check)(seed));
    }
}

#[test]
fn the_properties_hold_for_what_the_fuzzer_has_found() {
    let found = Path::new(env!("CARGO_MANIFEST_DIR")).join("found");
    for entry in fs::read_dir(found).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        println!("{name}");
        let target = TARGETS.iter().find(|target| name.starts_with(target.name)).unwrap();
        (target.check)(&fs::read(entry.path()).unwrap());
    }
}

#[test]
#[should_panic(expected = "1000 are allowed")]
fn taking_too_much_memory_is_noticed() {
    crate::within(1000, || std::hint::black_box(vec![1u8; 1001]).len());
}
