//! The page of metrics.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use klamm_cluster::metadata::PartitionState;
use klamm_node::{Host, Lane};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use super::{TopicTraffic, Watched, lag};
use crate::node::Node;
use crate::view::LocalTopic;

/// The most topics that have series of their own.
const MAX_TOPICS: usize = 5_000;
/// For a disk to say how full it is.
const DISK_PATIENCE: Duration = Duration::from_secs(3);

type Labels = Vec<(&'static str, String)>;

/// Makes one page at a time.
#[derive(Debug)]
pub(super) struct Scraper {
    host: Host,
    /// A thread for each directory, which is all that a hung one can take.
    lanes: BTreeMap<PathBuf, Lane>,
}

impl Scraper {
    pub(super) fn new(host: &Host) -> Scraper {
        Scraper { host: host.clone(), lanes: BTreeMap::new() }
    }

    pub(super) async fn scrape(&mut self, watched: &Watched) -> String {
        let mut page = Page(Registry::with_prefix("klamm"));
        let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
        page.gauges("build_info", "The release, as a label", [(version, 1)]);
        page.gauge("ready", "Whether /readyz says so", watched.readiness().is_ok());
        if let Some(node) = watched.node() {
            cluster(&node, &mut page);
            self.disks(&node, &mut page).await;
            if node.view().settings.is_broker {
                broker(&node, &mut page).await;
            }
        }
        let mut text = String::new();
        prometheus_text::encode(&mut text, &page.0).expect("a string takes any text");
        text
    }

    async fn disks(&mut self, node: &Node, page: &mut Page) {
        let logs = node.directories.iter().map(|directory| &directory.data);
        let all =
            BTreeMap::from_iter(logs.chain([&node.metadata_directory]).map(|it| (it.path(), it)));
        for &path in all.keys() {
            self.lanes.entry(path.to_owned()).or_insert_with(|| Lane::new(&self.host, 1));
        }
        let spaces = join_all(all.iter().map(|(&path, &data)| {
            let data = data.clone();
            timeout(DISK_PATIENCE, self.lanes[path].run(move || data.space()))
        }));
        let label = |path: &std::path::Path| vec![("directory", path.display().to_string())];
        let spaces = all.keys().zip(spaces.await);
        let known =
            Vec::from_iter(spaces.filter_map(|(path, it)| Some((label(path), it.ok()?.ok()?))));
        let sizes = known.iter().map(|(label, space)| (label.clone(), space.total_bytes));
        page.gauges("disk_size_bytes", "The volume that holds a data directory", sizes);
        let free = known.into_iter().map(|(label, space)| (label, space.usable_bytes));
        page.gauges("disk_free_bytes", "What can still be written there", free);
        let offline =
            node.directories.iter().map(|it| (label(it.data.path()), it.is_offline().into()));
        page.gauges("directory_offline", "Whether a data directory has failed", offline);
    }
}

/// What every node knows from the metadata.
fn cluster(node: &Node, page: &mut Page) {
    let (image, controller) = (node.quorum.images().borrow().clone(), node.quorum.controller());
    let is_active = controller == Some(node.id);
    page.gauge("controller_active", "Whether this node is the active controller", is_active);
    let fenced = image.brokers().filter(|broker| broker.fenced).count();
    let brokers = [("live", image.brokers().len() - fenced), ("fenced", fenced)];
    let brokers = brokers.map(|(state, count)| (vec![("state", state.to_owned())], count as u64));
    page.gauges("brokers", "The cluster's brokers", brokers);
    let partitions = image.topics().flat_map(|topic| &topic.partitions);
    let offline = partitions.filter(|state| state.leader.is_none()).count();
    page.gauge("offline_partitions", "The cluster's partitions that have no leader", offline);
}

async fn broker(node: &Arc<Node>, page: &mut Page) {
    node.meters.iter().for_each(|meters| meters.register(&mut page.0));
    let view = node.view();
    page.gauge("connections", "Open connections", node.admission.count());
    let limit = node.admission.client_limit(&view.settings);
    page.gauge("connections_limit", "What max.connections and file descriptors allow", limit);
    let led = |holds: fn(&PartitionState) -> bool| {
        let states = view.image.topics().flat_map(|topic| &topic.partitions);
        states.filter(|state| state.leader == Some(node.id) && holds(state)).count()
    };
    page.gauge("replicas", "Partitions that have a replica here", view.partitions().count());
    page.gauge("led_partitions", "Partitions that this broker leads", led(|_| true));
    // A replica that a reassignment is still filling is not missed.
    let under = led(|it| it.in_sync.len() + it.adding.len() < it.replicas.len());
    page.gauge("under_replicated_partitions", "Led ones with a replica out of sync", under);
    let short = led(|it| it.in_sync.len() < it.min_in_sync);
    page.gauge("under_min_isr_partitions", "Led ones below min.insync.replicas", short);

    let here = view.image.topics().filter_map(|topic| view.topic_by_id(topic.id).ok());
    let mut topics = Vec::from_iter(here.filter(|it| it.partitions.iter().any(Option::is_some)));
    let omitted_topics = topics.drain(MAX_TOPICS.min(topics.len())..).len();
    traffic(&topics, page);

    let lag = lag::measure(node).await;
    let by_topic = lag
        .known
        .into_iter()
        .map(|((group, topic), records)| (vec![("group", group), ("topic", topic)], records));
    page.gauges("consumer_lag_records", "Records after a group's commits in a topic", by_topic);
    let omitted = [("topic", omitted_topics), ("consumer_lag", lag.omitted)];
    let omitted = omitted.map(|(kind, count)| (vec![("kind", kind.to_owned())], count as u64));
    page.gauges("omitted_series", "Topics and lags that this page lacks", omitted);
}

fn traffic(topics: &[&LocalTopic], page: &mut Page) {
    let label = |topic: &LocalTopic| vec![("topic", topic.metadata.name.clone())];
    let mut counters = |name: &str, help: &str, count: fn(&TopicTraffic) -> &AtomicU64| {
        let family = Family::<Labels, Counter>::default();
        for topic in topics {
            let total = topic.traffic.as_deref().map_or(0, |it| count(it).load(Relaxed));
            family.get_or_create(&label(topic)).inc_by(total);
        }
        page.0.register(name, help, family);
    };
    counters("topic_produced_records", "Records that clients wrote", |it| &it.produced_records);
    counters("topic_produced_bytes", "Bytes that clients wrote", |it| &it.produced_bytes);
    counters("topic_fetched_bytes", "Bytes that clients read", |it| &it.fetched_bytes);
    let sizes = topics.iter().map(|topic| {
        let readers = topic.partitions.iter().flatten().filter_map(|it| it.reader().ok());
        (label(topic), readers.map(|reader| reader.size_bytes()).sum())
    });
    page.gauges("topic_size_bytes", "The segments of a topic's replicas here", sizes);
}

struct Page(Registry);

impl Page {
    fn gauge(&mut self, name: &str, help: &str, value: impl Into<usize>) {
        self.gauges(name, help, [(Labels::new(), value.into() as u64)]);
    }

    fn gauges(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Gauge>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).set(i64::try_from(value).unwrap_or(i64::MAX));
        }
        self.0.register(name, help, family);
    }
}
