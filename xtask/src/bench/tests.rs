use bytes::Bytes;
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::record::Batch;
use klamm_protocol::wire::{Message, Reader};
use klamm_protocol::{RequestHeader, Uuid};

use super::stream::Stream;
use super::*;

fn stream(records: usize) -> Stream {
    Stream::new((Uuid([1; 16]), 2), Some((7, 0)), records).unwrap()
}

/// The batch that `stream` sends for `offset`, as a broker would store it.
fn stored(stream: &mut Stream, offset: i64) -> Vec<u8> {
    let content = Bytes::copy_from_slice(&stream.request(offset)[4..]);
    let mut reader = Reader::new(&content);
    let version = RequestHeader::decode(&mut reader).unwrap().version;
    let mut request = ProduceRequest::decode_from(&mut reader, version).unwrap();
    let records = request.topic_data.remove(0).partition_data.remove(0).records.unwrap();
    [&offset.to_be_bytes(), &records.into_bytes()[8..]].concat()
}

/// The `request` row, whose target is 1/3, with these costs for Klamm and 9 for Kafka.
fn outcome(costs: [f64; 3]) -> Outcome {
    let mut costs = [1e9].into_iter().chain(costs);
    let measure = |side| {
        let cost = if side == Side::Klamm { costs.next().unwrap() } else { 9.0 };
        Ok(Sample { figure: cost, rate: Some(90_000.0 / cost) })
    };
    let row = broker_rows::ROWS.iter().find(|row| row.id == "request").unwrap();
    compare(row, &[Side::Klamm, Side::Kafka], 3, measure).unwrap()
}

#[test]
fn a_replayed_batch_has_its_sequence_and_a_right_crc() {
    let mut stream = stream(3);
    for sequence in [0, 3, 123_456_789, i32::MAX] {
        let bytes = stored(&mut stream, sequence.into());
        let batch = Batch::parse(&bytes).unwrap();
        batch.verify_crc().unwrap();
        assert_eq!(batch.header.base_sequence, sequence);
    }
}

#[test]
fn a_full_batch_just_fits_in_16_kib() {
    assert!(stream(load::FULL_BATCH).batch_bytes() <= 16 << 10);
    assert!(stream(load::FULL_BATCH + 1).batch_bytes() > 16 << 10);
}

#[test]
fn a_missing_repeated_or_changed_batch_fails_the_round() {
    let mut stream = stream(3);
    let [a, b, c] = [0, 3, 6].map(|offset| stored(&mut stream, offset));
    assert_eq!(stream.check(&[&a, &b, &c[..20]].concat(), 0).unwrap(), 6);
    let repeated = [&b[..8], &a[8..]].concat();
    let mut changed = b.clone();
    changed[200] ^= 1;
    for second in [c, repeated, changed] {
        assert!(stream.check(&[a.clone(), second].concat(), 0).is_err());
    }
    assert!(stream.check(&[], 0).is_err());
}

#[test]
fn the_sides_take_turns_to_go_first() {
    let mut order = Vec::new();
    let (a, b) = (Side::Klamm, Side::Kafka);
    let measure = |side| {
        order.push(side);
        Ok(Sample { figure: 1.0, rate: None })
    };
    compare(&broker_rows::ROWS[0], &[a, b], 3, measure).unwrap();
    assert_eq!(order, [a, b, b, a, a, b]);
}

#[test]
fn the_table_gives_median_spread_and_verdict_for_wins_and_losses() {
    for (costs, expected) in [
        ([5.0, 1.0, 2.0], "| 2.00 µs (1.00–5.00) at 45,000 requests/s (18,000–90,000) |"),
        ([3.0; 3], "| 1/3.00 | 1/3 | met |"),
        ([4.5; 3], "| 1/2.00 | 1/3 | missed |"),
        ([18.0; 3], "| 2.00 | 1/3 | missed: the peer wins |"),
    ] {
        let table = page::table(&[outcome(costs)]);
        assert!(table.contains(expected), "{table}");
    }
}

