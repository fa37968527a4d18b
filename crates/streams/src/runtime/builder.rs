//! An application's settings.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_client::{Client, Error, ErrorKind};

use super::{Restoration, Streams, supervisor};
use crate::topology::{Blueprint, TopicKind};
use crate::{OnUndecodable, Topology};

const MAX_THREADS: usize = 1024;
const MAX_CACHE_BYTES: u64 = 64 << 30;
/// Each thread's share.
const MIN_CACHE_BYTES: usize = 16 << 10;
const MAX_COMMIT_INTERVAL: Duration = Duration::from_hours(24);
pub(super) const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Settings {
    pub(super) threads: usize,
    pub(super) is_exactly_once: bool,
    commit_interval: Option<Duration>,
    cache_bytes: usize,
    pub(super) is_prompt: bool,
    pub(super) state_dir: PathBuf,
    pub(super) replication_factor: Option<i16>,
    pub(super) on_undecodable: OnUndecodable,
    pub(super) on_restore: Box<dyn Fn(&Restoration) + Send + Sync>,
}

impl Settings {
    pub(super) fn commit_interval(&self) -> Duration {
        let default = Duration::from_millis(if self.is_exactly_once { 100 } else { 1000 });
        self.commit_interval.unwrap_or(default)
    }

    pub(super) fn cache_bytes_per_thread(&self) -> usize {
        self.cache_bytes / self.threads
    }

    fn check(&self, client: &Client) -> Result<(), String> {
        let (threads, given) = (self.threads, |key| client.properties().get(key));
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(format!("there can be 1 to {MAX_THREADS} threads, not {threads}"));
        } else if self.cache_bytes_per_thread() < MIN_CACHE_BYTES
            || self.cache_bytes as u64 > MAX_CACHE_BYTES
        {
            return Err("the cache must have 16 KiB for each thread, and at most 64 GiB. To pass \
                        on every update of a table, use `every_update`"
                .into());
        } else if self.commit_interval() > MAX_COMMIT_INTERVAL {
            return Err("the commit interval can be at most a day".into());
        } else if given("auto.offset.reset").is_some_and(|at| !at.eq_ignore_ascii_case("earliest"))
        {
            return Err("auto.offset.reset must be earliest. To start elsewhere, first set the \
                        offsets with `klamm streams-reset`"
                .into());
        }
        let timeout = given("transaction.timeout.ms").and_then(|millis| millis.parse().ok());
        let timeout = timeout.map_or(TRANSACTION_TIMEOUT, Duration::from_millis);
        if self.is_exactly_once && self.commit_interval() >= timeout {
            return Err(format!(
                "the commit interval must be less than transaction.timeout.ms, which is {}",
                timeout.as_millis()
            ));
        }
        Ok(())
    }
}

/// One that takes no notice of keys would spread a key's state over all the tasks.
fn check_partitioner(client: &Client, blueprint: &Blueprint) -> Result<(), Error> {
    const BLIND: [(&str, &str); 4] = [
        ("partitioner", "random"),
        ("partitioner.ignore.keys", "true"),
        ("partitioner.class", "org.apache.kafka.clients.producer.RoundRobinPartitioner"),
        ("partitioner.class", "org.apache.kafka.clients.producer.UniformStickyPartitioner"),
    ];
    let blind = BLIND.into_iter().find(|(key, value)| {
        client.properties().get(key).is_some_and(|it| it.trim().eq_ignore_ascii_case(value))
    });
    let mut topics = 0..blueprint.topics.len();
    let keyed = topics.find(|&topic| matches!(blueprint.kind(topic), TopicKind::Repartition(_)));
    let Some(((key, value), topic)) = blind.zip(keyed) else { return Ok(()) };
    let name = &blueprint.topics[topic];
    let message = format!("{name:?} must be partitioned by key, which {key}={value} prevents");
    Err(Error::new(ErrorKind::Config, message))
}

/// The settings of a new [`Streams`]. Its consumers and producers take the rest from the client.
#[must_use]
pub struct StreamsBuilder {
    application_id: String,
    topology: Topology,
    settings: Settings,
}

impl Streams {
    /// Starts from the default settings. Processes with the same `application_id` share the work. It
    /// names their consumer group, and starts the names of their internal topics.
    pub fn builder(application_id: impl AsRef<str>, topology: Topology) -> StreamsBuilder {
        let settings = Settings {
            threads: 1,
            is_exactly_once: false,
            commit_interval: None,
            cache_bytes: 10 << 20,
            is_prompt: false,
            state_dir: "klamm-streams".into(),
            replication_factor: None,
            on_undecodable: OnUndecodable::Stop,
            on_restore: Box::new(|_| {}),
        };
        StreamsBuilder { application_id: application_id.as_ref().to_owned(), topology, settings }
    }
}

impl StreamsBuilder {
    /// Whether results, state and offsets are committed in one transaction. If not, as by default, a
    /// record may take effect twice after a failure.
    pub fn exactly_once(mut self, is_on: bool) -> Self {
        self.settings.is_exactly_once = is_on;
        self
    }

    /// How many threads run tasks in this process: by default 1, and at most 1,024.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads;
        self
    }

    /// How often a thread commits: by default every second, or exactly-once every 100 ms.
    pub fn commit_interval(mut self, interval: Duration) -> Self {
        self.settings.commit_interval = Some(interval);
        self
    }

    /// The memory for recent reads and uncommitted writes, shared evenly among the threads: by default
    /// 10 MiB. A thread whose share is full commits early.
    pub fn cache_bytes(mut self, bytes: usize) -> Self {
        self.settings.cache_bytes = bytes;
        self
    }

    /// Whether tables pass on every update at once, and not just each key's last at each commit.
    pub fn every_update(mut self, is_on: bool) -> Self {
        self.settings.is_prompt = is_on;
        self
    }

    /// Where local state is kept: by default in `./klamm-streams`. Applications and their processes may
    /// share it, and each process takes a folder of its own.
    pub fn state_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.state_dir = path.into();
        self
    }

    /// That of the internal topics that it creates: by default the brokers' choice.
    pub fn replication_factor(mut self, replicas: i16) -> Self {
        self.settings.replication_factor = Some(replicas);
        self
    }

    /// What becomes of a record that cannot be read. By default the application stops.
    pub fn on_undecodable(mut self, on_undecodable: OnUndecodable) -> Self {
        self.settings.on_undecodable = on_undecodable;
        self
    }

    /// Hears when a partition of a store starts to be restored, a few times a second as that goes on,
    /// and when it is done. It runs on the thread that restores.
    pub fn on_restore(mut self, hear: impl Fn(&Restoration) + Send + Sync + 'static) -> Self {
        self.settings.on_restore = Box::new(hear);
        self
    }

    /// Checks the topology and its topics, creates the internal ones, opens the local state, and starts
    /// the threads. It does not wait for them to join their group.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops it again. Internal topics may have been created.
    pub async fn start(self, client: &Client) -> Result<Streams, Error> {
        let StreamsBuilder { application_id, topology, settings } = self;
        settings.check(client).map_err(|why| Error::new(ErrorKind::Config, why))?;
        let blueprint = Blueprint::new(&application_id, topology, &settings.on_undecodable)?;
        check_partitioner(client, &blueprint)?;
        supervisor::start(client.clone(), Arc::new(blueprint), settings).await
    }
}

impl fmt::Debug for StreamsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("StreamsBuilder");
        builder.field("application_id", &self.application_id).finish_non_exhaustive()
    }
}
