use bytes::Bytes;
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::record::Batch;
use klamm_protocol::wire::{Message, Reader};
use klamm_protocol::{RequestHeader, Uuid};

use super::soak::Soak;
use super::stream::{Shape, Stream};
use super::*;

fn stream(records: usize) -> Stream {
    Stream::new((Uuid([1; 16]), 2), Some((7, 0)), Shape::plain(records)).unwrap()
}

/// The partition and the batch of the request that `stream` sends for `offset`.
fn sent(stream: &mut Stream, offset: i64) -> (i32, Bytes) {
    let content = Bytes::copy_from_slice(&stream.request(offset)[4..]);
    let mut reader = Reader::new(&content);
    let version = RequestHeader::decode(&mut reader).unwrap().version;
    let mut request = ProduceRequest::decode_from(&mut reader, version).unwrap();
    let data = request.topic_data.remove(0).partition_data.remove(0);
    (data.index, data.records.unwrap().into_bytes())
}

/// That batch as a broker would store it.
fn stored(stream: &mut Stream, offset: i64) -> Vec<u8> {
    [&offset.to_be_bytes(), &sent(stream, offset).1[8..]].concat()
}

const KLAMM: Subject = Subject::Side(Side::Klamm);
const KAFKA: Subject = Subject::Side(Side::Kafka);

fn row(id: &str) -> &'static Row {
    rows::all().find(|(_, row)| row.id == id).unwrap().1
}

/// Klamm scores `ours` in its three rounds, the limit 1, and the peers 9, 18 and so on.
fn outcome(row: &'static Row, ours: [f64; 3]) -> Outcome {
    let mut subjects = Vec::from_iter(row.sides().map(Subject::Side));
    subjects.extend(limits::of(row).map(|_| Subject::Limit));
    let mut ours = [1e9].into_iter().chain(ours);
    let measure = |subject| {
        let figure = match subject {
            KLAMM => ours.next().unwrap(),
            Subject::Limit => 1.0,
            peer => 9.0 * subjects.iter().position(|each| *each == peer).unwrap() as f64,
        };
        Ok(Sample { figure, rate: Some(90_000.0 / figure) })
    };
    compare(row, &subjects, (1, 3), measure).unwrap()
}

fn line(row: &'static Row, ours: [f64; 3]) -> String {
    tables::all(&[outcome(row, ours)])
}

fn run_on(id: u64, memory: &str) -> Run {
    let parts = [("Processor", "Z80"), ("Memory", memory)];
    Run { id, machine: parts.map(|(name, value)| (name.into(), value.into())).into() }
}

#[test]
fn a_stream_can_be_aimed_at_another_partition_whatever_its_batches_size() {
    for records in [1, 148, 200] {
        let mut stream = stream(records);
        let (partition, batch) = sent(&mut stream, 0);
        stream.aim(9_999);
        assert_eq!((partition, sent(&mut stream, 0)), (2, (9_999, batch)));
    }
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
    assert!(stream(load::FULL_BATCH.records).batch_bytes() <= 16 << 10);
    assert!(stream(load::FULL_BATCH.records + 1).batch_bytes() > 16 << 10);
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
    let measure = |subject| {
        order.push(subject);
        Ok(Sample::of(1.0))
    };
    compare(row("start"), &[KLAMM, KAFKA], (0, 3), measure).unwrap();
    assert_eq!(order, [KLAMM, KAFKA, KAFKA, KLAMM, KLAMM, KAFKA]);
}

#[test]
fn the_table_gives_median_spread_verdict_and_distance_for_wins_and_losses() {
    for (costs, expected) in [
        ([5.0, 1.0, 2.0], "| 2.00 µs (1.00–5.00) at 45,000 requests/s |"),
        ([1.5; 3], "| 1/6.00 | 1/6 | met | 1.50 × 1.00 µs |"),
        ([4.5; 3], "| 1/2.00 | 1/6 | **missed** |"),
        ([18.0; 3], "| 2.00 | 1/6 | **missed**: the peer wins |"),
    ] {
        let table = line(row("request"), costs);
        assert!(table.contains(expected), "{table}");
    }
}

#[test]
fn a_row_without_a_peer_is_held_to_its_share_of_the_limit() {
    assert!(line(row("produce-large"), [0.8; 3]).contains("| 0.800 | 0.8 | met |"));
    assert!(line(row("produce-large"), [0.7; 3]).contains("| 0.700 | 0.8 | **missed** |"));
}

#[test]
fn of_several_peers_the_hardest_decides() {
    let targets = &[(Side::Java, 1.5), (Side::Rdkafka, 1.5)];
    let row = Box::leak(Box::new(Row { targets, ..*row("transactions") }));
    let table = line(row, [18.0; 3]);
    assert!(table.contains("| rdkafka") && !table.contains("Java"), "{table}");
    assert!(table.contains("| 1.00 | 1.5 | **missed** |"), "{table}");
}

