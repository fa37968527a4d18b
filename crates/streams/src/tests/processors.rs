use klamm_client::BoxError;

use super::*;

type Text<'a> = Context<'a, String, String>;

/// Runs a function for each record.
struct Each<F>(F);

impl<F: FnMut(&mut Text<'_>, String, i64) -> Result<String, BoxError> + 'static>
    Processor<String, String> for Each<F>
{
    type Key = String;
    type Value = String;

    fn process(
        &mut self,
        context: &mut Text<'_>,
        record: Record<String, String>,
    ) -> Result<(), BoxError> {
        let said = (self.0)(context, record.key.unwrap(), record.timestamp)?;
        Ok(context.forward(Record::new(None, Some(said), record.timestamp))?)
    }
}

fn driving(
    topology: Topology,
    stores: &[StoreId],
    each: impl Fn(&mut Text<'_>, String, i64) -> Result<String, BoxError> + Copy + Send + Sync + 'static,
) -> TestDriver {
    topology.stream(&text("in")).process("p", stores.to_vec(), move || Each(each)).to(&text("out"));
    TestDriver::new(topology).unwrap()
}

#[test]
fn a_failure_takes_back_the_writes_since_the_last_commit() {
    let topology = Topology::new();
    let seen = topology.key_value_store::<String, ()>("seen");
    let mut driver = driving(topology, &[seen.id()], move |context, key, _| {
        match seen.get(context, &key)? {
            Some(()) => seen.delete(context, &key)?,
            None => seen.put(context, &key, &())?,
        }
        let all = seen.range(context, .., 9)?.into_iter().map(|(key, ())| key).collect();
        if key == "z" { Err("it is z".into()) } else { Ok(all) }
    });
    driver.write_all(&text("in"), records("b=x@1 a=x@2")).unwrap();
    let failed = driver.write_all(&text("in"), records("c=x@3 z=x@4"));
    assert_says(failed, r#"at offset 3 of in-0: the processor "p" failed: it is z"#);
    driver.restart().unwrap();
    driver.write_all(&text("in"), records("b=x@5")).unwrap();
    assert_eq!(read::<String, String>(&mut driver, "out"), "-=b@1 -=ab@2 -=a@5");
}

#[test]
fn windows_and_sessions_are_found_by_time_until_they_expire() {
    let topology = Topology::new();
    let windows = topology.window_store::<String, i64>("windows", ms(10), ms(10));
    let sessions = topology.session_store::<String, ()>("sessions", ms(20));
    let mut driver =
        driving(topology, &[windows.id(), sessions.id()], move |context, key, time| {
            let start = time / 10 * 10;
            let count = windows.get(context, &key, start)?.unwrap_or(0) + 1;
            windows.put(context, &key, start, &count)?;
            sessions.put(
                context,
                &Windowed { key: key.clone(), start: time, end: time + 2 },
                &(),
            )?;
            let counts = windows.windows(context, &key, 0..=start)?;
            let near = sessions.overlapping(context, &key, time - 30..=time)?;
            Ok(format!("{:?}/{}", Vec::from_iter(counts.iter().map(|it| it.1)), near.len())
                .replace(' ', ""))
        });
    driver.write_all(&text("in"), records("a=x@1 a=x@5 a\0=x@6 a=x@12 a=x@3 a=x@23")).unwrap();
    let said = "-=[1]/1@1 -=[2]/2@5 -=[1]/1@6 -=[2,1]/3@12 -=[3]/2@3 -=[1,1]/3@23";
    assert_eq!(read::<String, String>(&mut driver, "out"), said);
}

#[test]
fn a_processor_reaches_only_the_stores_that_it_was_given() {
    let (topology, another) = (Topology::new(), Topology::new());
    let foreign = another.key_value_store::<String, String>("foreign");
    let mut driver =
        driving(topology, &[], move |context, key, _| Ok(foreign.get(context, &key)?.unwrap()));
    assert_says(driver.write(&text("in"), "k", "v", 0), "a store that `process` was not given");
}

/// Reports each tick, and cancels the wall clock's timer once it has seen stream time 30.
struct Ticker(Option<Timer>);

impl Processor<String, String> for Ticker {
    type Key = String;
    type Value = String;

    fn init(&mut self, context: &mut Text<'_>) -> Result<(), BoxError> {
        context.schedule(Clock::Stream, ms(10));
        self.0 = Some(context.schedule(Clock::Wall, ms(100)));
        Ok(())
    }

    fn process(
        &mut self,
        context: &mut Text<'_>,
        _: Record<String, String>,
    ) -> Result<(), BoxError> {
        assert_eq!(context.origin().unwrap().0, "in");
        if context.stream_time() >= Some(30) {
            context.cancel(self.0.unwrap());
        }
        Ok(())
    }

    fn punctuate(
        &mut self,
        context: &mut Text<'_>,
        timer: Timer,
        now: i64,
    ) -> Result<(), BoxError> {
        let clock = if Some(timer) == self.0 { "wall" } else { "stream" };
        Ok(context.forward(Record::new(None, Some(clock.into()), now))?)
    }
}

#[test]
fn timers_tick_by_their_clocks_and_skip_what_they_miss() {
    let topology = Topology::new();
    topology.stream(&text("in")).process("ticker", [], || Ticker(None)).to(&text("out"));
    let mut driver = TestDriver::new(topology).unwrap();
    [99, 1, 250, 49, 1].into_iter().for_each(|by| driver.advance_wall_clock(ms(by)).unwrap());
    assert_eq!(read::<String, String>(&mut driver, "out"), "-=wall@100 -=wall@350 -=wall@400");
    driver
        .write_all(&text("in"), records("k=v@3 k=v@9 k=v@10 k=v@2 k=v@47 k=v@49 k=v@50"))
        .unwrap();
    driver.advance_wall_clock(ms(500)).unwrap();
    assert_eq!(
        read::<String, String>(&mut driver, "out"),
        "-=stream@3 -=stream@10 -=stream@47 -=stream@50"
    );
}

#[test]
fn a_shared_store_is_logged_before_a_table_that_feeds_only_its_later_user() {
    let topology = Topology::new();
    let shared = topology.key_value_store::<String, String>("shared").id();
    let _ = topology.stream(&text("in")).process("early", [shared], || Ticker(None));
    let _ = topology
        .table(&text("rows"), "table")
        .to_stream()
        .process("late", [shared], || Ticker(None));
    let blueprint = crate::topology::Blueprint::new("app", topology, &OnUndecodable::Stop).unwrap();
    let names = blueprint.parts[0].stores.iter().map(|&id| &*blueprint.graph.stores[id].name);
    assert_eq!(Vec::from_iter(names), ["shared", "table"]);
}
