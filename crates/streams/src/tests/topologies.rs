use super::*;
use crate::topology::{Blueprint, partition_counts};

#[test]
fn a_topology_prints_its_parts_and_repartitions_only_after_a_key_change() {
    let topology = Topology::new();
    let (input, names) = (topology.stream(&text("in")), topology.global_table(&text("n"), "names"));
    input.map_values(|value| value).group_by_key().count("by-key");
    let named = input.join_global(names, |_, value| Some(value.clone()), |_, name| name);
    named.select_key(|_, name| name.clone()).group_by_key().count("by-name").to(&Topic::new("out"));
    let expected = "\
Sub-topology 0
  0: source in
  3: map values <- 0
  4: count [by-key] <- 3
  5: join global table names <- 0
  6: select key <- 5
  7: sink by-name-repartition <- 6
Sub-topology 1 (global)
  1: source n
  2: global table [names] <- 1
Sub-topology 2
  8: source by-name-repartition
  9: count [by-name] <- 8
  10: to stream <- 9
  11: sink out <- 10
";
    assert_eq!(topology.to_string(), expected);
}

#[test]
fn mistakes_are_named_at_the_start() {
    let refused = |words: &str, build: fn(&Topology, Stream<'_, String, String>)| {
        let topology = Topology::new();
        build(&topology, topology.stream(&text("in")));
        assert_says(TestDriver::new(topology), words);
    };
    refused(r#"two stores are named "a""#, |_, it| _ = [it.to_table("a"), it.to_table("a")]);
    refused(r#"need the internal topic "a-repartition""#, |_, it| {
        _ = it.repartition("a").repartition("a")
    });
    refused(r#""a/b" cannot be a name"#, |_, it| _ = it.to_table("a/b"));
    refused("cannot be a name", |_, it| _ = it.to_table("a".repeat(239)));
    refused(r#""in" is read twice"#, |topology, _| _ = topology.stream(&text("in")));
    refused("cannot have 0 partitions", |_, it| _ = it.repartition_into("a", 0));
    refused("has no windows", |_, it| _ = it.to_table(Store::on_disk("a").retention(ms(1))));
    refused("no processor is given", |topology, _| _ = topology.key_value_store::<(), ()>("a"));
    refused("one of the application's internal topics", |_, it| {
        it.to_table("a").to(&text("test-a-changelog"))
    });
    refused("must advance", |_, it| {
        _ = it.group_by_key().windowed(TimeWindows::tumbling(ms(0))).count("a")
    });
    refused("more than 10,000 windows", |_, it| {
        it.group_by_key().windowed(TimeWindows::hopping(ms(10_001), ms(1))).count("a");
    });
    refused("until they close, for 5 ms", |_, it| {
        let windows = TimeWindows::tumbling(ms(9)).grace(ms(5));
        it.group_by_key().windowed(windows).count(Store::on_disk("a").retention(ms(4)));
    });
    refused("cannot tell when", |_, it| {
        let windowed = it.select_key(|_, _| Windowed { key: (), start: 0, end: 1 });
        _ = windowed.to_table("a").suppress_until_closed("b");
    });
    assert_says(TestDriver::new(Topology::new()), "it reads no topic");
}

/// A topic whose name is a number has that many partitions.
fn counts(build: impl Fn(&Topology)) -> Result<String, klamm_client::Error> {
    let topology = Topology::new();
    build(&topology);
    let blueprint = Blueprint::new("app", topology, &OnUndecodable::Stop)?;
    let counts = partition_counts(&blueprint, |id| blueprint.topics[id].parse().unwrap())?;
    let internal = blueprint.topics.iter().zip(counts).filter(|(name, _)| name.starts_with("app"));
    Ok(internal.map(|(name, count)| format!("{name}:{count} ")).collect())
}

#[test]
fn internal_topics_are_as_wide_as_what_they_meet_or_else_as_what_feeds_them() {
    let counts = counts(|topology| {
        let merged = topology.stream(&text("2")).merge(topology.stream(&text("5")));
        let rekeyed = merged.select_key(|_, value| value.clone());
        rekeyed.group_by_key().count("alone");
        _ = rekeyed.join_table("joined", topology.table(&text("3"), "table"), |a, _| a);
        rekeyed.repartition_into("wide", 9).to_table("chosen");
    });
    let expected = "app-alone-repartition:5 app-alone-changelog:5 app-table-changelog:3 \
                    app-joined-repartition:3 app-wide-repartition:9 app-chosen-changelog:9 ";
    assert_eq!(counts.unwrap(), expected);
}

#[test]
fn whatever_meets_in_a_store_must_be_co_partitioned() {
    type Two<'t> = [Stream<'t, String, String>; 2];
    let builds: [fn(Two<'_>); 4] = [
        |[a, b]| _ = a.join("j", b, JoinWindow::within(ms(1)), |_, _| ()),
        |[a, b]| _ = a.join_table("j", b.to_table("b").filter(|_, _| true), |_, _| ()),
        |[a, b]| _ = a.to_table("a").outer_join(b.to_table("b"), |_, _| ()),
        |[a, b]| _ = a.merge(b).group_by_key().count("c"),
    ];
    for build in builds {
        let counts = counts(|topology| build(["2", "3"].map(|name| topology.stream(&text(name)))));
        assert_says(counts, r#"not co-partitioned: "2" has 2, "3" has 3"#);
    }
}
