//! Listeners that read transactions, and those that write them.

use std::time::Duration;

use klamm::listener::{
    Ack, AckMode, Backoff, Batch, EventKind, Failure, Listener, ListenerState, Metadata, Reply,
    State, Value, listen,
};
use klamm::producer::{Record, TransactionHandle};
use klamm::serialization::Bytes;

use super::{Bank, settled_end, visible};
use crate::consuming::{committed, eventually};
use crate::harness::soon;
use crate::listener::{Gate, Rig, Seen, note, shut_down, tries, until_health};

pub(crate) type Out = TransactionHandle<(), String>;

/// Where handlers send.
#[derive(Clone)]
pub(crate) struct Output(pub(crate) String);

impl Output {
    /// Waits until it is in the log, so that only an abort can hide it.
    pub(crate) async fn write(&self, out: &Out, value: &str) -> Result<(), Failure> {
        out.enqueue(Record::to(&self.0).value(value)).await?;
        Ok(out.flush().await?)
    }
}

/// Makes it transactional, with a topic of its own to send and reply to.
pub(crate) async fn transactional(rig: &Rig, listener: Listener) -> (Listener, String) {
    let output = rig.kafka.topic(1).await;
    let listener = listener.transactional("one-").with_state(Output(output.clone()));
    (listener.forward_to(&output), output)
}

pub(crate) async fn copy(
    out: Out,
    State(to): State<Output>,
    Value(text): Value<String>,
) -> Result<(), Failure> {
    to.write(&out, &text).await
}

#[tokio::test]
async fn by_default_it_reads_what_is_committed_and_commits_past_the_markers() {
    let bank = Bank::new().await;
    let writer = bank.writer().await;
    bank.abort(&writer, &["x"]).await;
    bank.commit(&writer, &["a"]).await;
    bank.abort(&writer, &["y"]).await;
    assert_eq!(settled_end(&bank.client, &bank.topic, 0).await, 6);
    let mut rig = Rig { topic: bank.topic, ..Rig::on(bank.kafka, 1).await };
    let uncommitted = listen(note).consumer_properties([("isolation.level", "read_uncommitted")]);
    let cases = [
        (listen(note), &[2][..]),
        (listen(note).transactional("one-"), &[2]),
        (uncommitted, &[0, 2, 4]),
    ];
    for (listener, expected) in cases {
        rig.group = rig.kafka.name("group");
        let registry = rig.start(listener).await;
        rig.until_committed(0, 6).await;
        until_health(&registry, |one| one.partition.partition() == 0 && one.lag == Some(0)).await;
        shut_down(registry).await;
        assert_eq!(rig.seen.take(1).await, expected);
    }
}

#[tokio::test]
async fn sends_replies_and_offsets_commit_together_and_a_failed_try_leaves_nothing() {
    async fn handle(out: Out, State(to): State<Output>, at: Metadata) -> Result<String, Failure> {
        to.write(&out, &format!("sent {}.{}", at.offset(), at.attempt())).await?;
        match (at.offset(), at.attempt()) {
            (1, 1) => Err("not yet".into()),
            (1, 2) => panic!("nor now"),
            (offset, _) => Ok(format!("reply {offset}")),
        }
    }
    let rig = Rig::new(1).await;
    rig.fill(0, 0..4);
    let listener = listen(handle).retry(tries(3)).filter(|record| record.offset() < 3);
    let (listener, output) = transactional(&rig, listener).await;
    let registry = rig.start(listener).await;
    rig.until_committed(0, 4).await;
    shut_down(registry).await;
    let expected = ["sent 0.1", "reply 0", "sent 1.3", "reply 1", "sent 2.1", "reply 2"];
    assert_eq!(visible(&rig.client, &output, 0).await, expected);
}

#[tokio::test]
async fn a_failed_record_moves_through_retry_topics_to_a_dead_letter_once() {
    async fn handle(
        out: Out,
        State(to): State<Output>,
        Value(text): Value<String>,
        at: Metadata,
    ) -> Result<(), Failure> {
        to.write(&out, &text).await?;
        if text == "0" || (text == "1" && at.attempt() == 1) { Err("no".into()) } else { Ok(()) }
    }
    let rig = Rig::new(1).await;
    rig.fill(0, 0..3);
    let listener = listen(handle).retry_topics(Backoff::fixed(Duration::from_millis(1)).tries(2));
    let (listener, output) = transactional(&rig, listener).await;
    let registry = rig.start(listener).await;
    rig.until_committed(0, 3).await;
    let [retries, letters] = ["-retry", "-dlt"].map(|suffix| format!("{}{suffix}", rig.topic));
    let group = format!("{}-retry", rig.group);
    eventually(async || committed(&rig.client, &group, &retries, 0).await == Some(4)).await;
    shut_down(registry).await;

    assert_eq!(visible(&rig.client, &retries, 0).await, ["0", "1"]);
    assert_eq!(visible(&rig.client, &letters, 0).await, ["0"]);
    assert!(rig.kafka.stored(&letters, 0)[0].batch.attributes.is_transactional());
    let mut handled = visible(&rig.client, &output, 0).await;
    handled.sort();
    assert_eq!(handled, ["1", "2"]);
}

