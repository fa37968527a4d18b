//! A listener that fails at random, for `tests/churn.rs`.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use klamm::Client;
use klamm::listener::{Backoff, Failure, Listeners, State, Value, listen};

use crate::next_line;

/// Notes each delivery in one write to a file that all workers append to, which so has their true
/// order and outlasts a kill. An entry is the record's number, and 1 if it was handled.
async fn work(State(log): State<Arc<File>>, Value(task): Value<String>) -> Result<(), Failure> {
    let (number, fate) = task.split_once(' ').ok_or("it is not a task")?;
    // Lets others overtake it.
    if rand::random_ratio(1, 200) {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    let fails = fate == "fails" || rand::random_ratio(1, 50);
    let sticks = fate == "sticks" && File::create_new(format!("stuck-{number}")).is_ok();
    let entry = [number.parse()?, u32::from(!fails && !sticks)].map(u32::to_be_bytes);
    (&*log).write_all(entry.as_flattened())?;
    if sticks {
        std::fs::write(format!("kill-{}", std::process::id()), "")?;
        std::future::pending::<()>().await;
    }
    if fails && rand::random_ratio(1, 10) {
        // This kind of panic prints nothing.
        std::panic::resume_unwind(Box::new("at random"));
    }
    if fails { Err("at random".into()) } else { Ok(()) }
}

/// Works in the current folder until its input ends.
pub(crate) async fn run(address: &str, assignors: &str) -> Result<()> {
    let client = Client::builder()
        .bootstrap_servers(address)
        .set("partition.assignment.strategy", assignors)
        .set("session.timeout.ms", 1500)
        .set("heartbeat.interval.ms", 50)
        .set("fetch.max.wait.ms", 50)
        .build()?;
    let retry = Backoff::fixed(Duration::from_millis(1)).tries(3);
    let listeners = Listeners::new("workers")
        .topic("tasks", listen(work).parallel_by_key(16).retry(retry).dead_letter())
        .with_state(Arc::new(File::options().append(true).open("deliveries")?))
        .start(&client)
        .await?;
    next_line().await?;
    // On a busy machine its session may have run out, and the others then repeat its last records.
    if let Err(error) = listeners.shutdown().await {
        eprintln!("a worker's last commit failed: {error}");
    }
    Ok(())
}
