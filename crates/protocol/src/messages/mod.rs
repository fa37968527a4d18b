// Written by `cargo xtask codegen`. Do not edit.

//! Kafka 4.4's messages, with one module for each API.

pub mod consumer_assignment;
pub mod consumer_protocol;
pub mod group_records;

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
    ApiVersions = 18, api_versions, ApiVersionsRequest, ApiVersionsResponse;
    CreateTopics = 19, create_topics, CreateTopicsRequest, CreateTopicsResponse;
    DeleteTopics = 20, delete_topics, DeleteTopicsRequest, DeleteTopicsResponse;
    DeleteRecords = 21, delete_records, DeleteRecordsRequest, DeleteRecordsResponse;
    InitProducerId = 22, init_producer_id, InitProducerIdRequest, InitProducerIdResponse;
    OffsetForLeaderEpoch = 23, offset_for_leader_epoch, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse;
    DescribeConfigs = 32, describe_configs, DescribeConfigsRequest, DescribeConfigsResponse;
    AlterConfigs = 33, alter_configs, AlterConfigsRequest, AlterConfigsResponse;
    DescribeLogDirs = 35, describe_log_dirs, DescribeLogDirsRequest, DescribeLogDirsResponse;
    CreatePartitions = 37, create_partitions, CreatePartitionsRequest, CreatePartitionsResponse;
    DeleteGroups = 42, delete_groups, DeleteGroupsRequest, DeleteGroupsResponse;
    ElectLeaders = 43, elect_leaders, ElectLeadersRequest, ElectLeadersResponse;
    IncrementalAlterConfigs = 44, incremental_alter_configs, IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse;
    AlterPartitionReassignments = 45, alter_partition_reassignments, AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse;
    ListPartitionReassignments = 46, list_partition_reassignments, ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse;
    OffsetDelete = 47, offset_delete, OffsetDeleteRequest, OffsetDeleteResponse;
    DescribeQuorum = 55, describe_quorum, DescribeQuorumRequest, DescribeQuorumResponse;
    DescribeCluster = 60, describe_cluster, DescribeClusterRequest, DescribeClusterResponse;
    UnregisterBroker = 64, unregister_broker, UnregisterBrokerRequest, UnregisterBrokerResponse;
    ConsumerGroupDescribe = 69, consumer_group_describe, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse;
    ListConfigResources = 74, list_config_resources, ListConfigResourcesRequest, ListConfigResourcesResponse;
    DescribeTopicPartitions = 75, describe_topic_partitions, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse;
    AddRaftVoter = 80, add_raft_voter, AddRaftVoterRequest, AddRaftVoterResponse;
    RemoveRaftVoter = 81, remove_raft_voter, RemoveRaftVoterRequest, RemoveRaftVoterResponse;
    Node = 20000, node, NodeRequest, NodeResponse;
}
