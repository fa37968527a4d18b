use klamm::streams::{Clock, Context, Processor, Timer};
use klamm::{BoxError, ErrorKind};

use super::*;

#[tokio::test]
async fn processes_share_the_tasks_and_keep_those_that_they_can() {
    let rig = Rig::new(6).await;
    let start = async || rig.start(rig.builder(rig.counting()).exactly_once(true)).await;
    rig.send(&rig.input, &keys(60)).await;
    let first = start().await;
    until_counted(&[&first], 60).await;
    let second = start().await;
    until_running(&second, 3).await;
    let before = [first.running(), second.running()];
    rig.restored();

    let third = start().await;
    until_running(&third, 2).await;
    for (process, before) in [&first, &second].into_iter().zip(before) {
        until_running(process, 2).await;
        assert!(process.running().iter().all(|partition| before.contains(partition)));
    }
    rig.send(&rig.input, &keys(60)).await;
    until_counted(&[&first, &second, &third], 120).await;
    let store = first.store::<String, i64>("counts").unwrap();
    let elsewhere = counts(&third).into_keys().next().unwrap();
    assert_eq!(store.get(&elsewhere).unwrap_err().kind(), ErrorKind::NotAssigned);
    assert_eq!((store.partitions().len(), store.partition_count()), (2, 6));

    // Of the two tasks that it leaves, each goes back to the process that has its state.
    let kept = [first.running(), second.running()];
    rig.restored();
    close(third).await;
    until_counted(&[&first, &second], 120).await;
    for (process, kept) in [&first, &second].into_iter().zip(kept) {
        assert!(kept.iter().all(|partition| process.running().contains(partition)));
        assert!(counts(process).values().all(|&count| count == 2));
    }
    assert!(rig.restored().iter().all(|restored| restored.start > 0));
    close(first).await;
    close(second).await;
}

#[tokio::test]
async fn threads_share_the_tasks_of_one_process() {
    let rig = Rig::new(4).await;
    let (topology, threads) = (Topology::new(), Arc::new(Mutex::new(BTreeMap::new())));
    let seen = threads.clone();
    let note = move |_: Option<&String>, _: &String| {
        seen.lock().unwrap().insert(std::thread::current().name().unwrap().to_owned(), ());
    };
    topology.stream(&text(&rig.input)).peek(note).group_by_key().count("counts");
    let streams = rig.start(rig.builder(topology).threads(2).exactly_once(true)).await;
    let mut total = 0;
    eventually(async || {
        rig.send(&rig.input, &keys(20)).await;
        total += 20;
        until_counted(&[&streams], total).await;
        threads.lock().unwrap().len() == 2
    })
    .await;
    close(streams).await;
}

/// Starts a process that stalls at its first record, and lets it go on once its heir has counted two.
async fn zombie_and_heir(rig: &Rig, is_exactly_once: bool) -> (Streams, Streams) {
    let (reached, gate) = (Arc::new(Mutex::new(false)), Arc::new(std::sync::OnceLock::new()));
    let (topology, its) = (Topology::new(), (reached.clone(), gate.clone()));
    let stall = move |_: Option<&String>, _: &String| {
        *its.0.lock().unwrap() = true;
        its.1.wait();
    };
    let counted = topology.stream(&text(&rig.input)).peek(stall).group_by_key().count("counts");
    counted.map_values(|count| count.to_string()).to(&text(&rig.output));
    let impatient = Rig::settings(&rig.kafka).set("max.poll.interval.ms", 2000).build().unwrap();
    let zombie = rig.builder(topology).exactly_once(is_exactly_once);
    let zombie = soon(zombie.start(&impatient)).await.unwrap();
    rig.send(&rig.input, "a").await;
    eventually(async || *reached.lock().unwrap()).await;

    let heir = rig.start(rig.builder(rig.counting()).exactly_once(is_exactly_once)).await;
    until_counted(&[&heir], 1).await;
    rig.send(&rig.input, "a").await;
    until_counted(&[&heir], 2).await;
    let rollbacks = zombie.metrics().rollbacks;
    gate.get_or_init(|| ());
    eventually(async || zombie.metrics().rollbacks > rollbacks).await;
    (zombie, heir)
}

#[tokio::test]
async fn a_thread_that_the_group_has_dropped_commits_nothing() {
    let rig = Rig::new(1).await;
    let (_zombie, heir) = zombie_and_heir(&rig, true).await;
    rig.send(&rig.input, "a").await;
    assert_eq!(rig.results(3).await, ["a=1", "a=2", "a=3"]);
    close(heir).await;
}

#[tokio::test]
async fn at_least_once_a_dropped_thread_does_not_write_over_the_state_of_its_heir() {
    let rig = Rig::new(1).await;
    let (zombie, heir) = zombie_and_heir(&rig, false).await;
    close(heir).await;
    // It takes the task back, with what the changelog says.
    until_counted(&[&zombie], 2).await;
}

/// Once the wall clock has ticked, forwards the stream time.
struct Watch;

impl Processor<String, String> for Watch {
    type Key = String;
    type Value = String;

    fn init(&mut self, context: &mut Context<'_, String, String>) -> Result<(), BoxError> {
        context.schedule(Clock::Wall, Duration::from_millis(5));
        Ok(())
    }

    fn process(
        &mut self,
        _: &mut Context<'_, String, String>,
        _: klamm::streams::Record<String, String>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    fn punctuate(
        &mut self,
        context: &mut Context<'_, String, String>,
        timer: Timer,
        now: i64,
    ) -> Result<(), BoxError> {
        let Some(time) = context.stream_time() else { return Ok(()) };
        context.cancel(timer);
        let record = klamm::streams::Record::new(Some("time".into()), Some(time.to_string()), now);
        Ok(context.forward(record)?)
    }
}

#[tokio::test]
async fn the_wall_clock_ticks_without_records_and_stream_time_outlasts_a_restart() {
    let rig = Rig::new(1).await;
    rig.send(&rig.input, "a@77").await;
    for run in 1..=2 {
        let topology = Topology::new();
        topology.stream(&text(&rig.input)).process("watch", [], || Watch).to(&text(&rig.output));
        let streams = rig.start(rig.builder(topology).exactly_once(true)).await;
        assert_eq!(rig.results(run).await, vec!["time=77"; run]);
        close(streams).await;
    }
}

/// Forwards one record as it starts.
struct Greeter;

impl Processor<String, String> for Greeter {
    type Key = String;
    type Value = String;

    fn init(&mut self, context: &mut Context<'_, String, String>) -> Result<(), BoxError> {
        let record = klamm::streams::Record::new(Some("hello".into()), Some("all".into()), 1);
        Ok(context.forward(record)?)
    }

    fn process(
        &mut self,
        _: &mut Context<'_, String, String>,
        _: klamm::streams::Record<String, String>,
    ) -> Result<(), BoxError> {
        Ok(())
    }
}

#[tokio::test]
async fn what_a_processor_forwards_as_it_starts_is_committed_without_any_input() {
    let (rig, topology) = (Rig::new(1).await, Topology::new());
    topology.stream(&text(&rig.input)).process("greeter", [], || Greeter).to(&text(&rig.output));
    let streams = rig.start(rig.builder(topology).exactly_once(true)).await;
    assert_eq!(rig.results(1).await, ["hello=all"]);
    close(streams).await;
}
