//! Every aggregation, window and join, as `streams.Parity` has them in Java.

use std::cell::RefCell;
use std::fmt::{Display, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use klamm::BoxError;
use klamm::streams::{
    self, Data, JoinWindow, Processor, Record, SessionWindows, Stream, Table, TestDriver,
    TimeWindows, Topic, Topology, Windowed,
};

/// The driver is restarted after so many records, which must change nothing.
const RESTART_EVERY: usize = 97;

type Text<'t> = Stream<'t, String, String>;

fn text(name: &str) -> Topic<String, String> {
    Topic::new(name)
}

fn last(value: &str) -> String {
    value[value.len() - 1..].to_owned()
}

fn is_even(value: &str) -> bool {
    value.as_bytes()[value.len() - 1].is_multiple_of(2)
}

fn pair(x: Option<&String>, y: Option<&String>) -> String {
    let [x, y] = [x, y].map(|side| side.map_or("null", String::as_str));
    format!("{x}&{y}")
}

/// Java's hash of a string, in which the order of the values shows.
fn add(so_far: String, value: String) -> String {
    let step = |hash: i32, byte: u8| hash.wrapping_mul(31).wrapping_add(byte.into());
    format!("{so_far}+{value}").bytes().fold(0, step).to_string()
}

fn subtract(so_far: String, value: String) -> String {
    add(so_far, format!("-{value}"))
}

/// Turns windows into text, those of tombstones too.
struct Show;

impl<V: Clone + 'static> Processor<Windowed<String>, V> for Show {
    type Key = String;
    type Value = V;

    fn process(
        &mut self,
        context: &mut streams::Context<'_, String, V>,
        record: Record<Windowed<String>, V>,
    ) -> Result<(), BoxError> {
        let key = record.key.map(|Windowed { key, start, end }| format!("{key}/{start}/{end}"));
        Ok(context.forward(Record::new(key, record.value, record.timestamp))?)
    }
}

#[derive(Default)]
struct Outputs(RefCell<Vec<String>>);

impl Outputs {
    fn stream<V: Data + Display>(&self, name: &str, stream: Stream<'_, String, V>) {
        self.0.borrow_mut().push(name.to_owned());
        stream.map_values(|value| value.to_string()).to(&text(name));
    }

    fn table<V: Data + Display>(&self, name: &str, table: Table<'_, String, V>) {
        self.stream(name, table.to_stream());
    }

    fn windows<V: Data + Display>(&self, name: &str, table: Table<'_, Windowed<String>, V>) {
        let closed = format!("{name}-closed");
        self.stream(name, table.to_stream().process("show", [], || Show));
        self.stream(&closed, table.suppress_until_closed(&*closed).process("show", [], || Show));
    }

    /// Its updates, their old values, and look-ups in it.
    fn joined(&self, name: &str, table: Table<'_, String, String>, stream: Text<'_>) {
        let [regrouped, looked_up] = ["regrouped", "looked-up"].map(|it| format!("{name}-{it}"));
        self.table(name, table);
        self.table(&regrouped, table.group_by(name, |_, value| (last(&value), value)).count(name));
        let join = |value, found: Option<String>| pair(Some(&value), found.as_ref());
        self.stream(&looked_up, stream.left_join_table(&looked_up, table, join));
    }
}

