package differential.scenarios;

import static differential.Session.bytes;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Session;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.common.protocol.ApiKeys;

/**
 * Requests of every API, about what {@link Estate} has set up. Where they can, they also name
 * things that nobody may use and things that do not exist. They are served in this order.
 */
final class Probes {
  private static final String[] TOPICS = {"secret-$t", "$t", "secret-$absent", "$absent"};
  private static final String[] GROUPS = {"secret-$g", "$g", "secret-$absent", "$absent"};
  private static final String IN_TRANSACTION = "transactional_id:write ";

  private final Session s;
  private final Estate estate;
  private final List<Probe> all = new ArrayList<>();

  private Probes(Session s, Estate estate) {
    this.s = s;
    this.estate = estate;
  }

  static List<Probe> of(Session s, Estate estate) {
    Probes probes = new Probes(s, estate);
    probes.metadata();
    probes.records();
    probes.groups();
    probes.offsets();
    probes.transactions();
    probes.configs();
    probes.cluster();
    probes.topics();
    return probes.all;
  }

  /** An array with {@code item} for each name. */
  static String each(String item, String... names) {
    return Arrays.stream(names).map(name -> item.replace("@", name)).toList().toString();
  }

  private Probe add(String name, ApiKeys api, String needs, String json, Object... args) {
    all.add(new Probe(name, api, needs.trim(), json.formatted(args)));
    return all.get(all.size() - 1);
  }

  private void metadata() {
    String operations =
        "includeClusterAuthorizedOperations: true, includeTopicAuthorizedOperations: true";
    int version = s.version(METADATA);
    add("versions", API_VERSIONS, "", "{clientSoftwareName: 'a', clientSoftwareVersion: '1'}")
        .ignoring("apiKeys", "supportedFeatures", "finalizedFeatures");
    add("the cluster", DESCRIBE_CLUSTER, "", "{includeClusterAuthorizedOperations: true}");
    add("all topics", METADATA, "topic:describe", "{topics: %s, %s}",
        version == 0 ? "[]" : "null", operations).listing("topics");
    if (version >= 4) {
      add("some topics", METADATA, "topic:describe",
          "{topics: %s, allowAutoTopicCreation: false, %s}", each("{name: '@'}", TOPICS),
              operations);
    }
    if (version >= 12) {
      String[] ids = Arrays.stream(TOPICS).map(t -> s.topicId(t).toString()).toArray(String[]::new);
      add("topics by id", METADATA, "topic:describe", "{topics: %s, %s}",
          each("{name: null, topicId: '@'}", ids), operations);
    }
    add("some partitions", DESCRIBE_TOPIC_PARTITIONS, "topic:describe", "{topics: %s}",
        each("{name: '@'}", TOPICS)).unordered("topics");
    // The next page would start at a secret topic.
    add("a page of partitions", DESCRIBE_TOPIC_PARTITIONS, "topic:describe",
        "{topics: %s, responsePartitionLimit: 2}", each("{name: '@'}", "$t", "secret-$t"))
        .unordered("topics");
    add("all partitions", DESCRIBE_TOPIC_PARTITIONS, "topic:describe", "{topics: []}")
        .listing("topics");
  }

  private void records() {
    String read = each("{topic: '@', partitions: [{partitionMaxBytes: 9000}]}", TOPICS);
    String first = "{name: '@', partitionData: [{records: '%s'}]}".formatted(Batch.of("b"));
    add("produce", PRODUCE, "topic:write", "{acks: -1, timeoutMs: 30000, topicData: %s}",
        each(first, TOPICS));
    add("produce unanswered", PRODUCE, "", "{acks: 0, topicData: %s}", each(first, "secret-$t"));
    add("fetch", FETCH, "topic:read", "{topics: %s}", read).unordered("responses");
    add("fetch as a follower", FETCH, "cluster:cluster_action",
        "{replicaId: 7, replicaState: {replicaId: 7}, topics: %s}", read);
    add("list offsets", LIST_OFFSETS, "topic:describe", "{replicaId: -1, topics: %s}",
        each("{name: '@', partitions: [{timestamp: -1}]}", TOPICS));
    String epochs = each("{topic: '@', partitions: [{leaderEpoch: 0}]}", TOPICS);
    add("end of epoch", OFFSET_FOR_LEADER_EPOCH, "topic:describe", "{topics: %s}", epochs)
        .or("cluster:cluster_action");
    add("end of epoch for a broker", OFFSET_FOR_LEADER_EPOCH, "cluster:cluster_action",
        "{topics: %s}", epochs).or("topic:describe");
    add("producers", DESCRIBE_PRODUCERS, "topic:read", "{topics: %s}",
        each("{name: '@', partitionIndexes: [0]}", TOPICS));
    add("delete records", DELETE_RECORDS, "topic:delete", "{timeoutMs: 30000, topics: %s}",
        each("{name: '@', partitions: [{offset: 1}]}", TOPICS));
  }

