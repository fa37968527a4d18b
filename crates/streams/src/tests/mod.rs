//! Through the test driver. `cargo xtask interop streams/parity` holds the operators to Kafka Streams.

mod operators;
mod processors;
mod topologies;

use std::fmt::Debug;
use std::time::Duration;

use crate::*;

fn text(name: &str) -> Topic<String, String> {
    Topic::new(name)
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Records from words such as `key=value@5`. A `-` is null.
fn records(words: &str) -> Vec<Record<String, String>> {
    let record = |word: &str| {
        let ((key, value), time) =
            word.split_once('@').map(|(a, b)| (a.split_once('=').unwrap(), b)).unwrap();
        let [key, value] = [key, value].map(|it| (it != "-").then(|| it.to_owned()));
        Record::new(key, value, time.parse().unwrap())
    };
    words.split_whitespace().map(record).collect()
}

/// What a topic has been given, in that form.
fn read<K: Data + Debug, V: Data + Debug>(driver: &mut TestDriver, topic: &str) -> String {
    fn show(item: Option<impl Debug>) -> String {
        item.map_or("-".into(), |item| format!("{item:?}").replace('"', ""))
    }
    let records = driver.read(&Topic::<K, V>::new(topic)).unwrap().into_iter();
    let words = records.map(|it| format!("{}={}@{}", show(it.key), show(it.value), it.timestamp));
    words.collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says<T>(result: Result<T, klamm_client::Error>, words: &str) {
    let error = result.err().expect("it succeeded").to_string();
    assert!(error.contains(words), "{error}");
}
