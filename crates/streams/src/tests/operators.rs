use std::sync::{Arc, Mutex};

use klamm_client::Headers;

use super::*;

#[test]
fn a_tombstone_passes_only_the_operators_that_keep_its_key() {
    let (topology, seen) = (Topology::new(), Arc::new(Mutex::new(Vec::new())));
    let (input, peeked) = (topology.stream(&text("in")), seen.clone());
    let kept = input.peek(move |_, value| peeked.lock().unwrap().push(value.clone()));
    kept.filter(|_, value| value != "x").map_values(|value| value + "!").to(&text("kept"));
    input.flat_map_values(|value| [value.clone(), value]).to(&text("doubled"));
    input.map(|key, value| (value, key.unwrap_or("none".into()))).to(&text("swapped"));
    let (matched, rest) = input.branch(|key, _| key.is_some());
    matched.map_values(|_| "keyed".to_owned()).merge(rest).to(&text("merged"));
    let mut driver = TestDriver::new(topology).unwrap();
    driver.write_all(&text("in"), records("a=x@1 -=y@2 b=-@3")).unwrap();
    for (topic, expected) in [
        ("kept", "-=y!@2 b=-@3"),
        ("doubled", "a=x@1 a=x@1 -=y@2 -=y@2"),
        ("swapped", "x=a@1 y=none@2"),
        ("merged", "a=keyed@1 -=y@2 b=-@3"),
    ] {
        assert_eq!(read::<String, String>(&mut driver, topic), expected);
    }
    assert_eq!(*seen.lock().unwrap(), ["x", "y"]);
}

#[test]
fn headers_and_unit_values_survive_a_repartition() {
    let topology = Topology::new();
    let units = topology.stream(&text("in")).map(|_, word| (word, ()));
    units.group_by_key().count("counts").to(&Topic::new("counts"));
    units.repartition("again").to(&Topic::new("out"));
    let mut driver = TestDriver::new(topology).unwrap();
    let (mut input, mut headers) = (records("a=x@1 b=x@2"), Headers::new());
    headers.push("trace", "7");
    input[0].headers = headers.clone();
    driver.write_all(&text("in"), input).unwrap();
    assert_eq!(read::<String, i64>(&mut driver, "counts"), "x=1@1 x=2@2");
    assert_eq!(driver.read(&text("out")).unwrap()[0].headers, headers);
}

#[test]
fn the_cache_passes_on_each_keys_last_update_with_its_committed_old_value() {
    let topology = Topology::new();
    let table = topology.table(&text("in"), "table");
    table.to(&text("out"));
    table.group_by("by-value", |_, value| (value, ())).count("sizes").to(&Topic::new("sizes"));
    let mut driver = TestDriver::builder(topology).every_update(false).build().unwrap();
    driver.write_all(&text("in"), records("a=x@1 b=x@2 a=y@3 c=x@4 c=-@5")).unwrap();
    assert_eq!(read::<String, String>(&mut driver, "out"), "b=x@2 a=y@3");
    assert_eq!(read::<String, i64>(&mut driver, "sizes"), "x=1@2 y=1@3");
    driver.write_all(&text("in"), records("a=z@6 a=x@7 b=-@8")).unwrap();
    assert_eq!(read::<String, i64>(&mut driver, "sizes"), "y=0@7 x=1@8");
}

#[test]
fn a_key_that_both_tables_delete_between_two_commits_leaves_their_join() {
    let topology = Topology::new();
    let input = topology.stream(&text("in"));
    input.to_table("a").join(input.to_table("b"), |a, b| format!("{a}{b}")).to(&text("out"));
    let mut driver = TestDriver::builder(topology).every_update(false).build().unwrap();
    driver.write_all(&text("in"), records("k=x@1")).unwrap();
    driver.write_all(&text("in"), records("k=-@2")).unwrap();
    assert_eq!(read::<String, String>(&mut driver, "out"), "k=xx@1 k=-@2");
}

#[test]
fn a_window_that_has_closed_stays_closed_after_a_restart() {
    let topology = Topology::new();
    let windows =
        topology.stream(&text("in")).group_by_key().windowed(TimeWindows::tumbling(ms(10)));
    let closed =
        windows.count(Store::on_disk("counts").retention(ms(15))).suppress_until_closed("open");
    closed.map(|window, count| (window.unwrap().start, count)).to(&Topic::new("out"));
    let mut driver = TestDriver::builder(topology).every_update(false).build().unwrap();
    driver.write_all(&text("in"), records("b=x@1 a=x@2 a=x@3 b=x@12")).unwrap();
    driver.restart().unwrap();
    driver.write_all(&text("in"), records("a=x@4 a=x@24")).unwrap();
    assert_eq!(read::<i64, i64>(&mut driver, "out"), "0=2@3 0=1@1 10=1@12");
    assert_eq!(driver.metrics().dropped, 1);

    let counts = driver.store::<Windowed<String>, i64>("counts").unwrap();
    let of_a = || {
        Vec::from_iter(
            counts.windows(&"a".into(), 0..=99).unwrap().iter().map(|(it, n)| (it.start, *n)),
        )
    };
    assert_eq!(of_a(), [(0, 2), (20, 1)]);
    driver.write(&text("in"), "c", "x", 25).unwrap();
    assert_eq!(of_a(), [(20, 1)]);
}

