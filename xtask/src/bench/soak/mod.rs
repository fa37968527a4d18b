//! `cargo xtask soak`: checks that a broker under a steady load takes no more as time goes on.

mod traffic;
mod writer;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::figures::{Spread, number};
use super::programs::Programs;
use super::results::{Run, rounded};
use super::{chart, machine, page};
use crate::peers::Broker;
use traffic::Traffic;

/// A shorter soak says too little to stand on the page.
const LEAST_MINUTES_FOR_PAGE: u64 = 10;
const POINTS: usize = 60;
const TICKS_EACH_SECOND: u32 = 20;
const WARM_UP_SECONDS: usize = 30;

/// What is watched, and how much it may rise beyond a tenth.
const GAUGES: [(&str, f64); 4] = [
    ("Memory without mapped files, MiB", 1.0),
    ("Descriptors", 4.0),
    ("Mappings", 8.0),
    ("Disk, MiB", 2.0),
];

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// How long it runs. From ten minutes on it writes its part of docs/performance.md.
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=10_080))]
    minutes: u64,
    #[command(flatten)]
    programs: Programs,
}

/// A soak that has ended.
#[derive(Clone)]
pub(super) struct Soak {
    pub(super) minutes: u64,
    pub(super) records: u64,
    /// The gauges' means in equal parts of its time.
    pub(super) points: Vec<[f64; 4]>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the soak needs Linux: it reads /proc");
    let minutes = options.minutes;
    let run = (minutes >= LEAST_MINUTES_FOR_PAGE).then(|| Run::now(false)).transpose()?;
    let mut broker = options.programs.klamm()?.start(traffic::BROKER)?;
    let (usage, soak) = machine::measure(broker.pid(), || watch(&broker, minutes))
        .with_context(|| format!("the broker's log is {}", broker.log().display()))?;
    broker.stop()?;

    let share = number(100.0 * usage.cpu_seconds / usage.seconds);
    println!("{}\n{} records; the broker took {share}% of a core", soak.table(), soak.records);
    if let Some(run) = run {
        page::update(&crate::root().join("docs"), |results| results.keep_soak(&run, soak.clone()))?;
    }
    let rising = Vec::from_iter(soak.levels().filter(|it| !it.is_flat()).map(|it| it.name));
    ensure!(rising.is_empty(), "these did not stay flat: {rising:?}");
    Ok(())
}

fn watch(broker: &Broker, minutes: u64) -> Result<Soak> {
    let (mut traffic, mut samples) = (Traffic::start(broker.address())?, Vec::new());
    let (pid, started) = (broker.pid(), Instant::now());
    for second in 0..minutes * 60 {
        // A busy machine does less, so that the soak takes the time that it was given.
        let end = started + Duration::from_secs(second + 1);
        for tick in (0..TICKS_EACH_SECOND).rev() {
            if Instant::now() < end {
                traffic.tick()?;
                let due = end - Duration::from_secs(1) * tick / TICKS_EACH_SECOND;
                if tick == TICKS_EACH_SECOND / 2 {
                    traffic.churn()?;
                }
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
            }
        }
        let sample = [
            machine::anonymous_mib(pid)?,
            machine::descriptors(pid)? as f64,
            machine::mappings(pid)? as f64,
            machine::stored_bytes(&broker.data_dir()) as f64 / f64::from(1 << 20),
        ];
        if second % 60 == 59 {
            eprintln!("minute {}: {}", second / 60 + 1, sample.map(number).join(", "));
        }
        samples.push(sample);
    }
    let mean = |part: &[[f64; 4]]| {
        let sums = [0, 1, 2, 3].map(|gauge| part.iter().map(|sample| sample[gauge]).sum::<f64>());
        sums.map(|sum| rounded(sum / part.len() as f64))
    };
    let points = samples.chunks(samples.len() / POINTS).map(mean).collect();
    Ok(Soak { minutes, records: traffic.finish()?, points })
}

/// One gauge's medians in the first and the last third of the time after the warm-up.
pub(super) struct Level {
    name: &'static str,
    early: f64,
    late: f64,
    allowed: f64,
}

impl Level {
    pub(super) fn is_flat(&self) -> bool {
        self.late <= self.allowed
    }
}

impl Soak {
    pub(super) fn levels(&self) -> impl Iterator<Item = Level> {
        let (count, seconds) = (self.points.len(), self.minutes.max(1) as usize * 60);
        let steady = &self.points[(count / 6).max(count * WARM_UP_SECONDS / seconds)..];
        let third = steady.len() / 3;
        GAUGES.into_iter().enumerate().map(move |(gauge, (name, slack))| {
            let [early, late] = [&steady[..third], &steady[steady.len() - third..]].map(|part| {
                Spread::of(part.iter().map(|point| point[gauge])).map_or(f64::NAN, |it| it.median)
            });
            Level { name, early, late, allowed: early * 1.1 + slack }
        })
    }

    pub(super) fn table(&self) -> String {
        let lines = self.levels().map(|level| {
            let [early, late, allowed] = [level.early, level.late, level.allowed].map(number);
            let result = if level.is_flat() { "flat" } else { "**rising**" };
            format!("| {} | {early} | {late} | {allowed} | {result} |\n", level.name)
        });
        "| Measure | Early | Late | Allowed | Result |\n|---|---|---|---|---|\n".to_owned()
            + &lines.collect::<String>()
    }

    pub(super) fn chart(&self) -> String {
        let series = GAUGES.iter().enumerate().map(|(gauge, (name, _))| {
            ((*name).to_owned(), self.points.iter().map(|point| point[gauge]).collect())
        });
        chart::draw_lines("The soak", self.minutes as f64, &Vec::from_iter(series))
    }

    pub(super) fn method(&self) -> String {
        let (minutes, records) = (self.minutes, number(self.records as f64));
        format!(
            "\
For {minutes} minutes a release broker takes about 0.4 MB/s, {records} records in all, each of which is read back
and compared. One topic keeps 4 MiB, one keeps 20 s and one is compacted, and segments roll at 1 MiB or
after 10 s. Each second six connections, two producers, a group and a topic come and go. The run fails
unless retention and compaction have worked. The first sixth of the time is a warm-up, and early and
late are the medians of the first and last third of the rest.

Topics that come and go also fill two lists in memory, slowly and up to their limits: the latest 4,096
changes of metadata, kept for brokers that lag, and the ids of 10,000 deleted topics.
"
        )
    }
}
