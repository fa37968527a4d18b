use klamm_protocol::ApiKey;

macro_rules! apis {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A kind of request, under its name in Kafka's protocol.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Api {
            $($(#[$doc])* $name,)*
        }

        impl Api {
            pub(crate) fn key(self) -> ApiKey {
                match self {
                    $(Api::$name => ApiKey::$name,)*
                }
            }
        }
    };
}

apis! {
    /// Writes records.
    Produce,
    /// Reads records.
    Fetch,
    /// Looks up offsets by time, or a partition's first or last.
    ListOffsets,
    /// Asks for brokers, topics and leaders.
    Metadata,
    /// Commits a group's offsets.
    OffsetCommit,
    /// Reads a group's offsets.
    OffsetFetch,
    /// Asks which broker coordinates a group.
    FindCoordinator,
    /// Joins a group.
    JoinGroup,
    /// Keeps a member in its group.
    Heartbeat,
    /// Leaves a group.
    LeaveGroup,
    /// Gives and gets a group's assignment.
    SyncGroup,
    /// Describes groups.
    DescribeGroups,
    /// Lists groups.
    ListGroups,
    /// Asks which versions a broker speaks; the first request on a connection.
    ApiVersions,
    /// Creates topics.
    CreateTopics,
    /// Deletes topics.
    DeleteTopics,
    /// Deletes a partition's oldest records.
    DeleteRecords,
    /// Gets an id for an idempotent or transactional producer.
    InitProducerId,
    /// Asks where a leader epoch ends, to detect truncation.
    OffsetForLeaderEpoch,
    /// Lists ACLs.
    DescribeAcls,
    /// Creates ACLs.
    CreateAcls,
    /// Deletes ACLs.
    DeleteAcls,
    /// Tells the coordinator of a transaction's partitions, before transaction version 2.
    AddPartitionsToTxn,
    /// Tells it of a group whose offsets the transaction commits, before transaction version 2.
    AddOffsetsToTxn,
    /// Commits or aborts a transaction.
    EndTxn,
    /// Ends a transaction in one partition, as an operator does to one that hangs.
    WriteTxnMarkers,
    /// Adds a group's offsets to a transaction.
    TxnOffsetCommit,
    /// Describes the producers that a partition remembers.
    DescribeProducers,
    /// Describes transactional ids.
    DescribeTransactions,
    /// Lists transactional ids.
    ListTransactions,
    /// Reads settings.
    DescribeConfigs,
    /// Replaces settings.
    AlterConfigs,
    /// Describes data directories.
    DescribeLogDirs,
    /// Adds partitions to topics.
    CreatePartitions,
    /// Deletes groups.
    DeleteGroups,
    /// Changes single settings.
    IncrementalAlterConfigs,
    /// Lists the partitions that are being moved.
    ListPartitionReassignments,
    /// Deletes a group's offsets.
    OffsetDelete,
    /// Reads quotas.
    DescribeClientQuotas,
    /// Changes quotas.
    AlterClientQuotas,
    /// Describes SCRAM users.
    DescribeUserScramCredentials,
    /// Changes SCRAM users' passwords.
    AlterUserScramCredentials,
    /// Begins a login, by naming its mechanism.
    SaslHandshake,
    /// Carries a step of a login.
    SaslAuthenticate,
    /// Describes the cluster.
    DescribeCluster,
    /// Joins, stays in or leaves a group under `group.protocol=consumer`.
    ConsumerGroupHeartbeat,
    /// Lists what has settings.
    ListConfigResources,
    /// Describes topics, a page at a time.
    DescribeTopicPartitions,
}
