use klamm::producer::Record;
use klamm::testing::Api;
use klamm::{Blocking, ErrorCode};
use serde_json::json;

use super::Bench;

#[test]
fn a_transaction_that_its_coordinator_does_not_know_is_found_and_aborted() {
    let bench = Bench::with_records();
    let producer = bench.client.producer::<(), ()>().transactional("line\nbreak").wait().unwrap();
    let open = producer.begin().wait().unwrap();
    open.send(Record::to("t").partition(1).timestamp(1000)).wait().unwrap();
    let listed = bench.run("transactions list").ok();
    assert!(listed.lines().count() == 2 && listed.contains("Ongoing"), "{listed}");

    let find = |scope: &str| {
        let ran = bench.run(&format!("transactions find-hanging {scope} --json"));
        assert_eq!(ran.code, Some(0), "{ran:?}");
        Vec::from_iter(ran.json().iter().map(|it| json!([it["partition"], it["start_offset"]])))
    };
    assert!(find("--topic t").is_empty());
    bench.cluster.on(Api::DescribeTransactions).fail(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND);
    for scope in ["--topic t", "--broker-id 1", "--topic t --partition 1"] {
        assert_eq!(find(scope), [json!([1, 5])]);
    }
    assert!(find("--topic t --max-transaction-timeout 2000000000").is_empty());

    let abort = "transactions abort --topic t --partition 1";
    bench.run(&format!("{abort} --start-offset 4")).fails("no open transaction starts at offset 4");
    assert_eq!(bench.run(&format!("{abort} --start-offset 5")).ok(), "");
    assert!(find("--topic t").is_empty());
}

#[test]
fn what_is_missing_is_named() {
    let bench = Bench::with_records();
    for (line, saying) in [
        ("find-hanging", "--broker-id"),
        ("find-hanging --broker-id 1 --partition 0", "--topic"),
        ("abort --topic t --partition 0", "--start-offset"),
        ("abort --topic t --partition 0 --producer-id 1", "--producer-epoch"),
        ("describe --transactional-id nobody", "TRANSACTIONAL_ID_NOT_FOUND"),
        ("describe-producers --topic t --partition 9", "t-9"),
        ("describe-producers --topic t --partition 0 --broker-id 9", "not running"),
        ("list --transactional-id-pattern (", "INVALID_REGULAR_EXPRESSION"),
    ] {
        bench.run(&format!("transactions {line}")).fails(saying);
    }
}

#[test]
fn perf_commits_every_record_that_it_sends_in_transactions() {
    let bench = Bench::with_records();
    let perf = "perf produce --topic t --num-records 30 --record-size 5 --throughput 500";
    let printed =
        bench.run(&format!("{perf} --transactional-id p --transaction-duration-ms 1")).ok();
    assert!(printed.contains("30 records sent"), "{printed}");
    bench.until("transactions describe --transactional-id p", |it| it.contains("CompleteCommit"));
    let read =
        "consume --topic t --from-beginning --isolation-level read_committed --max-messages 40";
    assert_eq!(bench.run(read).ok().lines().count(), 40);

    bench.run(&format!("{perf} --transaction-duration-ms 60000")).ok();
    assert!(bench.run("transactions list").ok().contains("performance-producer-"));
}
