//! Adds each record of `deposits` to a balance in `ledger.db`, and then commits its offset. The key
//! is an account, and the value an amount such as `5`.
//!
//! `cargo run -p klamm-example-sqlite -- localhost:9092 [--crash]`
//!
//! SQLite and Kafka cannot commit together. Committing the offset first could lose a deposit, so
//! the write comes first, and a process that dies between the two gets the record again. Adding
//! twice would be wrong too. So the transaction that adds also notes the record's position, which
//! is the same each time that it comes, and a position that is there already adds nothing.
//!
//! To see that, run it with `--crash`, which dies after its first write, and then without.

use std::sync::{Arc, Mutex};

use klamm::listener::{AckMode, Failure, Key, Listeners, Metadata, State, Value, listen};
use klamm::{BoxError, Client};
use rusqlite::Connection;

/// With `synchronous = FULL` a write outlasts a power cut, as the offset that follows it may.
const SCHEMA: &str = "
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS balances (account TEXT PRIMARY KEY, amount INTEGER NOT NULL) STRICT;
    CREATE TABLE IF NOT EXISTS applied (
        topic TEXT, part INTEGER, position INTEGER, PRIMARY KEY (topic, part, position)
    ) STRICT, WITHOUT ROWID;";

#[derive(Clone)]
struct Ledger {
    database: Arc<Mutex<Connection>>,
    crashes: bool,
}

/// The listener commits the offset after this has returned `Ok`, and never before.
async fn deposit(
    State(ledger): State<Ledger>,
    Key(account): Key<String>,
    Value(amount): Value<String>,
    at: Metadata,
) -> Result<(), Failure> {
    let amount: i64 = amount.trim().parse().map_err(Failure::permanent)?;
    let write = move || {
        let position = (at.topic(), at.partition(), at.offset());
        let mut database = ledger.database.lock().expect("no writer panics");
        let (is_new, balance) = add_once(&mut database, position, &account, amount)?;
        let (seen, has) = if is_new { ("", "now has") } else { ("seen before, so ", "still has") };
        let (partition, offset, account) =
            (at.topic_partition(), at.offset(), account.escape_debug());
        println!("{partition} at {offset}: {seen}{account} {has} {balance}");
        if ledger.crashes {
            std::process::exit(1);
        }
        Ok(())
    };
    // SQLite blocks, so it stays off the runtime's threads.
    tokio::task::spawn_blocking(write).await?
}

/// Gives whether the record was new, and the account's balance.
fn add_once(
    database: &mut Connection,
    position: (&str, i32, i64),
    account: &str,
    amount: i64,
) -> rusqlite::Result<(bool, i64)> {
    let transaction = database.transaction()?;
    let is_new =
        transaction.execute("INSERT OR IGNORE INTO applied VALUES (?, ?, ?)", position)? > 0;
    let balance = transaction.query_row(
        "INSERT INTO balances VALUES (?1, ?2)
         ON CONFLICT DO UPDATE SET amount = amount + ?2 RETURNING amount",
        (account, if is_new { amount } else { 0 }),
        |row| row.get(0),
    )?;
    transaction.commit()?;
    Ok((is_new, balance))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (flags, words): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|a| a == "--crash");
    let client = Client::connect(words.first().map_or("localhost:9092", String::as_str)).await?;
    let database = Connection::open("ledger.db")?;
    database.execute_batch(SCHEMA)?;
    Listeners::new("ledger")
        .topic("deposits", listen(deposit).ack_mode(AckMode::Record).dead_letter())
        // One file has one writer. Under a lasting name, it gets its partitions back at once.
        .consumer_properties([("group.instance.id", "ledger")])
        .with_state(Ledger { database: Arc::new(Mutex::new(database)), crashes: !flags.is_empty() })
        .run(&client, tokio::signal::ctrl_c())
        .await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_counts_once_and_a_failed_write_not_at_all() {
        let mut database = Connection::open_in_memory().unwrap();
        database.execute_batch(SCHEMA).unwrap();
        let mut add = |offset, amount| add_once(&mut database, ("t", 0, offset), "a", amount).ok();
        assert_eq!([add(0, 5), add(0, 5)], [Some((true, 5)), Some((false, 5))]);
        assert_eq!([add(1, i64::MAX), add(1, 5)], [None, Some((true, 10))]);
    }
}
