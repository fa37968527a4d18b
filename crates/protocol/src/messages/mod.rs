// Written by `cargo xtask codegen`. Do not edit.

//! Kafka 4.4's messages, with one module for each API.

pub mod consumer_assignment;
pub mod consumer_group_records;
pub mod consumer_protocol;
pub mod group_records;
pub mod transaction_records;

crate::frame::apis! {
    Produce = 0, produce, ProduceRequest, ProduceResponse;
    Fetch = 1, fetch, FetchRequest, FetchResponse;
    ListOffsets = 2, list_offsets, ListOffsetsRequest, ListOffsetsResponse;
    Metadata = 3, metadata, MetadataRequest, MetadataResponse;
    OffsetCommit = 8, offset_commit, OffsetCommitRequest, OffsetCommitResponse;
    OffsetFetch = 9, offset_fetch, OffsetFetchRequest, OffsetFetchResponse;
    FindCoordinator = 10, find_coordinator, FindCoordinatorRequest, FindCoordinatorResponse;
    JoinGroup = 11, join_group, JoinGroupRequest, JoinGroupResponse;
    Heartbeat = 12, heartbeat, HeartbeatRequest, HeartbeatResponse;
    LeaveGroup = 13, leave_group, LeaveGroupRequest, LeaveGroupResponse;
    SyncGroup = 14, sync_group, SyncGroupRequest, SyncGroupResponse;
    DescribeGroups = 15, describe_groups, DescribeGroupsRequest, DescribeGroupsResponse;
    ListGroups = 16, list_groups, ListGroupsRequest, ListGroupsResponse;
    SaslHandshake = 17, sasl_handshake, SaslHandshakeRequest, SaslHandshakeResponse;
    ApiVersions = 18, api_versions, ApiVersionsRequest, ApiVersionsResponse;
    CreateTopics = 19, create_topics, CreateTopicsRequest, CreateTopicsResponse;
    DeleteTopics = 20, delete_topics, DeleteTopicsRequest, DeleteTopicsResponse;
    DeleteRecords = 21, delete_records, DeleteRecordsRequest, DeleteRecordsResponse;
    InitProducerId = 22, init_producer_id, InitProducerIdRequest, InitProducerIdResponse;
    OffsetForLeaderEpoch = 23, offset_for_leader_epoch, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse;
    AddPartitionsToTxn = 24, add_partitions_to_txn, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse;
    AddOffsetsToTxn = 25, add_offsets_to_txn, AddOffsetsToTxnRequest, AddOffsetsToTxnResponse;
    EndTxn = 26, end_txn, EndTxnRequest, EndTxnResponse;
    WriteTxnMarkers = 27, write_txn_markers, WriteTxnMarkersRequest, WriteTxnMarkersResponse;
    TxnOffsetCommit = 28, txn_offset_commit, TxnOffsetCommitRequest, TxnOffsetCommitResponse;
    DescribeAcls = 29, describe_acls, DescribeAclsRequest, DescribeAclsResponse;
    CreateAcls = 30, create_acls, CreateAclsRequest, CreateAclsResponse;
    DeleteAcls = 31, delete_acls, DeleteAclsRequest, DeleteAclsResponse;
    DescribeConfigs = 32, describe_configs, DescribeConfigsRequest, DescribeConfigsResponse;
    AlterConfigs = 33, alter_configs, AlterConfigsRequest, AlterConfigsResponse;
    DescribeLogDirs = 35, describe_log_dirs, DescribeLogDirsRequest, DescribeLogDirsResponse;
    SaslAuthenticate = 36, sasl_authenticate, SaslAuthenticateRequest, SaslAuthenticateResponse;
    CreatePartitions = 37, create_partitions, CreatePartitionsRequest, CreatePartitionsResponse;
    DeleteGroups = 42, delete_groups, DeleteGroupsRequest, DeleteGroupsResponse;
    ElectLeaders = 43, elect_leaders, ElectLeadersRequest, ElectLeadersResponse;
    IncrementalAlterConfigs = 44, incremental_alter_configs, IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse;
    AlterPartitionReassignments = 45, alter_partition_reassignments, AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse;
    ListPartitionReassignments = 46, list_partition_reassignments, ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse;
    OffsetDelete = 47, offset_delete, OffsetDeleteRequest, OffsetDeleteResponse;
    DescribeClientQuotas = 48, describe_client_quotas, DescribeClientQuotasRequest, DescribeClientQuotasResponse;
    AlterClientQuotas = 49, alter_client_quotas, AlterClientQuotasRequest, AlterClientQuotasResponse;
    DescribeUserScramCredentials = 50, describe_user_scram_credentials, DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse;
    AlterUserScramCredentials = 51, alter_user_scram_credentials, AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse;
    DescribeQuorum = 55, describe_quorum, DescribeQuorumRequest, DescribeQuorumResponse;
    DescribeCluster = 60, describe_cluster, DescribeClusterRequest, DescribeClusterResponse;
    DescribeProducers = 61, describe_producers, DescribeProducersRequest, DescribeProducersResponse;
    UnregisterBroker = 64, unregister_broker, UnregisterBrokerRequest, UnregisterBrokerResponse;
    DescribeTransactions = 65, describe_transactions, DescribeTransactionsRequest, DescribeTransactionsResponse;
    ListTransactions = 66, list_transactions, ListTransactionsRequest, ListTransactionsResponse;
    ConsumerGroupHeartbeat = 68, consumer_group_heartbeat, ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse;
    ConsumerGroupDescribe = 69, consumer_group_describe, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse;
    ListConfigResources = 74, list_config_resources, ListConfigResourcesRequest, ListConfigResourcesResponse;
    DescribeTopicPartitions = 75, describe_topic_partitions, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse;
    AddRaftVoter = 80, add_raft_voter, AddRaftVoterRequest, AddRaftVoterResponse;
    RemoveRaftVoter = 81, remove_raft_voter, RemoveRaftVoterRequest, RemoveRaftVoterResponse;
    Node = 20000, node, NodeRequest, NodeResponse;
}