  private void groups() {
    String member = estate.member.identity() + ", generationId: " + estate.member.generation;
    add("find groups", FIND_COORDINATOR, "group:describe", "{key: '$g', coordinatorKeys: %s}",
        each("'@'", GROUPS));
    add("all groups", LIST_GROUPS, "group:describe", "{}").or("cluster:describe").listing("groups");
    add("all groups for an operator", LIST_GROUPS, "cluster:describe", "{}")
        .or("group:describe").listing("groups");
    add("some groups", DESCRIBE_GROUPS, "group:describe",
        "{groups: %s, includeAuthorizedOperations: true}", each("'@'", GROUPS));
    add("consumer groups", CONSUMER_GROUP_DESCRIBE, "group:describe topic:describe",
        "{groupIds: %s, includeAuthorizedOperations: true}",
        each("'@'", "secret-$g", "$modern", "$spies", "$absent"))
        .ignoring("members", "groupEpoch", "assignmentEpoch", "groupState").unordered("groups");
    add("join", JOIN_GROUP, "group:read", """
        {groupId: '$joined', sessionTimeoutMs: 900000, rebalanceTimeoutMs: 900000,
         protocolType: 'test', protocols: [{name: 'range'}]}""");
    add("sync", SYNC_GROUP, "group:read", "{%s, protocolType: 'test', protocolName: 'range'}",
        member);
    add("heartbeat", HEARTBEAT, "group:read", "{%s}", member);
    add("leave", LEAVE_GROUP, "group:read",
        "{groupId: '$live', memberId: '%s', members: [{memberId: '%1$s'}]}",
        estate.member.id);
    add("subscribe in secret", CONSUMER_GROUP_HEARTBEAT, "group:read",
        Estate.subscription("$unborn", "subscribedTopicNames: ['$t', 'secret-$absent']"))
        .given("topic:describe");
    add("subscribe", CONSUMER_GROUP_HEARTBEAT, "group:read topic:describe",
        Estate.subscription("$born", "subscribedTopicNames: ['$t']"))
        .ignoring("assignment", "memberEpoch");
  }

  private void offsets() {
    String named = each("{name: '@', partitionIndexes: [0]}", TOPICS);
    for (String topics : s.version(OFFSET_FETCH) < 2 ? List.of(named) : List.of(named, "null")) {
      add(topics.equals(named) ? "some commits" : "all commits", OFFSET_FETCH,
          "group:describe topic:describe", "{groupId: '$g', topics: %s, groups: %s}",
          topics, each("{groupId: '@', topics: %s}".formatted(topics), GROUPS));
    }
    add("commit", OFFSET_COMMIT, "group:read topic:read", "{groupId: '$g', topics: %s}",
        each("{name: '@', partitions: [{committedOffset: 7}]}", TOPICS));
    add("delete commits", OFFSET_DELETE, "group:delete topic:read", "{groupId: '$g', topics: %s}",
        each("{name: '@', partitions: [{partitionIndex: 0}]}", TOPICS));
    add("delete groups", DELETE_GROUPS, "group:delete", "{groupsNames: %s}", each("'@'", GROUPS));
  }

