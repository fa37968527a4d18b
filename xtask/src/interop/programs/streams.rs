//! `streams.Sales` is killed in the middle of a transaction, and its results are still exact.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::{Site, same_lines, while_running};
use crate::interop::process::Process;
use crate::peers::{Java, now_ms};

const CUSTOMERS: i64 = 7;
const MINUTE_MS: i64 = 60_000;

/// An order, from its number.
struct Order {
    number: i64,
    placed_ms: i64,
    /// Every fifth is paid too late to count.
    paid_ms: i64,
    customer: i64,
    cents: i64,
}

fn region(customer: i64) -> &'static str {
    ["north", "south", "west"][customer as usize % 3]
}

fn orders(start_ms: i64, numbers: Range<i64>) -> impl Iterator<Item = Order> {
    numbers.map(move |number| {
        let placed_ms = start_ms + 1000 * number;
        let paid_ms = placed_ms + if number % 5 == 0 { 11_000 } else { 4000 };
        Order { number, placed_ms, paid_ms, customer: number % CUSTOMERS, cents: 100 + number }
    })
}

pub(super) fn run(_: &Java, site: &Site) -> Result<()> {
    let (java, state) = (Java::streams()?, tempfile::tempdir()?);
    for topic in ["orders", "payments", "customers", "paid", "totals"] {
        site.create(&format!("sales-{topic}"), 2, "")?;
    }
    let start_ms = now_ms() as i64 - 10 * MINUTE_MS;
    let customer = |id| format!("c{id}:{},{}", start_ms - 1, region(id));
    site.write("sales-customers", (0..CUSTOMERS).map(customer))?;
    let sell = |numbers: Range<i64>| {
        let order = |o: Order| format!("o{}:{},c{}", o.number, o.placed_ms, o.customer);
        let payment = |o: Order| format!("o{}:{},{}", o.number, o.paid_ms, o.cents);
        site.write("sales-orders", orders(start_ms, numbers.clone()).map(order))?;
        site.write("sales-payments", orders(start_ms, numbers).map(payment))
    };
    let start = |commit_interval: &str| {
        let mut sales = java.command("streams.Sales");
        sales.args([&site.address, "sales"]).arg(state.path()).arg(commit_interval);
        Process::spawn("streams", &mut sales)
    };

    sell(0..100)?;
    let mut sales = start("1000")?;
    while_running(&mut sales, || check(site, start_ms, 0..100))?;
    sales.finish()?;

    // This run commits too seldom to finish the transaction that holds its first joins.
    let mut sales = start("500000")?;
    sell(100..200)?;
    while_running(&mut sales, || has_open_transaction(site))?;
    drop(sales);

    sell(200..300)?;
    let mut sales = start("1000")?;
    while_running(&mut sales, || check(site, start_ms, 0..300))?;
    sales.finish()?;
    check(site, start_ms, 0..300)
}

/// Each step of the topology reads only what the one before has committed. So whatever the first
/// commits take with them, a later step is left with records that wait for the next.
fn has_open_transaction(site: &Site) -> Result<()> {
    let topics = site.tool("topics --list")?.stdout;
    let is_output = |name: &&str| ["repartition", "totals"].iter().any(|end| name.ends_with(end));
    for topic in topics.lines().filter(is_output) {
        let all = site.read_at("read_uncommitted", topic, "%k")?;
        if all.len() > site.read(topic, "%k")?.len() {
            return Ok(());
        }
    }
    bail!("no transaction is open in {topics}")
}

/// Each paid order is there once, and each window's last total is the sum of its orders.
fn check(site: &Site, start_ms: i64, numbers: Range<i64>) -> Result<()> {
    let (mut paid, mut totals) = (Vec::new(), BTreeMap::<String, i64>::new());
    for order in orders(start_ms, numbers).filter(|o| o.paid_ms - o.placed_ms <= 10_000) {
        let (Order { number, customer, cents, paid_ms, .. }, region) =
            (&order, region(order.customer));
        paid.push(format!("c{customer} o{number},{cents},{region}"));
        *totals.entry(format!("{region}@{}", paid_ms - paid_ms % MINUTE_MS)).or_default() += cents;
    }
    let count = paid.len();
    same_lines("paid orders", site.read("sales-paid", "%k %s")?, paid)?;
    let updates = site.read("sales-totals", "%k %s")?;
    ensure!(updates.len() == count, "{} totals were written for {count} orders", updates.len());
    let last = BTreeMap::from_iter(updates.iter().filter_map(|line| line.split_once(' ')));
    same_lines(
        "totals",
        last.iter().map(|(window, sum)| format!("{window} {sum}")).collect(),
        totals.iter().map(|(window, sum)| format!("{window} {sum}")).collect(),
    )
}
