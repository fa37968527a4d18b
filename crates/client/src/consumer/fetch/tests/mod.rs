mod chunks;
mod fetching;
mod positions;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::messages::fetch::{FetchableTopicResponse, PartitionData};
use klamm_protocol::messages::metadata::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_protocol::messages::{FetchRequest, FetchResponse, MetadataResponse};
use klamm_protocol::record::{BatchBuilder, BatchHeader, Compression};
use klamm_protocol::wire::Records;
use klamm_protocol::{LeaderEpoch, Offset, Timestamp, Uuid};
use tokio::time::Instant;

use super::plan::{Fetch, Plan};
use super::{Fetcher, Position};
use crate::TopicPartition;
use crate::cluster::Cluster;
use crate::config::{ConsumerConfig, Properties};

const SESSION: i32 = 77;

fn t(partition: i32) -> TopicPartition {
    TopicPartition::new("t", partition)
}

fn header(base: i64, epoch: i32) -> BatchHeader {
    let leader_epoch = Some(LeaderEpoch(epoch));
    BatchHeader { base_offset: Offset(base), leader_epoch, ..BatchHeader::new(Timestamp(0)) }
}

fn batch(header: BatchHeader, count: usize) -> Bytes {
    let mut batch = BatchBuilder::new(header);
    (0..count).for_each(|_| batch.append(Timestamp(0), None, Some(b"value")));
    batch.finish(Compression::None, None)
}

fn answer(partition_index: i32, records: Bytes) -> PartitionData {
    let records = Some(Records::Bytes(records));
    PartitionData { partition_index, records, high_watermark: 100, ..Default::default() }
}

/// Brokers 1 and 2, and two partitions that broker 1 leads.
fn cluster(topic_id: u8, leader_epoch: i32) -> Cluster {
    let broker = |node_id| MetadataResponseBroker {
        node_id,
        host: "broker.invalid".into(),
        port: node_id,
        ..Default::default()
    };
    let partition = |partition_index| MetadataResponsePartition {
        partition_index,
        leader_id: 1,
        leader_epoch,
        ..Default::default()
    };
    let topics = vec![MetadataResponseTopic {
        name: Some("t".into()),
        topic_id: Uuid([topic_id; 16]),
        partitions: vec![partition(0), partition(1)],
        ..Default::default()
    }];
    let brokers = vec![broker(1), broker(2)];
    Cluster::from_wire(MetadataResponse { brokers, topics, ..Default::default() }).unwrap()
}

struct Rig {
    fetcher: Fetcher,
    cluster: Cluster,
    now: Instant,
}

impl Rig {
    /// Both partitions are assigned, at offset 0.
    fn new(settings: &[(&str, &str)]) -> Rig {
        let mut properties = Properties::new();
        properties.set("bootstrap.servers", "broker.invalid");
        settings.iter().for_each(|(key, value)| _ = properties.set(key, value));
        let mut fetcher =
            Fetcher::new(Arc::new(ConsumerConfig::resolve(&properties).unwrap()), false);
        for partition in fetcher.add(&[t(0), t(1)]) {
            fetcher.place(&partition, Position::default());
        }
        Rig { fetcher, cluster: cluster(1, 0), now: Instant::now() }
    }

    /// Plans once any back-off is over.
    fn plan(&mut self) -> Plan {
        self.now += Duration::from_secs(2);
        self.fetcher.plan(&self.cluster, self.now)
    }

    fn fetch(&mut self) -> (Fetch, FetchRequest) {
        let [mut fetch] = self.plan().fetches.try_into().expect("one fetch");
        let request = fetch.session.request(std::mem::take(&mut fetch.wants), true, 1000);
        (fetch, request)
    }

    fn respond(&mut self, fetch: Fetch, partitions: Vec<PartitionData>) {
        let topic_id = self.cluster.topic("t").unwrap().id.unwrap();
        let responses = vec![FetchableTopicResponse { topic_id, partitions, ..Default::default() }];
        let response = FetchResponse { session_id: SESSION, responses, ..Default::default() };
        self.fetcher.on_fetched(fetch.broker, fetch.session, Ok(response), self.now);
    }

    /// Fetches, and gives each partition and offset that the request named.
    fn exchange(&mut self, partitions: Vec<PartitionData>) -> Vec<(i32, i64)> {
        let (fetch, request) = self.fetch();
        self.respond(fetch, partitions);
        let named = request.topics.iter().flat_map(|topic| &topic.partitions);
        named.map(|partition| (partition.partition, partition.fetch_offset)).collect()
    }

    fn read_chunk(&mut self) {
        let chunk = self.fetcher.next_chunk().expect("a chunk");
        self.fetcher.retire(chunk);
    }
}
