package differential.scenarios;

import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Scenario;
import differential.Session;
import java.util.List;
import java.util.function.Consumer;

/** Every scenario, with the APIs that it speaks at every version. */
public final class Scenarios {
  private Scenarios() {}

  public static final List<Scenario> ALL =
      List.of(
          Scenario.of("api-versions", Handshake::apiVersions, API_VERSIONS),
          Scenario.of("bad-frames", Handshake::badFrames),
          Scenario.of("without-sasl", Users::withoutSasl, SASL_HANDSHAKE, SASL_AUTHENTICATE),
          Scenario.of(
              "scram-users",
              Users::scram,
              DESCRIBE_USER_SCRAM_CREDENTIALS,
              ALTER_USER_SCRAM_CREDENTIALS),
          Scenario.of("metadata", Cluster::metadata, METADATA),
          Scenario.of("describe-cluster", Cluster::describeCluster, DESCRIBE_CLUSTER),
          Scenario.of("describe-partitions", Cluster::partitions, DESCRIBE_TOPIC_PARTITIONS),
          Scenario.of("log-dirs", Cluster::logDirs, DESCRIBE_LOG_DIRS),
          Scenario.of("reassignments", Operations::reassignments, ALTER_PARTITION_REASSIGNMENTS),
          Scenario.of("elections", Operations::elections, ELECT_LEADERS),
          Scenario.of("unregister-broker", Operations::unregister, UNREGISTER_BROKER),
          Scenario.of("describe-quorum", Operations::quorum, DESCRIBE_QUORUM),
          Scenario.of("voters", Operations::voters, ADD_RAFT_VOTER, REMOVE_RAFT_VOTER),
          Scenario.of("no-authorizer", Acls::disabled, CREATE_ACLS, DESCRIBE_ACLS, DELETE_ACLS),
          Scenario.of("create-topics", Topics::create, CREATE_TOPICS),
          Scenario.of("create-partitions", Topics::grow, CREATE_PARTITIONS),
          Scenario.of("delete-topics", Topics::delete, DELETE_TOPICS),
          Scenario.of("describe-configs", Configs::describe, DESCRIBE_CONFIGS),
          Scenario.of("alter-configs", Configs::replace, ALTER_CONFIGS),
          Scenario.of("incremental-configs", Configs::increment, INCREMENTAL_ALTER_CONFIGS),
          Scenario.of("config-values", Configs::values),
          Scenario.of("config-resources", Configs::list, LIST_CONFIG_RESOURCES),
          Scenario.of("broker-configs", BrokerConfigs::run, DESCRIBE_CONFIGS).oneRunAtATime(),
          Scenario.of("quotas", Quotas::alter, ALTER_CLIENT_QUOTAS, DESCRIBE_CLIENT_QUOTAS),
          Scenario.of("quota-throttling", Quotas::throttle, PRODUCE, FETCH),
          Scenario.of("produce-accepted", Produce::accepted, PRODUCE),
          Scenario.of("produce-requests", Produce::requests, PRODUCE),
          Scenario.of("produce-settings", Produce::topicSettings, PRODUCE),
          Scenario.of("produce-bad-batches", BadBatches::run, PRODUCE),
          Scenario.of("producer-ids", Idempotence::producerIds, INIT_PRODUCER_ID),
          Scenario.of("describe-producers", Idempotence::describe, DESCRIBE_PRODUCERS),
          Scenario.of("idempotence", Idempotence::sequences, PRODUCE),
          Scenario.of("transaction-find", Transactions::find),
          Scenario.of("transaction-init", Transactions::init, INIT_PRODUCER_ID),
          Scenario.of("transaction-add", Transactions::addPartitions, ADD_PARTITIONS_TO_TXN),
          Scenario.of("transaction-end", Transactions::end, END_TXN),
          Scenario.of("transaction-timeout", Transactions::timeout, END_TXN),
          Scenario.of("transaction-list", Transactions::list, LIST_TRANSACTIONS),
          Scenario.of("transaction-no-id", Transactions::withoutAnId),
          // Kafka verifies several producers' writes together, and answers all in the first's version.
          Scenario.of("transaction-records", TransactionWrites::records, PRODUCE).oneRunAtATime(),
          Scenario.of("transaction-isolation", TransactionWrites::isolation, FETCH, LIST_OFFSETS),
          Scenario.of(
              "transaction-offsets", TransactionWrites::offsets,
              ADD_OFFSETS_TO_TXN, TXN_OFFSET_COMMIT).oneRunAtATime(),
          Scenario.of("transaction-markers", TransactionWrites::markers, WRITE_TXN_MARKERS),
          Scenario.of("fetch-ranges", Fetch::ranges, FETCH),
          Scenario.of("fetch-limits", Fetch::limits, FETCH),
          Scenario.of("fetch-waits", Fetch::waits, FETCH),
          Scenario.of("fetch-sessions", FetchSessions::run, FETCH),
          Scenario.of("list-offsets", Positions::lookUp, LIST_OFFSETS),
          Scenario.of("leader-epochs", Positions::epochs, OFFSET_FOR_LEADER_EPOCH),
          Scenario.of("delete-records", Positions::delete, DELETE_RECORDS),
          Scenario.of("find-coordinator", GroupAdmin::find, FIND_COORDINATOR),
          ofMembers("group-lifecycle", Groups::lifecycle),
          ofMembers("group-mistakes", Groups::mistakes),
          ofMembers("group-protocols", Groups::protocols),
          ofMembers("group-timeouts", Groups::timeouts),
          ofMembers("group-static", StaticMembers::run),
          Scenario.of("group-admin", GroupAdmin::run, LIST_GROUPS, DESCRIBE_GROUPS, DELETE_GROUPS),
          Scenario.of("group-nameless", GroupAdmin::nameless),
          ofConsumers("consumer-lifecycle", ConsumerGroups::lifecycle),
          ofConsumers("consumer-epochs", ConsumerGroups::epochs),
          ofConsumers("consumer-mistakes", ConsumerGroups::mistakes),
          ofConsumers("consumer-static", ConsumerGroups::staticMembers),
          ofConsumers("consumer-admin", ConsumerGroups::admin),
          Scenario.of("consumer-patterns", ConsumerGroups::patterns),
          Scenario.of("consumer-offsets", ConsumerGroups::offsets, OFFSET_COMMIT, OFFSET_FETCH),
          Scenario.of("consumer-settings", ConsumerGroups::settings),
          ofMembers("consumer-migration", Migration::live),
          Scenario.of("consumer-no-migration", Migration::refused),
          Scenario.of("consumer-empty-groups", Migration::empty),
          Scenario.of("offsets-stored", Offsets::stored, OFFSET_COMMIT, OFFSET_FETCH),
          Scenario.of("offsets-of-members", Offsets::ofMembers, OFFSET_COMMIT, OFFSET_FETCH),
          Scenario.of("offsets-deleted", Offsets::deleted, OFFSET_DELETE));

  private static Scenario ofConsumers(String name, Consumer<Session> script) {
    return Scenario.of(name, script, CONSUMER_GROUP_HEARTBEAT, CONSUMER_GROUP_DESCRIBE);
  }

  private static Scenario ofMembers(String name, Consumer<Session> script) {
    return Scenario.of(name, script, JOIN_GROUP, SYNC_GROUP, HEARTBEAT, LEAVE_GROUP);
  }
}