  private void transactions() {
    String producer = "transactionalId: '$x', producerId: " + estate.producerId;
    String[] ids = {"secret-$x", "$x", "secret-$absent", "$absent"};
    if (s.version(FIND_COORDINATOR) > 0) {
      add("find transactions", FIND_COORDINATOR, "transactional_id:describe",
          "{keyType: 1, key: '$x', coordinatorKeys: %s}", each("'@'", ids));
    }
    add("all transactions", LIST_TRANSACTIONS, "transactional_id:describe", "{}")
        .listing("transactionStates");
    add("some transactions", DESCRIBE_TRANSACTIONS, "transactional_id:describe topic:describe",
        "{transactionalIds: %s}", each("'@'", ids)).ignoring("transactionStartTimeMs");
    add("an idempotent producer", INIT_PRODUCER_ID, "topic:write", "{transactionalId: null}")
        .or("cluster:idempotent_write");
    add("an idempotent producer of old", INIT_PRODUCER_ID, "cluster:idempotent_write",
        "{transactionalId: null}").or("topic:write");
    add("a transactional producer", INIT_PRODUCER_ID, IN_TRANSACTION,
        "{transactionalId: '$y', transactionTimeoutMs: 900000}");
    boolean isOfClients = s.version(ADD_PARTITIONS_TO_TXN) < 4;
    if (isOfClients) {
      add("add secret partitions", ADD_PARTITIONS_TO_TXN, IN_TRANSACTION + "topic:write",
          estate.addPartitions(0, TOPICS));
    }
    add("add partitions", ADD_PARTITIONS_TO_TXN,
        isOfClients ? IN_TRANSACTION + "topic:write" : "cluster:cluster_action",
        estate.addPartitions(0, "$doomed"));
    Batch batch = Batch.of("c").from(estate.producerId, 0, 0).attributes(0x10);
    add("produce in a transaction", PRODUCE, IN_TRANSACTION + "topic:write",
        "{transactionalId: '$x', acks: -1, timeoutMs: 30000, topicData: %s}",
        each("{name: '@', partitionData: [{index: 1, records: '" + batch + "'}]}", TOPICS));
    add("add offsets", ADD_OFFSETS_TO_TXN, IN_TRANSACTION + "group:read",
        "{%s, groupId: '$copier'}", producer);
    add("commit in a transaction", TXN_OFFSET_COMMIT, IN_TRANSACTION + "group:read topic:read",
        "{%s, groupId: '$copier', topics: %s}",
        producer, each("{name: '@', partitions: [{committedOffset: 9}]}", TOPICS));
    add("end a transaction", END_TXN, IN_TRANSACTION, "{%s, committed: true}", producer);
    String marker =
        "{markers: [{producerId: 999999, topics: [{name: '$marked', partitionIndexes: [0]}]}]}";
    add("mark", WRITE_TXN_MARKERS, "cluster:cluster_action", marker).or("cluster:alter");
    add("abort as an operator", WRITE_TXN_MARKERS, "cluster:alter", marker)
        .or("cluster:cluster_action");
  }

  private void configs() {
    String key = "{resourceType: %d, resourceName: '@', configurationKeys: ['%s']}";
    String describe = "{resources: %s}";
    add("topics' settings", DESCRIBE_CONFIGS, "topic:describe_configs", describe,
        each(key.formatted(2, "retention.bytes"), TOPICS));
    add("groups' settings", DESCRIBE_CONFIGS, "group:describe_configs", describe,
        each(key.formatted(32, "consumer.session.timeout.ms"), GROUPS));
    add("a broker's settings", DESCRIBE_CONFIGS, "cluster:describe_configs", describe,
        each(key.formatted(4, "num.partitions"), "1")).ignoring("readOnly");
    add("what has settings", LIST_CONFIG_RESOURCES, "cluster:describe_configs", "{}")
        .listing("configResources");
    String set = "{resourceType: %d, resourceName: '@', configs: [{name: '%s', value: '50000'}]}";
    for (ApiKeys api : List.of(ALTER_CONFIGS, INCREMENTAL_ALTER_CONFIGS)) {
      add("change topics", api, "topic:alter_configs", "{resources: %s}",
          each(set.formatted(2, "retention.bytes"), TOPICS));
      add("change brokers", api, "cluster:alter_configs", "{resources: %s, validateOnly: true}",
          each(set.formatted(4, "log.retention.bytes"), "1"));
    }
    add("change groups", INCREMENTAL_ALTER_CONFIGS, "group:alter_configs", "{resources: %s}",
        each(set.formatted(32, "consumer.session.timeout.ms"), "secret-$g", "$g"));
    add("quotas", DESCRIBE_CLIENT_QUOTAS, "cluster:describe_configs", Estate.QUOTA);
    add("change quotas", ALTER_CLIENT_QUOTAS, "cluster:alter_configs", """
        {entries: [{entity: [{entityType: 'client-id', entityName: '$c'}],
                    ops: [{key: 'producer_byte_rate', value: 1000}]}]}""");
  }