#[tokio::test]
async fn a_batch_is_one_transaction_and_is_split_around_the_record_that_fails() {
    async fn handle(
        out: Out,
        State(to): State<Output>,
        Batch(all): Batch<Bytes, String>,
    ) -> Result<(), Failure> {
        for (index, record) in all.iter().enumerate() {
            to.write(&out, record.value().unwrap()).await?;
            if record.offset() == 2 {
                return Err(Failure::permanent("no").at(index));
            }
        }
        Ok(())
    }
    async fn excuse(_: Failure) -> Reply {
        Reply::new("excused")
    }
    let rig = Rig::new(1).await;
    rig.fill(0, 0..5);
    let (listener, output) = transactional(&rig, listen(handle).on_error(excuse)).await;
    let registry = rig.start(listener).await;
    rig.until_committed(0, 5).await;
    shut_down(registry).await;
    assert_eq!(visible(&rig.client, &output, 0).await, ["0", "1", "excused", "3", "4"]);
}

#[tokio::test]
async fn each_record_takes_effect_once_while_instances_come_and_go() {
    let rig = Rig::new(3).await;
    let (listener, output) = transactional(&rig, listen(copy)).await;
    let (mut written, mut running) = (0, Vec::new());
    for instance in ["one-", "two-", "three-"] {
        for partition in 0..3 {
            rig.fill(partition, written..written + 8);
            written += 8;
        }
        let before = rig.kafka.stored(&output, 0).len();
        // No time to drain, so that handlers and commits are cancelled wherever they are.
        let listener = listener.clone().transactional(instance).drain_timeout(Duration::ZERO);
        running.push(rig.start(listener).await);
        eventually(async || rig.kafka.stored(&output, 0).len() > before).await;
        if running.len() == 2 {
            shut_down(running.remove(0)).await;
        }
    }
    for partition in 0..3 {
        rig.until_committed(partition, 24).await;
    }
    let values = visible(&rig.client, &output, 0).await;
    let mut numbers = Vec::from_iter(values.iter().map(|value| value.parse::<i64>().unwrap()));
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..written));
}

#[tokio::test]
async fn an_instance_with_the_same_prefix_fences_it_and_it_stops() {
    async fn handle(
        out: Out,
        State(to): State<Output>,
        State(gate): State<Gate>,
        State(seen): Seen,
    ) -> Result<(), Failure> {
        to.write(&out, "once").await?;
        seen.push(0);
        gate.pass().await;
        Ok(())
    }
    let rig = Rig::new(1).await;
    rig.fill(0, 0..1);
    let (listener, output) = transactional(&rig, listen(handle)).await;
    let first = rig.start(listener.clone()).await;
    rig.seen.until_len(1).await;
    let second = rig.start(listener).await;
    rig.gate.open();
    rig.events.until_any(|event| matches!(event, EventKind::Stopped)).await;
    assert_eq!(first.health()[0].state, ListenerState::Failed);
    let error = soon(first.shutdown()).await.unwrap_err();
    assert!(error.to_string().contains("another producer has taken the id"), "{error}");
    rig.until_committed(0, 1).await;
    shut_down(second).await;
    assert_eq!(visible(&rig.client, &output, 0).await, ["once"]);
}

#[tokio::test]
async fn what_cannot_be_exactly_once_is_refused_by_name() {
    let rig = Rig::new(1).await;
    let plain = || listen(note).transactional("one-");
    let cases = [
        (plain().parallel(2), "with parallel,"),
        (plain().parallel_by_key(2), "parallel_by_key"),
        (plain().ack_mode(AckMode::Count), "ack_mode"),
        (listen(async |ack: Ack| ack.ack()).transactional("one-"), "an Ack"),
        (plain().consumer_properties([("enable.auto.commit", "true")]), "enable.auto.commit"),
        (plain().consumer_properties([("isolation.level", "read_uncommitted")]), "isolation.level"),
        (plain().producer_properties([("retries", "0")]), "retries"),
        (plain().transactional(" "), "prefix"),
        (listen(note).producer_properties([("transactional.id", "t")]), "transactional.id"),
        (listen(async |_: Out| ()).transactional("one-").non_transactional(), "TransactionHandle"),
    ];
    for (listener, named) in cases {
        let started = soon(rig.listeners().topic(&rig.topic, listener).start(&rig.client)).await;
        let error = started.unwrap_err();
        assert!(error.to_string().contains(named), "{error}");
    }
}
