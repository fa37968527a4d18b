package differential.scenarios;

import static differential.scenarios.Probes.each;
import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import com.fasterxml.jackson.databind.JsonNode;
import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.List;

/** Topics, groups, transactions and an ACL, which a super user sets up and looks over. */
final class Estate {
  static final String QUOTA = "{components: [{entityType: 'client-id', match: '$c'}]}";
  static final String USER = "{users: [{name: '$user'}]}";

  final Member member;
  final long producerId;
  private final Session s;

  Estate(Session s) {
    this.s = s;
    for (String topic : List.of("$t", "secret-$t", "$doomed", "$marked")) {
      createTopic(s, topic, 2);
    }
    // Older versions of CreateTopics do not tell the ids.
    s.learnTopicIds("$t", "secret-$t", "$doomed", "$marked");
    String commits = each("{name: '@', partitions: [{committedOffset: 1}]}", "$t", "secret-$t");
    for (String start : List.of("$", "secret-$")) {
      produce(s, "fill", start + "t", 0, Batch.of("a", "a")).ok();
      s.send("commit", OFFSET_COMMIT, "{groupId: '%sg', topics: %s}", start, commits).ok();
    }
    member = new Member(s, "$live", "a");
    member.sessionTimeoutMs = 900_000;
    member.join("join").ok();
    member.sync("sync", member).ok();
    assign("$modern", "subscribedTopicNames: ['$t']");
    assign("$spies", "subscribedTopicNames: ['secret-$t']");

    s.until("find", Reply::isOk, FIND_COORDINATOR,
        "{keyType: 1, key: '$x', coordinatorKeys: ['$x']}");
    String init = "{transactionalId: '%s', transactionTimeoutMs: 900000}";
    s.until("start", Reply::isOk, INIT_PRODUCER_ID, init, "secret-$x");
    producerId = s.until("start", Reply::isOk, INIT_PRODUCER_ID, init, "$x")
        .get("producerId").asLong();
    s.send("begin", ADD_PARTITIONS_TO_TXN, addPartitions(1, "$t", "secret-$t"));
    String acl = Callers.acl("topic:read", "$acl", Acls.LITERAL, "other", "*");
    s.send("an ACL", CREATE_ACLS, "{creations: [%s]}", acl).ok();
    s.settle();
  }

  static String subscription(String group, String topics) {
    return "{groupId: '%s', memberId: 'only', rebalanceTimeoutMs: 120000, topicPartitions: [], %s}"
        .formatted(group, topics);
  }

  /** Joins a consumer group again and again, until that gives the member partitions. */
  private void assign(String group, String topics) {
    Reply reply = s.until("subscribe", Estate::assigns, CONSUMER_GROUP_HEARTBEAT,
        subscription(group, topics));
    reply.json().remove("memberEpoch");
  }

  static boolean assigns(Reply heartbeat) {
    return !heartbeat.all("partitions").isEmpty();
  }

  String addPartitions(int partition, String... names) {
    String topics = each("{name: '@', partitions: [" + partition + "]}", names);
    return """
        {v3AndBelowTransactionalId: '$x', v3AndBelowProducerId: %d, v3AndBelowTopics: %s,
         transactions: [{transactionalId: '$x', producerId: %1$d, topics: %2$s}]}"""
        .formatted(producerId, topics);
  }

  /** All that a probe could have changed. */
  List<JsonNode> survey(String when) {
    String[] topics = {"$t", "secret-$t", "$marked"};
    String positions =
        "{name: '@', partitions: [{timestamp: %d}, {partitionIndex: 1, timestamp: -1}]}";
    String commits = each("{name: '@', partitionIndexes: [0]}", "$t", "secret-$t");
    String setting =
        "{resources: [{resourceType: %d, resourceName: '%s', configurationKeys: ['%s']}]}";
    String all = s.version(METADATA) == 0 ? "[]" : "null";
    s.logIn(null);
    s.settle();
    List<Probe> questions =
        List.of(
            new Probe("topics", METADATA, "", "{topics: " + all + "}").listing("topics"),
            new Probe("starts", LIST_OFFSETS, "",
                "{replicaId: -1, topics: " + each(positions.formatted(-2), topics) + "}"),
            new Probe("ends", LIST_OFFSETS, "",
                "{replicaId: -1, topics: " + each(positions.formatted(-1), topics) + "}"),
            new Probe("a setting", DESCRIBE_CONFIGS, "", setting.formatted(2, "$t",
                "retention.bytes")),
            new Probe("a secret setting", DESCRIBE_CONFIGS, "", setting.formatted(2, "secret-$t",
                "retention.bytes")),
            new Probe("a group's setting", DESCRIBE_CONFIGS, "", setting.formatted(32, "$g",
                "consumer.session.timeout.ms")),
            new Probe("groups", LIST_GROUPS, "", "{}").listing("groups").ignoring("groupState"),
            new Probe("members", DESCRIBE_GROUPS, "", "{groups: ['$live']}"),
            new Probe("commits", OFFSET_FETCH, "",
                "{groupId: '$g', topics: %s, groups: %s}".formatted(
                commits, each("{groupId: '@', topics: " + commits + "}", "$g", "secret-$g",
                    "$copier"))),
            new Probe("transactions", DESCRIBE_TRANSACTIONS, "", "{transactionalIds: ['$x', '$y']}")
                .ignoring("transactionStartTimeMs"),
            new Probe("quotas", DESCRIBE_CLIENT_QUOTAS, "", QUOTA),
            new Probe("users", DESCRIBE_USER_SCRAM_CREDENTIALS, "", USER),
            new Probe("ACLs", DESCRIBE_ACLS, "", Acls.filter("$acl", Acls.ANY)));
    return questions.stream().<JsonNode>map(question -> question.send(s, when).json()).toList();
  }
}
