//! What a handler is given.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use klamm::consumer::ConsumerRecord;
use klamm::listener::{
    ByType, EventKind, Key, Metadata, State, TraceParent, Value, header_names, listen,
};
use klamm::producer::Record;
use klamm::serialization::{Bytes, DeserializeContext, Deserializer, Json, Preparation};
use klamm::{BoxError, Headers};

use super::{Log, Rig, Seen, note, shut_down, text};

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
struct Order {
    cents: u32,
}

#[tokio::test]
async fn a_handler_gets_the_parts_that_it_names_of_records_older_than_its_group() {
    async fn handle(
        State(log): State<Log<String>>,
        Key(key): Key<String>,
        Value(order): Value<Json<Order>>,
        headers: Headers,
        at: Metadata,
        raw: ConsumerRecord,
    ) {
        assert_eq!((at.topic(), at.timestamp()), (raw.topic(), raw.timestamp()));
        let place = (at.listener(), at.partition(), at.offset(), at.attempt());
        log.push(format!("{key} {} {headers:?} {place:?} {}", order.cents, text(&raw)));
    }
    let (rig, log) = (Rig::new(2).await, Log::<String>::new());
    rig.send([rig.value(r#"{"cents":7}"#).key(&b"k"[..]).header("h", "v").partition(1)]).await;
    let registry = rig.start(listen(handle).with_state(log.clone())).await;
    assert_eq!(log.until_len(1).await, [r#"k 7 ["h": "v"] ("it", 1, 0, 1) {"cents":7}"#]);
    shut_down(registry).await;
    assert_eq!(rig.committed(1).await, Some(1));
}

#[tokio::test]
async fn a_null_needs_an_option_and_is_otherwise_a_failure_that_says_so() {
    let (rig, log) = (Rig::new(1).await, Log::new());
    rig.send([Record::to(&rig.topic), rig.value("")]).await;
    let noted = log.clone();
    let lenient = listen(async move |key: Option<Key>, value: Option<Value<String>>| {
        noted.push((key.is_some(), value.map(|value| value.0)));
    });
    let strict = listen(async |_: Value<String>| {}).group(rig.kafka.name("strict"));
    let listeners = rig.listeners().topic(&rig.topic, lenient).topic(&rig.topic, strict);
    let registry = listeners.start(&rig.client).await.unwrap();
    assert_eq!(log.until_len(2).await, [(false, None), (false, Some(String::new()))]);
    let says_so = |event: &EventKind| match event {
        EventKind::PartitionStopped { offset: 0, failure: why, .. } => {
            why.to_string().contains("it is null")
        }
        _ => false,
    };
    rig.events.until_any(says_so).await;
    let ids = Vec::from_iter(registry.health().into_iter().map(|listener| listener.id));
    assert_eq!(ids, [rig.topic.clone(), format!("{}-2", rig.topic)]);
    shut_down(registry).await;
}

#[tokio::test]
async fn one_function_serves_several_listeners_each_with_its_own_state() {
    let (rig, own) = (Rig::new(1).await, Log::<i64>::new());
    let other = rig.kafka.topic(1).await;
    rig.fill(0, 0..1);
    rig.kafka.fill(&other, 0, 0..2);
    let second = listen(note).group(rig.kafka.name("other")).with_state(own.clone());
    let listeners = rig.listeners().topic(&rig.topic, listen(note)).topic(&other, second);
    let registry = listeners.start(&rig.client).await.unwrap();
    assert_eq!((own.until_len(2).await, rig.seen.until_len(1).await), (vec![0, 1], vec![0]));
    shut_down(registry).await;
}

#[tokio::test]
async fn records_go_to_the_handler_of_their_type_or_else_to_the_fallback() {
    type Words = State<Log<String>>;
    let (rig, log) = (Rig::new(1).await, Log::<String>::new());
    let typed =
        |name: &str, value: &'static str| rig.value(value).header(header_names::TYPE_ID, name);
    let records = [typed("order", r#"{"cents":7}"#), typed("note", "hi"), typed("new", "?")];
    rig.send(records.into_iter().chain([rig.value("bare")])).await;
    let known = ByType::new()
        .on("order", async |State(log): Words, Value(order): Value<Json<Order>>| {
            log.push(format!("{order:?}"));
        })
        .on("note", async |State(log): Words, Value(note): Value<String>| log.push(note));
    let all = known.clone().fallback(async |State(log): Words, raw: ConsumerRecord| {
        log.push(format!("other {}", text(&raw)));
    });
    let registry = rig.start(listen(all).with_state(log.clone())).await;
    assert_eq!(log.take(4).await, ["Order { cents: 7 }", "hi", "other ?", "other bare"]);
    shut_down(registry).await;

    let registry = rig.start(listen(known).group(rig.kafka.name("strict")).with_state(log)).await;
    let is_unknown = |event: &EventKind| match event {
        EventKind::PartitionStopped { offset: 2, failure: why, .. } => {
            why.to_string().contains(r#"type "new""#)
        }
        _ => false,
    };
    rig.events.until_any(is_unknown).await;
    shut_down(registry).await;
}

#[tokio::test]
async fn filtered_records_are_committed_unhandled_but_one_that_panics_the_filter_is_not() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..6);
    let keep = |record: &ConsumerRecord| match record.offset() {
        6 => panic!("in the filter"),
        offset => offset % 2 == 0,
    };
    let registry = rig.start(listen(note).filter(keep)).await;
    rig.until_committed(0, 6).await;
    rig.fill(0, 6..9);
    rig.events
        .until_any(|event| matches!(event, EventKind::PartitionStopped { offset: 6, .. }))
        .await;
    shut_down(registry).await;
    assert_eq!((rig.seen.all(), rig.committed(0).await), (vec![0, 2, 4], Some(6)));
}

/// Has to fetch its schema first, which fails once.
#[derive(Default)]
struct Registered {
    was_asked: AtomicBool,
    is_ready: AtomicBool,
}

impl Deserializer for Registered {
    type Output = usize;

    fn deserialize(&self, bytes: Bytes, _: &DeserializeContext<'_>) -> Result<usize, BoxError> {
        self.is_ready.load(SeqCst).then_some(bytes.len()).ok_or("no schema".into())
    }

    fn prepare(&self, _: &[u8], _: &DeserializeContext<'_>) -> Option<Preparation<'_>> {
        let fetch = async {
            self.is_ready.store(self.was_asked.swap(true, SeqCst), SeqCst);
            self.is_ready.load(SeqCst).then_some(()).ok_or("the registry is down".into())
        };
        (!self.is_ready.load(SeqCst)).then(|| Box::pin(fetch) as _)
    }
}

#[tokio::test]
async fn a_deserializer_keeps_its_state_and_a_failed_preparation_is_retried() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..2);
    let handle = async |State(seen): Seen, _: Value<Registered>, at: Metadata| {
        seen.push(at.attempt().into());
    };
    let registry = rig.start(listen(handle)).await;
    assert_eq!(rig.seen.until_len(2).await, [2, 1]);
    shut_down(registry).await;
}

impl std::io::Write for Log<String> {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.push(String::from_utf8_lossy(line).into_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_handler_runs_in_a_span_that_continues_the_senders_trace() {
    let lines = Log::<String>::new();
    let writer = lines.clone();
    let subscriber = tracing_subscriber::fmt().with_ansi(false).with_writer(move || writer.clone());
    // With only one subscriber, tracing would let other tests' threads turn the span off.
    let _second = tracing::Dispatch::new(tracing_subscriber::fmt().finish());
    let _default = tracing::subscriber::set_default(subscriber.finish());

    let rig = Rig::new(1).await;
    let (trace, parent) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    rig.send([rig.value("").header("traceparent", format!("00-{trace}-{parent}-01"))]).await;
    tracing::callsite::rebuild_interest_cache();
    let handle =
        async |trace: Option<TraceParent>| tracing::info!("calling with {}", trace.unwrap());
    let registry = rig.start(listen(handle)).await;
    let line = lines.until_any(|line| line.contains("calling with")).await;
    shut_down(registry).await;
    let own = line.trim().rsplit('-').nth(1).unwrap();
    assert!(line.contains(&format!("calling with 00-{trace}-{own}-01")) && own != parent, "{line}");
    let fields = format!("offset=0 attempt=1 trace_id={trace} parent_id={parent} span_id={own}");
    assert!(line.contains(r#"record{listener="it""#) && line.contains(&fields), "{line}");

    let span = |record: &ConsumerRecord| tracing::info_span!("mine", at = record.offset());
    let registry = rig.start(listen(handle).group(rig.kafka.name("other")).span(span)).await;
    lines.until_any(|line| line.contains("mine{at=0}") && line.contains("calling with")).await;
    shut_down(registry).await;
}

#[tokio::test]
async fn a_handler_that_yields_lets_other_tasks_run() {
    let (rig, log) = (Rig::new(1).await, Log::<bool>::new());
    rig.send([rig.value("a"), rig.value("b")]).await;
    let handle = async |State(log): State<Log<bool>>| {
        let other = tokio::spawn(async {});
        tokio::task::yield_now().await;
        log.push(other.is_finished());
    };
    let registry = rig.start(listen(handle).with_state(log.clone())).await;
    assert_eq!(log.until_len(2).await, [true, true]);
    shut_down(registry).await;
}
