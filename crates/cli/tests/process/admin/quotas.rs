use serde_json::json;

use super::Bench;

#[test]
fn names_and_defaults_go_with_their_types_in_order() {
    let bench = Bench::start();
    let pair = "--entity-type clients --entity-default --entity-type users --entity-name a\tb";
    let done = bench.run(&format!("configs --alter {pair} --add-config consumer_byte_rate=2e7"));
    assert_eq!(done.ok(), "Completed updating default config for clients in the cluster.\n");
    let all = "configs --describe --entity-type users --entity-type clients";
    let found = bench.until(&format!("{all} --json"), |text| !text.is_empty()).json();
    let entity = json!({"users": "a\tb", "clients": null});
    assert_eq!(found, [json!({"entity": entity, "quotas": {"consumer_byte_rate": 2e7}})]);
    assert!(
        bench.run(all).ok().ends_with(", the default client-id are consumer_byte_rate=2.0E7\n")
    );

    bench
        .run("configs --alter --user a\tb --client-defaults --delete-config consumer_byte_rate")
        .ok();
    bench.until(all, str::is_empty);
}

#[test]
fn a_faulty_change_of_quotas_is_refused() {
    let bench = Bench::start();
    for (args, saying) in [
        ("--client a --add-config producer_byte_rate=fast", "needs a number"),
        ("--client a --add-config request_percentage=5", "does not enforce request_percentage"),
        ("--client a --delete-config producer_byte_rate", "Invalid config(s): producer_byte_rate"),
        ("--client= --add-config producer_byte_rate=1", "a name is empty"),
        ("--client a --client-defaults --add-config producer_byte_rate=1", "given twice"),
        ("--client a --topic t --add-config producer_byte_rate=1", "only users and clients"),
        ("--entity-type clients --add-config producer_byte_rate=1", "needs --entity-name"),
    ] {
        bench.run(&format!("configs --alter {args}")).fails(saying);
    }
}