#[test]
fn one_round_beyond_a_bound_misses_it() {
    for (id, within, beyond) in [("streams-state", 120.0, 121.0), ("listener-parallel", 80.0, 79.0)]
    {
        assert!(line(row(id), [100.0, within, 100.0]).contains("| met |"));
        assert!(line(row(id), [100.0, beyond, 100.0]).contains("| **missed** |"));
    }
}

#[test]
fn a_case_is_divided_by_its_base_and_every_base_has_a_case() {
    let cases = [("growth-uncompressed", 2.0), ("growth-zstd", 5.0)];
    let table = tables::all(&cases.map(|(id, cost)| outcome(row(id), [cost; 3])));
    assert!(table.contains("| base |") && table.contains("| 2.50 |"), "{table}");
    let ids = || growth_rows::ROWS.iter().map(|row| row.id);
    for id in ids() {
        let base = growth_rows::base(id);
        assert_eq!(row(base).unit, row(id).unit);
        assert!(ids().any(|case| case != base && growth_rows::base(case) == base), "{id}");
    }
}

#[test]
fn a_row_that_is_measured_again_leaves_the_others_and_the_page_says_which_go_together() {
    let docs = tempfile::tempdir().unwrap();
    let read = |file| std::fs::read_to_string(docs.path().join(file)).unwrap();
    let keep = |run: &Run, id, cost| {
        page::update(docs.path(), |results| results.keep(run, outcome(row(id), [cost; 3])))
            .unwrap();
        read(page::FILE)
    };
    keep(&run_on(1, "1 GiB"), "fetch", 41.0);
    let page = keep(&run_on(1, "1 GiB"), "request", 4.5);
    assert!(page.find("4.50 µs").unwrap() < page.find("41.0 s").unwrap());
    assert!(page.contains("1. `request`, `fetch`\n") && page.contains("| Memory | 1 GiB |"));
    assert!(page.contains("(charts/request.svg)"));
    let chart = read("charts/request.svg");
    assert!(chart.contains(r#"width="230.0""#) && chart.contains(r#"width="460.0""#));

    let page = keep(&run_on(2, "2 GiB"), "fetch", 43.0);
    assert!(page.contains("4.50 µs") && page.contains("43.0 s") && !page.contains("41.0"));
    assert!(page.contains("1. `request`\n2. `fetch`\n") && page.contains("2 GiB (run 2)"));
    assert_eq!(page.matches("Z80").count(), 1);
    assert!(!keep(&run_on(2, "2 GiB"), "request", 4.5).contains("1 GiB"));
}

#[test]
fn the_committed_figures_can_be_read_and_a_newer_file_is_refused_and_left_alone() {
    assert!(!Results::read(&crate::root().join("docs")).unwrap().rows.is_empty());
    let docs = tempfile::tempdir().unwrap();
    let (path, newer) = (docs.path().join(results::FILE), r#"{"version": 2}"#);
    std::fs::write(&path, newer).unwrap();
    let error = page::update(docs.path(), |_| ()).unwrap_err();
    assert!(format!("{error:#}").contains("it has version 2"));
    assert_eq!(std::fs::read_to_string(path).unwrap(), newer);
}

#[test]
fn a_soak_forgives_the_warm_up_and_shows_a_slow_leak() {
    let point = |at: u32| [f64::from(at.min(9)), 30.0 + f64::from(at / 4), 100.0, 8.0];
    let soak = Soak { minutes: 30, records: 5, points: (0..60).map(point).collect() };
    let flat = Vec::from_iter(soak.levels().map(|level| level.is_flat()));
    assert_eq!(flat, [true, false, true, true]);

    let docs = tempfile::tempdir().unwrap();
    page::update(docs.path(), |results| results.keep_soak(&run_on(1, "1 GiB"), soak)).unwrap();
    page::update(docs.path(), |_| ()).unwrap();
    let page = std::fs::read_to_string(docs.path().join(page::FILE)).unwrap();
    assert!(page.contains("**rising**") && page.contains("1. the soak"), "{page}");
    assert!(docs.path().join("charts/soak.svg").exists());
}

#[test]
fn a_stall_counts_against_every_step_that_it_delays() {
    let mut stall = Some(std::time::Duration::from_millis(50));
    let step = || {
        stall.take().into_iter().for_each(std::thread::sleep);
        Ok(())
    };
    // All ten were due in the stall's first 10 ms.
    let latencies = pace::Latencies::of(1_000.0, |done| done < 10, step).unwrap();
    assert!(latencies.quantile(0.1) >= 40_000.0);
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
    let work = || {
        Ok(std::thread::spawn(|| stream(load::FULL_BATCH.records).batch_bytes()).join().unwrap())
    };
    assert!(machine::measure(std::process::id(), work).unwrap().0.cpu_seconds > 0.0);
    idle.wait().unwrap();
    assert!(machine::measure(idle.id(), work).is_err());
}
