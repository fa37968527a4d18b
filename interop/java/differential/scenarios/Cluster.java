package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.List;
import org.apache.kafka.common.protocol.ApiKeys;

/** What a broker tells about its cluster, topics and disks. */
final class Cluster {
  private Cluster() {}

  static void metadata(Session s) {
    int version = s.version(METADATA);
    createTopic(s, "$a", 3);
    createTopic(s, "$b", 1);
    s.send("two topics", METADATA, "{topics: [{name: '$b'}, {name: '$a'}]}").ok();
    s.send("one topic twice", METADATA, "{topics: [{name: '$b'}, {name: '$b'}]}");
    s.send("an internal topic", METADATA, "{topics: [{name: '__consumer_offsets'}]}");
    String all = version == 0 ? "[]" : "null";
    s.keepOwn(s.send("all topics", METADATA, "{topics: %s}", all), "topics", "name");
    if (version > 0) {
      s.send("no topics", METADATA, "{topics: []}");
    }
    s.send("with operations", METADATA, """
        {topics: [{name: '$b'}],
         includeClusterAuthorizedOperations: true, includeTopicAuthorizedOperations: true}""");
    for (String name : List.of("", ".", "..", "$a b", "$a/b", "$\u00e9", "$" + "x".repeat(249))) {
      s.send("an illegal name", METADATA, "{topics: [{name: '%s'}]}", name);
      describeTopics(s, "an illegal name, not to be created", name);
    }
    if (version >= 4) {
      describeTopics(s, "an unknown topic, not to be created", "$absent");
      s.settle();
      describeTopics(s, "it was not created", "$absent");
    }
    s.send("an unknown topic is created", METADATA, "{topics: [{name: '$auto'}]}");
    s.until("the created topic", Reply::isOk, METADATA, "{topics: [{name: '$auto'}]}");
    if (version >= 10) {
      String byId = "{topics: [{name: null, topicId: '%s'}]}";
      s.send("by id", METADATA, byId, s.topicId("$a"));
      s.send("by an unknown id", METADATA, byId, s.topicId("$absent"));
      String both = "{topics: [{name: '$b', topicId: '%s'}]}";
      s.send("by one's name and another's id", METADATA, both, s.topicId("$a"));
    }
  }

  static void describeCluster(Session s) {
    s.send("the brokers", DESCRIBE_CLUSTER, "{}").ok();
    s.send("with operations", DESCRIBE_CLUSTER, "{includeClusterAuthorizedOperations: true}");
    s.send("with fenced brokers", DESCRIBE_CLUSTER, "{includeFencedBrokers: true}");
    s.send("the controllers", DESCRIBE_CLUSTER, "{endpointType: 2}");
    s.send("an unknown kind of endpoint", DESCRIBE_CLUSTER, "{endpointType: 9}");
  }

  static void partitions(Session s) {
    ApiKeys api = DESCRIBE_TOPIC_PARTITIONS;
    createTopic(s, "$a", 3);
    createTopic(s, "$b", 2);
    String both = "topics: [{name: '$b'}, {name: '$a'}]";
    s.send("two topics", api, "{%s}", both).ok();
    s.keepOwn(s.send("from the start of ours", api, """
        {topics: [], responsePartitionLimit: 4, cursor: {topicName: '$a', partitionIndex: 0}}"""),
        "topics", "name");
    s.send("unknown and illegal", api, "{topics: [{name: '$absent'}, {name: '$a b'}]}");
    s.send("one topic twice", api, "{topics: [{name: '$b'}, {name: '$b'}]}");
    for (int limit : new int[] {0, 2, 3, 4, 5}) {
      s.send("a limit of " + limit, api, "{%s, responsePartitionLimit: %d}", both, limit);
    }
    String from = "{%s, cursor: {topicName: '%s', partitionIndex: %d}}";
    s.send("a cursor inside a topic", api, from, both, "$a", 2);
    s.send("a cursor at the last topic", api, from, both, "$b", 0);
    s.send("a cursor past a topic's end", api, from, both, "$a", 7);
    s.send("a negative cursor", api, from, both, "$a", -1);
    s.send("a cursor at a topic not asked for", api, from, both, "$c", 0);
  }

  static void logDirs(Session s) {
    createTopic(s, "$t", 2);
    produce(s, "fill", "$t", 0, Batch.of("a", "b")).ok();
    String json = "{topics: [{topic: '%s', partitions: %s}]}";
    s.send("two partitions", DESCRIBE_LOG_DIRS, json, "$t", "[0, 1]").ok();
    s.send("an unknown partition", DESCRIBE_LOG_DIRS, json, "$t", "[1, 7]");
    s.send("an unknown topic", DESCRIBE_LOG_DIRS, json, "$absent", "[0]");
    s.send("no topics", DESCRIBE_LOG_DIRS, "{topics: []}");
    s.keepOwn(s.send("all topics", DESCRIBE_LOG_DIRS, "{topics: null}"), "topics", "name");
  }
}