#[test]
fn a_store_is_queried_by_its_name_and_types() {
    let topology = Topology::new();
    topology.table(&text("in"), Store::in_memory("table"));
    let mut driver = TestDriver::new(topology).unwrap();
    driver.write_all(&text("in"), records("c=3@1 a=1@1 b=2@1 d=4@1 d=-@2")).unwrap();
    let table = driver.store::<String, String>("table").unwrap();
    assert_eq!(
        [table.get(&"a".into()).unwrap(), table.get(&"d".into()).unwrap()],
        [Some("1".into()), None]
    );
    let keys = |found: Result<Vec<(String, String)>, _>| {
        String::from_iter(found.unwrap().into_iter().map(|it| it.0))
    };
    assert_eq!(
        [keys(table.range(.., 9)), keys(table.range(.., 2)), keys(table.range(.., 0))],
        ["abc", "ab", ""]
    );
    assert_eq!(keys(table.range("b".to_owned()..="c".to_owned(), 9)), "bc");
    assert_eq!(keys(table.range("c".to_owned().."a".to_owned(), 9)), "");
    assert_says(
        driver.store::<String, i64>("table"),
        "holds (alloc::string::String, alloc::string::String)",
    );
    assert_says(driver.store::<String, String>("tabel"), r#"no store "tabel", only ["table"]"#);
}

#[test]
fn an_undecodable_record_stops_is_skipped_or_is_dead_lettered() {
    let driver = |policy| {
        let topology = Topology::new();
        let numbers = Topic::<String, i16>::new("in").event_time(|it| it.value.unwrap().into());
        topology.stream(&numbers).to(&Topic::new("out"));
        TestDriver::builder(topology).on_undecodable(policy).build().unwrap()
    };
    let input = || records("a=\0\u{1}@0 b=long@0 c=é@0 d=\0\u{2}@0");
    let stopped = driver(OnUndecodable::Stop).write_all(&text("in"), input());
    assert_says(stopped, "at offset 1 of in-0 is undecodable: its value is unreadable");
    for policy in [OnUndecodable::Skip, OnUndecodable::DeadLetter("dead".into())] {
        let mut driver = driver(policy.clone());
        let failed_before = input().into_iter().map(|mut record| {
            record.headers.push("kafka_dlt-exception-stacktrace", "of an earlier failure");
            record.headers.push("source", "web");
            record
        });
        driver.write_all(&text("in"), failed_before).unwrap();
        assert_eq!(read::<String, i16>(&mut driver, "out"), "a=1@1 d=2@2");
        assert_eq!(driver.metrics().undecodable, 2);
        if !matches!(policy, OnUndecodable::Skip) {
            let letters = driver.read(&text("dead")).unwrap();
            let header = |name| letters[1].headers.last(name).unwrap().value().unwrap();
            assert_eq!(letters[0].value.as_deref(), Some("long"));
            assert_eq!(header("kafka_dlt-original-offset"), 2_i64.to_be_bytes());
            assert!(header("kafka_dlt-exception-message").ends_with(b"is negative"));
            assert_eq!(header("kafka_dlt-exception-fqcn"), b"klamm::Undecodable");
            assert_eq!(header("source"), b"web");
            assert!(letters[1].headers.last("kafka_dlt-exception-stacktrace").is_none());
        }
    }
}

#[test]
fn the_extremes_of_time_and_of_keys_are_no_surprise() {
    let topology = Topology::new();
    let (input, long) = (topology.stream(&text("in")), Duration::MAX);
    input
        .group_by_key()
        .windowed(TimeWindows::tumbling(long).grace(long))
        .count("a")
        .suppress_until_closed("b")
        .to(&Topic::new("out"));
    input
        .group_by_key()
        .sessions(SessionWindows::with_gap(long).grace(long))
        .count("c")
        .to(&Topic::new("out"));
    let window = JoinWindow::within(long).grace(long);
    input.outer_join("d", input, window, |_, _| 0_i64).to(&Topic::new("out"));
    let mut driver = TestDriver::new(topology).unwrap();
    let last = i64::MAX;
    driver.write_all(&text("in"), records(&format!("=x@0 =x@{last} a=x@{last} =x@0"))).unwrap();
    assert_says(
        driver.write(&text("in"), "k".repeat(70_000), "x", last),
        "takes a key of 65000 bytes",
    );
}

#[test]
fn data_in_scope_leaves_a_vectors_own_methods_alone() {
    fn is_data(_: &impl Data) {}

    let (mut a, mut b) = (vec![1_u8], vec![2_u8]);
    is_data(&a);
    a.append(&mut b);
    assert_eq!((a, b), (vec![1, 2], vec![]));
}