#[test]
fn the_page_links_to_a_chart_that_is_drawn_to_scale() {
    let docs = tempfile::tempdir().unwrap();
    let machine = [("Memory", "1 GiB".into())];
    page::write(docs.path(), Group::Broker, &[outcome([4.5; 3])], &machine).unwrap();
    let read = |file| std::fs::read_to_string(docs.path().join(file)).unwrap();
    let (page, chart) = (read("performance.md"), read("charts/request.svg"));
    assert!(page.contains("(charts/request.svg)") && page.contains("| Memory | 1 GiB |"));
    assert!(chart.contains(r#"width="230.0""#) && chart.contains(r#"width="460.0""#));
}

/// A client row on which Klamm scores `ours` in its three rounds, and every peer 100.
fn client_outcome(id: &str, ours: [f64; 3]) -> Outcome {
    let row = client_rows::ROWS.iter().find(|row| row.id == id).unwrap();
    let series = row.sides().map(|side| {
        let figures = if side == Side::Klamm { ours } else { [100.0; 3] };
        Series { side, samples: figures.map(|figure| Sample { figure, rate: None }).into() }
    });
    Outcome { row, series: series.collect() }
}

#[test]
fn where_more_is_better_each_peer_has_its_own_verdict() {
    let table = page::table(&[client_outcome("client-produce-100b", [150.0; 3])]);
    assert_eq!(table.matches("| 1.50 | 2 | missed |").count(), 2, "{table}");
    assert_eq!(table.matches("| 1.50 | 1 | met |").count(), 1, "{table}");
    let table = page::table(&[client_outcome("client-produce-100b", [50.0; 3])]);
    assert_eq!(table.matches("| missed: the peer wins |").count(), 3, "{table}");
}

#[test]
fn one_round_over_a_bound_misses_it() {
    let table = |ours| page::table(&[client_outcome("client-memory", ours)]);
    assert!(table([40.0, 40.0, 52.0]).contains("| met |"));
    assert!(table([40.0, 40.0, 53.0]).contains("| missed |"));
}

#[test]
fn where_more_is_better_one_round_under_a_bound_misses_it() {
    let row = listener_rows::ROWS.iter().find(|row| row.bound.is_some()).unwrap();
    for (worst, verdict) in [(80.0, "| met |"), (79.0, "| missed |")] {
        let samples = [95.0, worst, 95.0].map(|figure| Sample { figure, rate: None }).into();
        let series = vec![Series { side: Side::Klamm, samples }];
        assert!(page::table(&[Outcome { row, series }]).contains(verdict));
    }
}

#[test]
fn a_group_rewrites_its_own_part_of_the_page_and_keeps_the_other() {
    let docs = tempfile::tempdir().unwrap();
    let write = |group, outcome| {
        page::write(docs.path(), group, &[outcome], &[]).unwrap();
        std::fs::read_to_string(docs.path().join(page::FILE)).unwrap()
    };
    write(Group::Client, client_outcome("client-memory", [41.0; 3]));
    let both = write(Group::Broker, outcome([4.5; 3]));
    assert!(both.find("4.50 µs").unwrap() < both.find("41.0 MiB").unwrap());
    let changed = write(Group::Client, client_outcome("client-memory", [43.0; 3]));
    assert!(
        changed.contains("4.50 µs") && changed.contains("43.0 MiB") && !changed.contains("41.0")
    );
    assert_eq!(write(Group::Client, client_outcome("client-memory", [41.0; 3])), both);
}

#[test]
fn numbers_have_three_significant_digits() {
    let written = [0.08123, 6.6, 49.96, 370.4, 3456.0, 1_234_567.0].map(figures::number);
    assert_eq!(written, ["0.0812", "6.60", "50.0", "370", "3,460", "1,230,000"]);
}

#[test]
#[cfg(target_os = "linux")]
fn cpu_time_is_read_from_the_named_process_and_fails_once_it_has_ended() {
    let mut idle =
        std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let work = || Ok(std::thread::spawn(|| stream(load::FULL_BATCH).batch_bytes()).join().unwrap());
    assert!(machine::measure(std::process::id(), work).unwrap().0.cpu_seconds > 0.0);
    idle.wait().unwrap();
    assert!(machine::measure(idle.id(), work).is_err());
}
