use klamm::testing::Api;
use klamm::{Blocking, ErrorCode};

use super::{Bench, objects};

#[test]
fn the_producer_sends_what_it_reports_and_the_consumer_counts_it() {
    let bench = Bench::start(1);
    let args = "perf produce --topic t --num-records 5 --throughput -1 --payload-monotonic --json \
                --key-distribution range --record-key-range 2 --warmup-records 2 --print-metrics \
                --reporting-interval 3600000 --producer-props acks=1 linger.ms=0";
    let report = objects(&bench.run(args, "").ok());
    assert_eq!([&report[0]["records"], &report[1]["records"]], [5, 3]);
    assert_eq!(report[2]["metrics"]["producer-metrics:record-send-total"], 5.0);
    assert_eq!(bench.read("t", "--property print.key=true"), "0\t0\n1\t1\n0\t2\n1\t3\n0\t4\n");

    let args = "perf consume --topic t --messages 5 --timeout 600000 --json";
    let report = objects(&bench.run(args, "").ok());
    assert_eq!([&report[0]["records"], &report[0]["bytes"]], [5, 10]);
    let short = bench.run("perf consume --topic t --num-records 6 --timeout 100", "").ok();
    assert!(short.contains("\nWARNING: Exiting before"), "{short}");
}

#[test]
fn the_producer_fails_if_a_record_does() {
    let bench = Bench::start(1);
    bench.cluster.on(Api::Produce).fail(ErrorCode::INVALID_RECORD);
    let args = "perf produce --topic t --num-records 1000000000 --throughput -1 --record-size 100";
    let printed = bench.run(args, "").fails_with(&["INVALID_RECORD"]);
    assert!(printed.starts_with("0 records sent"), "{printed}");
}

#[test]
fn latency_is_measured_in_either_form_of_its_arguments() {
    let bench = Bench::start(2);
    bench.run("produce --topic t", "earlier").ok();
    let args = "perf latency --topic t --num-records 20 --producer-acks 1 --record-size 10 --json \
                --record-key-size 3 --num-headers 2 --record-header-size -1 --throughput 1000";
    assert_eq!(objects(&bench.run(args, "").ok())[0]["records"], 20);
    assert_eq!(bench.read("t", "--property print.headers=true").matches(":null,:null").count(), 20);

    let older = format!("perf latency {} new 3 all 0", bench.cluster.bootstrap_servers());
    let printed = super::run(super::klamm(&older), b"").ok();
    assert!(printed.starts_with("Topic \"new\" does not exist"), "{printed}");
    assert_eq!(bench.client.admin().list_topics().wait().unwrap().len(), 2);
}
