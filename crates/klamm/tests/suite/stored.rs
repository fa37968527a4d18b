//! What a partition holds, read by hand.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::messages::fetch::{FetchPartition, FetchTopic};
use klamm_protocol::record::{BatchHeader, Batches};

use crate::harness::Kafka;
use crate::raw::Raw;

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
    pub(crate) key: Option<Vec<u8>>,
    pub(crate) value: Option<Vec<u8>>,
    pub(crate) headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    pub(crate) batch: BatchHeader,
}

impl Kafka {
    /// Every committed record of a partition.
    pub(crate) fn stored(&self, topic: &str, partition: i32) -> Vec<Stored> {
        let metadata = self.raw().metadata(topic);
        let listed = metadata.topics[0].partitions.iter().find(|p| p.partition_index == partition);
        let leader =
            metadata.brokers.iter().find(|b| b.node_id == listed.unwrap().leader_id).unwrap();
        let mut raw = Raw::connect((leader.host.as_str(), leader.port as u16), "harness");
        let mut all = Vec::<Stored>::new();
        loop {
            let fetch_offset = all.last().map_or(0, |last| last.offset + 1);
            let asked = FetchPartition {
                partition,
                fetch_offset,
                partition_max_bytes: 8 << 20,
                ..Default::default()
            };
            let topic =
                FetchTopic { topic: topic.into(), partitions: vec![asked], ..Default::default() };
            let request = FetchRequest { topics: vec![topic], ..Default::default() };
            let found = raw.call(11, &request).responses.remove(0).partitions.remove(0);
            assert_eq!(found.error_code, ErrorCode::NONE);
            if fetch_offset >= found.high_watermark {
                return all;
            }
            for batch in Batches(&found.records.unwrap().into_bytes()).map(Result::unwrap) {
                let (mut scratch, owned) = (Vec::new(), |b: Option<&[u8]>| b.map(<[u8]>::to_vec));
                let records = batch.records(&mut scratch, usize::MAX).unwrap().map(Result::unwrap);
                all.extend(records.map(|record| Stored {
                    offset: record.offset.0,
                    timestamp: record.timestamp.0,
                    key: owned(record.key),
                    value: owned(record.value),
                    headers: record.headers.iter().map(|(n, v)| (n.to_vec(), owned(v))).collect(),
                    batch: batch.header,
                }));
            }
        }
    }

    /// The values of [`Kafka::stored`], as text.
    pub(crate) fn stored_values(&self, topic: &str, partition: i32) -> Vec<String> {
        let records = self.stored(topic, partition).into_iter();
        records.map(|record| String::from_utf8(record.value.unwrap()).unwrap()).collect()
    }
}
