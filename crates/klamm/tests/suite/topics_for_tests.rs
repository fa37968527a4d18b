//! The harness keeps its word, on whichever broker the suite runs.

use crate::harness::Kafka;
use crate::raw::latest_offset;

#[tokio::test]
async fn a_new_topic_is_served_at_once_under_a_name_of_its_own() {
    let kafka = Kafka::start().await;
    let (first, second) = (kafka.topic(3).await, kafka.topic(1).await);
    assert_ne!(first, second);
    let latest = kafka.raw().call(4, &latest_offset(&first, 2));
    assert_eq!(latest.topics[0].partitions[0].offset, 0);
    kafka.client().await;
}

#[test]
#[should_panic(expected = "must move under faults/")]
fn a_test_outside_faults_cannot_ask_for_a_local_cluster() {
    drop(Kafka::local());
}
