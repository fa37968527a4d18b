//! The code in `docs/streams.md`.

use crate::harness::{Outcome, PATIENCE, eventually, read, start, write};

#[tokio::test]
#[rustfmt::skip]
async fn words_are_counted() -> Outcome {
    let ((cluster, observer), folder) = (start(&["lines", "word-counts"]).await, tempfile::tempdir()?);
    let servers = cluster.bootstrap_servers();
    let producer = observer.producer::<(), String>().build()?;
    producer.send(klamm::producer::Record::to("lines").value("Red fish")).await?;
    let mut counts = Vec::new();
    let counted = &mut counts;
    let shutdown = async { *counted = read::<i64>(&observer, "word-counts", 2).await };

    use klamm::streams::{Streams, Topic, Topology};

    let main = async || -> Result<(), klamm::Error> {
        let topology = Topology::new();
        topology
            .stream(&Topic::<(), String>::new("lines"))
            .flat_map_values(|line| Vec::from_iter(line.split_whitespace().map(str::to_lowercase)))
            .group_by("by-word", |_, word| word.clone())
            .count("counts")
            .to(&Topic::new("word-counts"));

        let client = klamm::Client::connect(servers).await?;
        let streams = Streams::builder("word-count", topology).state_dir(folder.path()).exactly_once(true).start(&client).await?;
        streams.run(shutdown).await
    };

    main().await?;
    counts.sort();
    assert_eq!(counts, [("fish".into(), 1), ("red".into(), 1)]);
    Ok(())
}

#[test]
#[rustfmt::skip]
fn a_record_takes_its_time_from_its_value() -> Outcome {
    use klamm::streams::{TestDriver, Topology};

    use klamm::serialization::Json;
    use klamm::streams::{Data, Topic};

    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Order { cents: i64, placed_at: i64 }

    impl Data for Order { type Format = Json<Order>; }

    let orders = Topic::<String, Order>::new("orders")
        .event_time(|record| record.value.as_ref().map_or(record.timestamp, |order| order.placed_at));

    let (topology, copies) = (Topology::new(), Topic::<String, Order>::new("copies"));
    topology.stream(&orders).to(&copies);
    let mut driver = TestDriver::new(topology)?;
    driver.write(&orders, "ada", Order { cents: 12, placed_at: 5_000 }, 9_000)?;
    assert_eq!(driver.read(&copies)?[0].timestamp, 5_000);
    Ok(())
}

#[test]
#[rustfmt::skip]
fn a_window_gives_its_sum_once_closed() -> Outcome {
    use std::time::Duration;
    use klamm::streams::{TestDriver, TimeWindows, Topic, Topology, Windowed};

    let sales = Topic::<String, i64>::new("sales");
    let totals = Topic::<Windowed<String>, i64>::new("totals");
    let topology = Topology::new();
    topology
        .stream(&sales)
        .group_by_key()
        .windowed(TimeWindows::tumbling(Duration::from_secs(60)).grace(Duration::from_secs(5)))
        .reduce("sums", |a, b| a + b)
        .suppress_until_closed("open")
        .to(&totals);

    let mut driver = TestDriver::new(topology)?;
    driver.write(&sales, "pears", 3, 10_000)?;
    driver.write(&sales, "pears", 9, 61_000)?;
    driver.write(&sales, "pears", 4, 59_000)?; // out of order, within the grace
    assert!(driver.read(&totals)?.is_empty());

    driver.write(&sales, "plums", 1, 65_000)?;
    let closed = driver.read(&totals)?;
    assert_eq!(closed[0].key, Some(Windowed { key: "pears".into(), start: 0, end: 60_000 }));
    assert_eq!(closed[0].value, Some(7));
    Ok(())
}

#[test]
#[rustfmt::skip]
fn the_watchdog_reports_a_silent_device() -> Outcome {
    use std::time::Duration;
    use klamm::BoxError;
    use klamm::streams::{Clock, Context, KeyValueStore, Processor, Record, Timer, Topic, Topology};

    /// Reports the devices that have been silent for a minute.
    struct Watchdog(KeyValueStore<String, i64>);

    impl Processor<String, String> for Watchdog {
        type Key = String;
        type Value = i64;

        fn init(&mut self, context: &mut Context<String, i64>) -> Result<(), BoxError> {
            context.schedule(Clock::Wall, Duration::from_secs(10));
            Ok(())
        }

        fn process(&mut self, context: &mut Context<String, i64>, record: Record<String, String>) -> Result<(), BoxError> {
            let now = context.wall_clock();
            Ok(self.0.put(context, &record.key.ok_or("it has no device")?, &now)?)
        }

        fn punctuate(&mut self, context: &mut Context<String, i64>, _: Timer, now: i64) -> Result<(), BoxError> {
            for (device, seen) in self.0.range(context, .., usize::MAX)? {
                if now - seen >= 60_000 {
                    self.0.delete(context, &device)?;
                    context.forward(Record::new(Some(device), Some(seen), now))?;
                }
            }
            Ok(())
        }
    }

    let (beats, silent) = (Topic::<String, String>::new("beats"), Topic::new("silent"));
    let topology = Topology::new();
    let seen = topology.key_value_store("seen");
    topology.stream(&beats).process("watchdog", [seen.id()], move || Watchdog(seen)).to(&silent);

    let mut driver = klamm::streams::TestDriver::new(topology)?;
    driver.write(&beats, "pump", "ok", 0)?;
    driver.advance_wall_clock(Duration::from_secs(60))?;
    assert_eq!(driver.read(&silent)?[0].key.as_deref(), Some("pump"));
    Ok(())
}

#[tokio::test]
#[rustfmt::skip]
async fn running_stores_are_queried() -> Outcome {
    use klamm::streams::{Streams, TimeWindows, Topic, Topology};

    let (_cluster, client) = start(&["words", "word-counts", "sales", "totals"]).await;
    write::<String>(&client, "words", "fish", "red").await;
    write::<i64>(&client, "sales", "pears", &3).await;
    let (topology, folder) = (Topology::new(), tempfile::tempdir()?);
    let words = topology.stream(&Topic::<String, String>::new("words")).group_by_key();
    words.count("counts").to(&Topic::new("word-counts"));
    let sales = topology.stream(&Topic::<String, i64>::new("sales")).group_by_key();
    let minute = TimeWindows::tumbling(std::time::Duration::from_secs(60));
    sales.windowed(minute).reduce("sums", |a, b| a + b).to(&Topic::new("totals"));
    let streams = Streams::builder("shop", topology).exactly_once(true).state_dir(folder.path());
    let streams = streams.start(&client).await?;
    let counts = streams.store::<String, i64>("counts")?;
    let sums = streams.store::<Windowed<String>, i64>("sums")?;
    eventually(async || matches!(counts.get(&"fish".into()), Ok(Some(_)))).await;
    eventually(async || sums.windows(&"pears".into(), 0..=i64::MAX).is_ok_and(|all| !all.is_empty())).await;

    use klamm::streams::Windowed;

    let count = streams.store::<String, i64>("counts")?.get(&"fish".into())?;
    let minutes = streams.store::<Windowed<String>, i64>("sums")?.windows(&"pears".into(), 0..=i64::MAX)?;

    assert_eq!((count, minutes.len(), minutes[0].1), (Some(1), 1, 3));
    Ok(streams.close(PATIENCE).await?)
}