  private void cluster() {
    String partition = "{topics: [{%s: '$t', %s: [%s]}]}";
    String voter =
        "clusterId: 'BBBBBBBBBBBBBBBBBBBBBA', voterId: 77,"
            + " voterDirectoryId: 'CCCCCCCCCCCCCCCCCCCCCA'";
    add("log directories", DESCRIBE_LOG_DIRS, "cluster:describe", partition, "topic", "partitions",
        0)
        .ignoring("topics");
    add("the quorum", DESCRIBE_QUORUM, "cluster:describe",
        "{topics: [{topicName: '__cluster_metadata', partitions: [{partitionIndex: 0}]}]}")
        .ignoring("topics", "nodes");
    add("reassignments", LIST_PARTITION_REASSIGNMENTS, "cluster:describe", partition,
        "name", "partitionIndexes", 0);
    add("reassign", ALTER_PARTITION_REASSIGNMENTS, "cluster:alter", partition,
        "name", "partitions", "{replicas: [1]}");
    add("elect", ELECT_LEADERS, "cluster:alter",
        "{topicPartitions: [{topic: '$t', partitions: [0]}]}");
    add("unregister", UNREGISTER_BROKER, "cluster:alter", "{brokerId: 77}");
    add("add a voter", ADD_RAFT_VOTER, "cluster:alter",
        "{%s, listeners: [{name: 'CONTROLLER', host: '127.0.0.1', port: 1}]}", voter);
    add("remove a voter", REMOVE_RAFT_VOTER, "cluster:alter", "{%s}", voter);
    add("users", DESCRIBE_USER_SCRAM_CREDENTIALS, "cluster:describe", Estate.USER);
    add("add a user", ALTER_USER_SCRAM_CREDENTIALS, "cluster:alter",
        "{upsertions: [{name: '$user', mechanism: 1, iterations: 4096, salt: '%s',"
            + " saltedPassword: '%s'}]}",
        bytes("salt"), bytes("x".repeat(32)));
    add("ACLs", DESCRIBE_ACLS, "cluster:describe", Acls.filter("$acl", Acls.ANY));
    add("delete ACLs", DELETE_ACLS, "cluster:alter", "{filters: [%s]}", Acls.filter("$acl",
        Acls.ANY));
    add("create ACLs", CREATE_ACLS, "cluster:alter", "{creations: [%s]}",
        Callers.acl("topic:write", "$acl", Acls.LITERAL, "other", "*"));
  }

  private void topics() {
    String create = "{name: '@', numPartitions: 1, replicationFactor: 1}";
    add("create topics", CREATE_TOPICS, "topic:create", "{topics: %s}",
        each(create, "$new", "secret-$new", "secret-$t", "$t", "secret-$twice", "secret-$twice"))
        .or("cluster:create");
    add("create any topic", CREATE_TOPICS, "cluster:create", "{topics: %s}",
        each(create, "secret-$any")).or("topic:create");
    add("grow topics", CREATE_PARTITIONS, "topic:alter", "{timeoutMs: 30000, topics: %s}",
        each("{name: '@', count: 3, assignments: null}", TOPICS)).unordered("results");
    add("ask for a new topic", METADATA, "topic:describe topic:create", "{topics: %s}",
        each("{name: '@'}", "$auto", "secret-$auto")).or("cluster:create");
    String[] doomed = {"secret-$t", "$doomed", "secret-$absent", "$absent"};
    add("delete topics", DELETE_TOPICS, "topic:delete",
        "{timeoutMs: 30000, topicNames: %s, topics: %s}",
        each("'@'", doomed), each("{name: '@'}", doomed)).or("cluster:delete");
    if (s.version(DELETE_TOPICS) >= 6) {
      String[] ids = {"" + s.topicId("secret-$t"), "" + s.topicId("$marked"),
          "" + s.topicId("$absent")};
      add("delete topics by id", DELETE_TOPICS, "topic:delete", "{timeoutMs: 30000, topics: %s}",
          each("{name: null, topicId: '@'}", ids)).or("cluster:delete");
    }
  }
}