fn build(out: &Outputs, [size, advance, grace, gap, before, after]: [Duration; 6]) -> Topology {
    let topology = Topology::new();
    let [left, right] = ["left", "right"].map(|name| topology.stream(&text(name)));
    let [a, b] = ["a", "b"].map(|name| topology.table(&text(name), name));
    let global = topology.global_table(&text("global"), "global");
    let (zero, fold) =
        (|| "0".to_owned(), |key: &String, so_far, value| add(so_far, format!("{key}{value}")));

    let grouped = left.group_by_key();
    out.table("count", grouped.count("count"));
    out.table("reduce", grouped.reduce("reduce", add));
    out.table("aggregate", grouped.aggregate("aggregate", zero(), fold));
    out.table("regrouped-count", left.group_by("by-last", |_, value| last(value)).count("by-last"));
    out.table("to-table", left.to_table("latest"));
    let by_value = a.group_by("by-value", |key, value| (last(&value), format!("{key}{value}")));
    out.table("table-count", by_value.count("table-count"));
    out.table("table-reduce", by_value.reduce("table-reduce", add, subtract));
    let unfold = |_: &String, so_far, value| subtract(so_far, value);
    out.table("table-aggregate", by_value.aggregate("table-aggregate", zero(), fold, unfold));
    out.table("table-filter", a.filter(|_, value| is_even(value)).map_values(|value| value + "!"));

    let names = |kind: &str| ["count", "reduce", "aggregate"].map(|it| format!("{kind}-{it}"));
    for (kind, advance) in [("tumbling", size), ("hopping", advance)] {
        let windowed = grouped.windowed(TimeWindows::hopping(size, advance).grace(grace));
        let [count, reduce, aggregate] = names(kind);
        out.windows(&count, windowed.count(&*count));
        out.windows(&reduce, windowed.reduce(&*reduce, add));
        out.windows(&aggregate, windowed.aggregate(&*aggregate, zero(), fold));
    }
    let sessions = grouped.sessions(SessionWindows::with_gap(gap).grace(grace));
    let [count, reduce, aggregate] = names("session");
    out.windows(&count, sessions.count(&*count));
    out.windows(&reduce, sessions.reduce(&*reduce, add));
    out.windows(&aggregate, sessions.aggregate(&*aggregate, zero(), fold, |_, x, y| add(x, y)));

    let window = JoinWindow::between(before, after).grace(grace);
    let inner = |x: &String, y: &String| pair(Some(x), Some(y));
    let leftish = |x: &String, y: Option<&String>| pair(Some(x), y);
    out.stream("streams-inner", left.join("inner", right, window, inner));
    out.stream("streams-left", left.left_join("left", right, window, leftish));
    out.stream("streams-outer", left.outer_join("outer", right, window, pair));
    let both = move |x: String, y: String| inner(&x, &y);
    let either = move |x: String, y: Option<String>| leftish(&x, y.as_ref());
    out.stream("stream-table-inner", left.join_table("unused", a, both));
    out.stream("stream-table-left", left.left_join_table("unused", a, either));
    let rekeyed = right.select_key(|_, value| format!("k{}", last(value)));
    let evens = b.filter(|_, value| is_even(value));
    out.stream("rekeyed-table-left", rekeyed.left_join_table("rekeyed", evens, either));
    let pick = |_: Option<&String>, value: &String| {
        Some(last(value)).filter(|digit| digit != "0").map(|digit| format!("k{digit}"))
    };
    out.stream("global-inner", left.join_global(global, pick, both));
    out.stream("global-left", left.left_join_global(global, pick, either));
    out.joined("tables-inner", a.join(b, inner), left);
    out.joined("tables-left", a.left_join(b, leftish), left);
    out.joined("tables-outer", a.outer_join(b, pair), left);
    topology
}

pub(crate) fn run() -> Result<()> {
    let (script, mut printed) = (std::io::read_to_string(std::io::stdin())?, String::new());
    for case in script.split_terminator("\n\n") {
        let mut lines = case.lines();
        let numbers = lines.next().context("an empty case")?.split(' ').map(str::parse);
        let numbers: Vec<u64> = numbers.collect::<Result<_, _>>()?;
        let (spans, outputs) = (<[u64; 6]>::try_from(&numbers[1..])?, Outputs::default());
        let mut driver = TestDriver::new(build(&outputs, spans.map(Duration::from_millis)))?;
        for (number, line) in (1..).zip(lines) {
            let [topic, key, value, time] = Vec::from_iter(line.split(' '))[..] else {
                bail!("{line}")
            };
            let [key, value] = [key, value].map(|it| (it != "null").then(|| it.to_owned()));
            driver.write_all(&text(topic), [Record::new(key, value, time.parse()?)])?;
            if number % RESTART_EVERY == 0 {
                driver.restart()?;
            }
        }
        for name in outputs.0.into_inner() {
            for Record { key, value, timestamp, .. } in driver.read(&text(&name))? {
                let [key, value] = [key, value].map(|it| it.unwrap_or("null".into()));
                writeln!(printed, "{name} {} {key} {value} {timestamp}", numbers[0])?;
            }
        }
    }
    print!("{printed}");
    Ok(())
}
