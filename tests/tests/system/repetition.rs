//! Requests that say the same thing many times.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::ListOffsetsRequest;
use klamm_protocol::messages::list_offsets::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_tests::{records, requests};

use crate::rig::Rig;

#[tokio::test(start_paused = true)]
async fn a_produce_reply_names_only_so_many_faulty_records() {
    let (_rig, mut client) = Rig::new(&[], &[("cleanup.policy", "compact")]).await;
    let keyless = records::batch(&[""; 1000]);
    let reply = client.call(&requests::produce("t", vec![(0, keyless); 12])).await.unwrap();
    let answers = &reply.responses[0].partition_responses;
    assert!(answers.iter().all(|answer| answer.error_code == ErrorCode::INVALID_RECORD));
    let named: Vec<_> = answers.iter().map(|answer| answer.record_errors.len()).collect();
    assert_eq!(named, [&[1000; 10][..], &[0; 2]].concat());
}

#[tokio::test(start_paused = true)]
async fn a_partition_listed_under_two_mentions_of_its_topic_is_refused_once() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    let partitions = vec![ListOffsetsPartition::default()];
    let topics = vec![ListOffsetsTopic { name: "t".into(), partitions }; 2];
    let reply = client.call(&ListOffsetsRequest { topics, ..Default::default() }).await.unwrap();
    let answers = reply.topics.iter().flat_map(|topic| &topic.partitions);
    let codes: Vec<_> = answers.map(|answer| answer.error_code).collect();
    assert_eq!(codes, [ErrorCode::INVALID_REQUEST]);
}
