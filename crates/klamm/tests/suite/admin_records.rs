//! The admin client's offsets of partitions, and deleting records.

use klamm::admin::{DeleteBefore, OffsetSpec};
use klamm::config::IsolationLevel;
use klamm::{ErrorCode, ErrorKind, TopicPartition};
use klamm_protocol::Timestamp;
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::messages::produce::{PartitionProduceData, TopicProduceData};
use klamm_protocol::record::{BatchBuilder, BatchHeader, Compression};
use klamm_protocol::wire::Records;

use crate::admin_topics::{codes, only};
use crate::harness::{Kafka, TIMELESS};

/// Partition 0 of a new topic, with records at the times 1000, 3000 and 2000. Partition 1 is empty.
pub(crate) async fn three_records(kafka: &Kafka) -> TopicPartition {
    let name = kafka.topic_with(2, TIMELESS).await;
    let mut batch = BatchBuilder::new(BatchHeader::new(Timestamp(1000)));
    for time in [1000, 3000, 2000] {
        batch.append(Timestamp(time), None, Some(b"value"));
    }
    let records = Some(Records::Bytes(batch.finish(Compression::None, None)));
    let partition_data = vec![PartitionProduceData { index: 0, records }];
    let topic = TopicProduceData { name: name.clone(), partition_data, ..Default::default() };
    let topic_data = vec![topic];
    let request =
        ProduceRequest { acks: -1, timeout_ms: 30_000, topic_data, transactional_id: None };
    let response = kafka.raw().call(8, &request);
    assert_eq!(response.responses[0].partition_responses[0].error_code, ErrorCode::NONE);
    TopicPartition::new(name, 0)
}

#[tokio::test]
async fn offsets_are_found_at_both_ends_and_by_time() {
    let kafka = Kafka::start().await;
    let (admin, full) = (kafka.client().await.admin(), three_records(&kafka).await);
    let empty = TopicPartition::new(full.topic(), 1);
    let asked = [
        (&full, OffsetSpec::Latest),
        (&empty, OffsetSpec::Latest),
        (&full, OffsetSpec::Earliest),
        (&full, OffsetSpec::Timestamp(1001)),
        (&full, OffsetSpec::Timestamp(3001)),
    ];
    let found = admin.list_offsets(asked, IsolationLevel::ReadCommitted).await.all().unwrap();
    let found = Vec::from_iter(found.iter().map(|f| f.map(|f| (f.offset(), f.timestamp()))));
    assert_eq!(
        found,
        [Some((3, None)), Some((0, None)), Some((0, None)), Some((1, Some(3000))), None]
    );

    let missing = [((full.topic(), 2), OffsetSpec::Latest)];
    let missing = admin.list_offsets(missing, IsolationLevel::default()).await;
    assert_eq!(codes(&missing), [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION]);
}

#[tokio::test]
async fn the_greatest_timestamp_is_found_by_brokers_that_can() {
    let kafka = Kafka::start().await;
    let (admin, partition) = (kafka.client().await.admin(), three_records(&kafka).await);
    let apis =
        kafka.raw().call(0, &klamm_protocol::messages::ApiVersionsRequest::default()).api_keys;
    let list_offsets = klamm_protocol::ApiKey::ListOffsets as i16;
    let can = apis.iter().any(|api| api.api_key == list_offsets && api.max_version >= 7);

    let asked = [(partition, OffsetSpec::MaxTimestamp)];
    let found = admin.list_offsets(asked, IsolationLevel::default()).await.all();
    let found = found.map(|f| f[0].map(|f| (f.offset(), f.timestamp()))).map_err(|e| e.kind());
    assert_eq!(found, if can { Ok(Some((1, Some(3000)))) } else { Err(ErrorKind::Unsupported) });
}

#[tokio::test]
async fn records_are_deleted_up_to_an_offset_or_the_end() {
    let kafka = Kafka::start().await;
    let (admin, partition) = (kafka.client().await.admin(), three_records(&kafka).await);
    let slip = admin.delete_records([(&partition, -1)]).await.all().unwrap_err();
    assert_eq!(slip.kind(), ErrorKind::Usage);
    assert_eq!(only(admin.delete_records([(&partition, 2)]).await), 2);
    let earliest = [(&partition, OffsetSpec::Earliest)];
    let earliest = only(admin.list_offsets(earliest, IsolationLevel::default()).await);
    assert_eq!(earliest.unwrap().offset(), 2);

    let topic = partition.topic();
    let bad = admin.delete_records([((topic, 2), 0), ((topic, 0), 4), ((topic, 1), 0)]).await;
    let expected =
        [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, ErrorCode::OFFSET_OUT_OF_RANGE, ErrorCode::NONE];
    assert_eq!(codes(&bad), expected);
    assert_eq!(only(admin.delete_records([(&partition, DeleteBefore::End)]).await), 3);
}
