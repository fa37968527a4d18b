//! The replies that a `TestCluster` makes up for failed requests.

use std::fmt::Debug;

use klamm::ErrorCode;
use klamm::testing::Api;
use klamm_protocol::Request;
use klamm_protocol::messages::{self as m, ApiVersionsRequest, MetadataRequest};

use crate::harness::Kafka;
use crate::raw::metadata_of;

const REFUSAL: ErrorCode = ErrorCode::POLICY_VIOLATION;

fn check<R: Request<Response: Debug>>(kafka: &Kafka, api: Api, request: &R) {
    let (rule, mut raw) = (kafka.cluster().on(api).fail(REFUSAL), kafka.raw());
    for version in R::VERSIONS {
        let reply = format!("{:?}", raw.call(version, request));
        assert!(reply.contains("POLICY_VIOLATION"), "version {version}: {reply}");
    }
    rule.remove();
}

#[tokio::test]
async fn every_version_of_every_api_can_be_failed() {
    let kafka = Kafka::local().await;
    macro_rules! check {
        ($($api:ident $request:ident $(|$r:ident| $fill:expr)?;)*) => {$({
            let request = m::$request::default();
            $(let mut $r = request; $fill; let request = $r;)?
            check(&kafka, Api::$api, &request);
        })*};
    }
    fn add<T: Default>(items: &mut Vec<T>) -> &mut T {
        items.push_mut(T::default())
    }
    check! {
        Produce ProduceRequest |r| (r.acks = 1, add(&mut add(&mut r.topic_data).partition_data));
        Fetch FetchRequest |r| add(&mut add(&mut r.topics).partitions);
        ListOffsets ListOffsetsRequest |r| add(&mut add(&mut r.topics).partitions);
        Metadata MetadataRequest |r| add(r.topics.insert(Vec::new()));
        OffsetCommit OffsetCommitRequest |r| add(&mut add(&mut r.topics).partitions);
        OffsetFetch OffsetFetchRequest |r|
            (add(&mut r.groups), add(&mut add(r.topics.insert(Vec::new())).partition_indexes));
        FindCoordinator FindCoordinatorRequest |r| add(&mut r.coordinator_keys);
        JoinGroup JoinGroupRequest;
        Heartbeat HeartbeatRequest;
        LeaveGroup LeaveGroupRequest;
        SyncGroup SyncGroupRequest;
        DescribeGroups DescribeGroupsRequest |r| add(&mut r.groups);
        ListGroups ListGroupsRequest;
        ApiVersions ApiVersionsRequest;
        CreateTopics CreateTopicsRequest |r| add(&mut r.topics);
        DeleteTopics DeleteTopicsRequest |r| (add(&mut r.topics), add(&mut r.topic_names));
        DeleteRecords DeleteRecordsRequest |r| add(&mut add(&mut r.topics).partitions);
        InitProducerId InitProducerIdRequest;
        AddPartitionsToTxn AddPartitionsToTxnRequest |r|
            add(&mut add(&mut r.v3_and_below_topics).partitions);
        AddOffsetsToTxn AddOffsetsToTxnRequest;
        EndTxn EndTxnRequest;
        WriteTxnMarkers WriteTxnMarkersRequest |r|
            add(&mut add(&mut add(&mut r.markers).topics).partition_indexes);
        TxnOffsetCommit TxnOffsetCommitRequest |r| add(&mut add(&mut r.topics).partitions);
        DescribeProducers DescribeProducersRequest |r|
            add(&mut add(&mut r.topics).partition_indexes);
        DescribeTransactions DescribeTransactionsRequest |r| add(&mut r.transactional_ids);
        ListTransactions ListTransactionsRequest;
        OffsetForLeaderEpoch OffsetForLeaderEpochRequest |r|
            add(&mut add(&mut r.topics).partitions);
        DescribeAcls DescribeAclsRequest;
        CreateAcls CreateAclsRequest |r| add(&mut r.creations);
        DeleteAcls DeleteAclsRequest |r| add(&mut r.filters);
        DescribeConfigs DescribeConfigsRequest |r| add(&mut r.resources);
        AlterConfigs AlterConfigsRequest |r| add(&mut r.resources);
        DescribeLogDirs DescribeLogDirsRequest;
        CreatePartitions CreatePartitionsRequest |r| add(&mut r.topics);
        DeleteGroups DeleteGroupsRequest |r| add(&mut r.groups_names);
        IncrementalAlterConfigs IncrementalAlterConfigsRequest |r| add(&mut r.resources);
        ListPartitionReassignments ListPartitionReassignmentsRequest;
        OffsetDelete OffsetDeleteRequest;
        DescribeClientQuotas DescribeClientQuotasRequest;
        AlterClientQuotas AlterClientQuotasRequest |r| add(&mut r.entries);
        DescribeCluster DescribeClusterRequest;
        SaslHandshake SaslHandshakeRequest;
        SaslAuthenticate SaslAuthenticateRequest;
        DescribeUserScramCredentials DescribeUserScramCredentialsRequest;
        AlterUserScramCredentials AlterUserScramCredentialsRequest |r| add(&mut r.deletions);
        ListConfigResources ListConfigResourcesRequest;
        DescribeTopicPartitions DescribeTopicPartitionsRequest |r| add(&mut r.topics);
    }
}

#[tokio::test]
async fn failed_metadata_still_lists_the_brokers_and_creates_no_topic() {
    let kafka = Kafka::local().await;
    kafka.cluster().on(Api::Metadata).topic("new").times(1).fail(REFUSAL);
    let creating = MetadataRequest { allow_auto_topic_creation: true, ..metadata_of("new") };
    let failed = kafka.raw().call(11, &creating);
    assert_eq!(
        (failed.topics[0].name.as_deref(), failed.topics[0].error_code),
        (Some("new"), REFUSAL)
    );
    let real = kafka.raw().metadata("new");
    assert_eq!((failed.brokers, failed.cluster_id), (real.brokers, real.cluster_id));
    assert_eq!(real.topics[0].error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[tokio::test]
async fn a_version_of_api_versions_is_refused_in_version_0_with_an_older_one() {
    let kafka = Kafka::local().await;
    kafka.cluster().on(Api::ApiVersions).fail(ErrorCode::UNSUPPORTED_VERSION);
    let mut raw = kafka.raw();
    raw.send(3, &ApiVersionsRequest::default());
    let refusal = raw.receive_in::<ApiVersionsRequest>(0).unwrap();
    assert_eq!(refusal.error_code, ErrorCode::UNSUPPORTED_VERSION);
    assert_eq!((refusal.api_keys[0].api_key, refusal.api_keys[0].max_version), (18, 2));
}
