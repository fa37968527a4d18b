//! Three listener processes, with random failures, `kill -9` and rebalances.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use klamm::admin::NewTopic;
use klamm::config::OffsetReset;
use klamm::listener::DeadLetter;
use klamm::producer::Record;
use klamm::testing::TestCluster;
use klamm::{Blocking, Client};

const ROUNDS: u32 = 10;
const PER_ROUND: u32 = 20_000;
const RECORDS: u32 = ROUNDS * PER_ROUND;
const KEYS: u32 = 500;
const PARTITIONS: i32 = 6;
const ENTRY_BYTES: usize = 8;
const PATIENCE: Duration = Duration::from_secs(120);

/// A record that sticks hangs its first handler, so that its process is killed with a gap in its acks.
fn fate(number: u32) -> &'static str {
    match number {
        _ if number % (2 * PER_ROUND) == PER_ROUND / 4 => "sticks",
        _ if number % 997 == 1 => "fails",
        _ => "works",
    }
}

struct Worker(Child);

impl Worker {
    /// Later ones take the group from eager rebalances to cooperative ones, as an upgrade would.
    fn start(cluster: &TestCluster, folder: &Path, round: u32) -> Worker {
        let assignors = if round < 3 { "range,cooperative-sticky" } else { "cooperative-sticky" };
        let mut command = Command::new(env!("CARGO_BIN_EXE_interop-listener"));
        command.args(["worker", cluster.bootstrap_servers(), assignors]);
        Worker(command.current_dir(folder).stdin(Stdio::piped()).spawn().unwrap())
    }

    fn stop(mut self) {
        drop(self.0.stdin.take());
        assert!(until("a worker's end", || self.0.try_wait().unwrap()).success());
    }
}

/// Sends SIGKILL.
impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn dead_letters(client: &Client) -> BTreeSet<u32> {
    let mut numbers = BTreeSet::new();
    for partition in (0..PARTITIONS).map(|number| ("tasks-dlt", number)) {
        let consumer = client.consumer_builder().auto_offset_reset(OffsetReset::Earliest);
        let mut consumer = consumer.assign([partition]).unwrap();
        for _ in 0..consumer.watermarks(partition).wait().unwrap().high {
            let dead = consumer.recv().wait_timeout(PATIENCE).unwrap().unwrap().unwrap();
            assert!(DeadLetter::read(&dead).unwrap().message().unwrap().contains("at random"));
            let task = str::from_utf8(dead.value().unwrap()).unwrap();
            numbers.insert(task.split_once(' ').unwrap().0.parse().unwrap());
        }
    }
    numbers
}

#[test]
fn every_record_is_handled_or_dead_lettered_and_first_deliveries_keep_key_order() {
    let cluster = TestCluster::builder().set("group.min.session.timeout.ms", 1000);
    let cluster = cluster.start().wait().unwrap();
    let (client, folder) = (cluster.client().wait().unwrap(), tempfile::tempdir().unwrap());
    let (admin, folder, log) = (client.admin(), folder.path(), folder.path().join("deliveries"));
    let topics = ["tasks", "tasks-dlt"].map(|name| NewTopic::new(name).partitions(PARTITIONS));
    admin.create_topics(topics).wait().all().unwrap();
    std::fs::write(&log, "").unwrap();
    let producer = client.producer::<i32, String>().build().unwrap();
    let mut workers = Vec::from_iter((0..3).map(|_| Worker::start(&cluster, folder, 0)));

    for round in 0..ROUNDS {
        for number in round * PER_ROUND..(round + 1) * PER_ROUND {
            let (key, task) = ((number % KEYS) as i32, format!("{number} {}", fate(number)));
            producer.enqueue(Record::to("tasks").key(&key).value(&task)).wait().unwrap();
        }
        if round % 2 == 0 {
            let is_stuck = |worker: &Worker| {
                std::fs::remove_file(folder.join(format!("kill-{}", worker.0.id()))).is_ok()
            };
            drop(workers.remove(until("a stuck handler", || workers.iter().position(is_stuck))));
        } else {
            let midway = u64::from(round * PER_ROUND + PER_ROUND / 4) * ENTRY_BYTES as u64;
            until("deliveries", || (log.metadata().unwrap().len() >= midway).then_some(()));
            workers.remove(0).stop();
        }
        workers.push(Worker::start(&cluster, folder, round));
    }
    producer.flush().wait().unwrap();
    until("the last commits", || {
        let offsets = admin.list_group_offsets(["workers"]).wait().all().unwrap().remove(0);
        (offsets.values().map(|at| at.offset()).sum::<i64>() == i64::from(RECORDS)).then_some(())
    });
    workers.into_iter().for_each(Worker::stop);

    let mut next_of_key = Vec::from_iter(0..KEYS);
    let (mut is_handled, mut failures) = (vec![false; RECORDS as usize], vec![0; RECORDS as usize]);
    for entry in std::fs::read(&log).unwrap().as_chunks::<ENTRY_BYTES>().0 {
        let number = u32::from_be_bytes(*entry.first_chunk().unwrap());
        let next = &mut next_of_key[(number % KEYS) as usize];
        assert!(number <= *next, "{number} came before {next}, which has the same key");
        *next = (*next).max(number + KEYS);
        match entry[ENTRY_BYTES - 1] {
            0 => failures[number as usize] += 1,
            _ => is_handled[number as usize] = true,
        }
    }
    let dead = dead_letters(&client);
    for number in 0..RECORDS {
        let (is_dead, at) = (dead.contains(&number), number as usize);
        assert!(is_handled[at] || is_dead, "{number} is lost");
        assert!(!is_dead || failures[at] >= 3, "{number} did not have all its tries");
    }
    assert!(dead.len() >= 200, "only {} were dead-lettered", dead.len());
}
