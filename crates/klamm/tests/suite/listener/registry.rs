//! Steering listeners that run, and their events.

use std::time::Duration;

use klamm::ErrorKind;
use klamm::config::GroupProtocol;
use klamm::listener::{EventKind, ListenerState, PauseReason, Registry, listen};

use super::{Log, Rig, note, shut_down, until_health};
use crate::harness::Kafka;

fn states(registry: &Registry) -> Vec<ListenerState> {
    registry.health().iter().map(|listener| listener.state).collect()
}

#[tokio::test]
async fn listeners_start_and_stop_singly_or_by_set_and_go_on_where_they_were() {
    use ListenerState::{Running, Stopped};
    let rig = Rig::new(1).await;
    rig.fill(0, 0..2);
    let night = |id| listen(async || {}).id(id).in_set("night").group(rig.kafka.name(id));
    let listeners = rig
        .listeners()
        .auto_start(false)
        .topic(&rig.topic, listen(note).id("day").auto_start(true));
    let listeners = listeners.topic(&rig.topic, night("a")).topic(&rig.topic, night("b"));
    let registry = listeners.start(&rig.client).await.unwrap();
    assert_eq!(states(&registry), [Running, Stopped, Stopped]);
    rig.seen.until_len(2).await;
    registry.start("night").await.unwrap();
    registry.start("a").await.unwrap();
    registry.stop("day").await.unwrap();
    assert_eq!(states(&registry), [Stopped, Running, Running]);

    rig.fill(0, 2..3);
    registry.stop("night").await.unwrap();
    registry.start("day").await.unwrap();
    assert_eq!(rig.seen.until_len(3).await, [0, 1, 2]);
    assert_eq!(
        registry.pause("dusk").unwrap_err().to_string(),
        r#"there is no listener or set "dusk""#
    );
    registry.shutdown().await.unwrap();
    assert_eq!(registry.start("day").await.unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(states(&registry), [Stopped; 3]);
}

#[tokio::test]
async fn a_paused_listener_keeps_its_partitions_and_handles_nothing() {
    let rig = Rig::new(1).await;
    let registry = rig.start(listen(note)).await;
    registry.pause("it").unwrap();
    rig.fill(0, 0..2);
    let health = until_health(&registry, |partition| partition.pending == 2).await;
    assert!(matches!(health.paused, Some(PauseReason::Requested)));
    assert_eq!((states(&registry), rig.seen.all()), (vec![ListenerState::Paused], vec![]));
    registry.resume("it").unwrap();
    assert_eq!(rig.seen.until_len(2).await, [0, 1]);
    shut_down(registry).await;
    let mut events = rig.events.all();
    events.retain(|event| !matches!(event, EventKind::Assigned(_) | EventKind::Revoked(_)));
    assert_eq!(format!("{events:?}"), "[Started, Paused, Resumed, Stopped]");
}

#[tokio::test]
async fn a_listener_is_added_and_removed_at_run_time_with_the_shared_options() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..1);
    let registry = rig.listeners().start(&rig.client).await.unwrap();
    let missing = listen(note).topics([rig.kafka.name("missing")]).missing_topics_fatal(true);
    registry.add(missing).await.unwrap_err();
    let id = registry.add(listen(note).topics([&rig.topic])).await.unwrap();
    let twin = registry.add(listen(note).topics([&rig.topic]).id(&id)).await.unwrap_err();
    assert!(twin.to_string().contains("already names a listener"), "{twin}");
    rig.seen.until_len(1).await;
    registry.remove(&id).await.unwrap();
    assert_eq!((states(&registry), rig.committed(0).await), (vec![], Some(1)));
}

#[tokio::test]
async fn dropping_the_registry_stops_its_listeners_in_the_background() {
    let rig = Rig::new(1).await;
    drop(rig.start(listen(note).on_event(|_| panic!("an observer's panic stops nothing"))).await);
    rig.events.until_any(|event| matches!(event, EventKind::Stopped)).await;
}

#[tokio::test]
async fn idleness_is_told_again_and_again_and_so_is_its_end() {
    let (rig, every) = (Rig::new(1).await, Duration::from_millis(10));
    let names = Log::new();
    let noted = names.clone();
    let listener = listen(note).idle_event_interval(every).idle_partition_event_interval(every);
    let registry =
        rig.start(listener.on_event(move |event| noted.push(event.listener().to_owned()))).await;
    let is_idle = |event: &&EventKind| matches!(event, EventKind::Idle(long) if *long >= every);
    rig.events.until(|events| events.iter().filter(is_idle).count() >= 2).await;
    rig.events.until_any(|event| matches!(event, EventKind::PartitionIdle(..))).await;
    rig.fill(0, 0..1);
    rig.events.until_any(|event| matches!(event, EventKind::NoLongerIdle)).await;
    rig.events.until_any(|event| matches!(event, EventKind::PartitionNoLongerIdle(_))).await;
    assert_eq!(names.all()[0], "it");
    shut_down(registry).await;
}

#[tokio::test]
async fn run_ends_with_an_error_when_a_static_member_is_fenced() {
    // Under the other protocol, it is the newcomer that is refused.
    let rig = Rig::on(Kafka::start().await.speaking(GroupProtocol::Classic), 1).await;
    let listeners = rig.listeners().consumer_properties([("group.instance.id", "host")]);
    let listeners = listeners.topic(&rig.topic, listen(note));
    let first = listeners.clone().run(&rig.client, std::future::pending::<()>());
    let second = async {
        rig.events.until_any(|event| matches!(event, EventKind::Assigned(_))).await;
        listeners.start(&rig.client).await.unwrap()
    };
    let (ended, second) = crate::harness::soon(async { tokio::join!(first, second) }).await;
    assert_eq!(ended.unwrap_err().code(), Some(klamm::ErrorCode::FENCED_INSTANCE_ID));
    shut_down(second).await;
}
