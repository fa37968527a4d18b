//! What the programs share: the benchmark's commands, which interop/README.md describes.

use std::collections::VecDeque;
use std::error::Error;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// An async producer waits for its oldest record once this much is unacknowledged. Both cost
/// more CPU with a quarter of it, and at 10 KiB with four times as much.
const WINDOW_BYTES: usize = 4 << 20;
/// Its own tasks get a turn after this much.
const TURN_BYTES: usize = 128 << 10;

pub struct Round<'a> {
    pub topic: &'a str,
    pub partitions: i32,
    pub records: usize,
    pub size: usize,
    /// By Java's names.
    pub settings: Vec<(&'a str, &'a str)>,
}

impl Round<'_> {
    /// Each record's partition and value. The values are never freed, so that a client which takes
    /// ownership of them needs no copy and no count of references.
    pub fn records(&self) -> Result<impl Iterator<Item = (i32, &'static [u8])> + use<>> {
        let text = std::fs::read(std::env::args().nth(1).ok_or("no file of values")?)?.leak();
        for (number, value) in (0u64..).zip(text.chunks_exact_mut(self.size)) {
            value[..8].copy_from_slice(&number.to_be_bytes());
        }
        let values = text.chunks_exact(self.size).cycle();
        Ok((0..self.partitions).cycle().zip(values).take(self.records))
    }

    /// Sends every record by `send`, and awaits each acknowledgement.
    pub async fn produce<T, E: Error + 'static, Ack: Future<Output = std::result::Result<T, E>>>(
        &self,
        mut send: impl AsyncFnMut(i32, &'static [u8]) -> std::result::Result<Ack, E>,
    ) -> Result<()> {
        let (window, turn) = (WINDOW_BYTES / self.size, TURN_BYTES.div_ceil(self.size));
        let (mut pending, mut acknowledged) = (VecDeque::with_capacity(window + turn), 0);
        for (number, (partition, value)) in self.records()?.enumerate() {
            pending.push_back(send(partition, value).await?);
            if number.is_multiple_of(turn) {
                acknowledged += settle(&mut pending, if number == 0 { 0 } else { window }).await?;
                tokio::task::yield_now().await;
            }
            if number == 0 {
                await_start()?;
            }
        }
        println!("done\t{}", acknowledged + settle(&mut pending, 0).await?);
        Ok(())
    }
}

/// Awaits all but the `left` newest, and says how many those were.
async fn settle<T, E>(
    pending: &mut VecDeque<impl Future<Output = std::result::Result<T, E>>>,
    left: usize,
) -> std::result::Result<usize, E> {
    let count = pending.len().saturating_sub(left);
    for ack in pending.drain(..count) {
        // Tokio would otherwise interrupt this for every 128 that are ready.
        tokio::task::coop::unconstrained(ack).await?;
    }
    Ok(count)
}

/// What a consumer has read.
#[derive(Default)]
pub struct Tally {
    pub count: usize,
    bytes: usize,
    sum: u64,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, value: Option<&[u8]>) -> Result<()> {
        let value = value.ok_or("a record has no value")?;
        self.count += 1;
        self.bytes += value.len();
        self.sum += u64::from_be_bytes(value[..8].try_into()?);
        Ok(())
    }

    pub fn report(&self) {
        println!("done\t{}\t{}\t{}", self.count, self.bytes, self.sum);
    }
}

/// Carries out commands until the input ends. One thread costs an async client the least CPU.
pub fn serve(
    produce: impl AsyncFn(Round<'_>) -> Result<()>,
    consume: impl AsyncFn(Round<'_>) -> Result<()>,
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    while let Some(line) = next_line()? {
        let fields: Vec<&str> = line.split('\t').collect();
        let [command, topic, partitions, records, size, ref settings @ ..] = fields[..] else {
            return Err(format!("too few fields: {line}").into());
        };
        let settings = settings.iter().map(|setting| setting.split_once('='));
        let round = Round {
            topic,
            partitions: partitions.parse()?,
            records: records.parse()?,
            size: size.parse()?,
            settings: settings.collect::<Option<_>>().ok_or("a setting has no value")?,
        };
        match command {
            "produce" => runtime.block_on(produce(round))?,
            "consume" => runtime.block_on(consume(round))?,
            _ => return Err(format!("no such command: {command}").into()),
        }
        println!("closed");
    }
    Ok(())
}

fn next_line() -> Result<Option<String>> {
    Ok(std::io::stdin().lines().next().transpose()?)
}

pub fn await_start() -> Result<()> {
    println!("ready");
    next_line().map(drop)
}
