package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.Arrays;
import java.util.List;

/** Creating, growing and deleting topics. */
final class Topics {
  private Topics() {}

  private static final String PLAIN = "numPartitions: 1, replicationFactor: 1";
  private static final String DEFAULTS = "numPartitions: -1, replicationFactor: -1";

  static void create(Session s) {
    s.send("a topic", CREATE_TOPICS, """
        {topics: [{name: '$t', numPartitions: 3, replicationFactor: 1, configs: %s}]}""",
        configs("retention.ms=1000000", "cleanup.policy=compact")).ok();
    create(s, "it exists", "$t", PLAIN);
    create(s, "the defaults", "$defaults", DEFAULTS);
    create(s, "no partitions", "$x", "numPartitions: 0, replicationFactor: 1");
    create(s, "negative partitions", "$x", "numPartitions: -2, replicationFactor: 1");
    create(s, "far too many partitions", "$x", "numPartitions: 2000000000, replicationFactor: 1");
    create(s, "no replicas", "$x", "numPartitions: 1, replicationFactor: 0");
    create(s, "negative replicas", "$x", "numPartitions: 1, replicationFactor: -2");
    create(s, "more replicas than brokers", "$x", "numPartitions: 1, replicationFactor: 2");

    for (String name : List.of("", ".", "..", "$a b", "$../x", "$" + "x".repeat(249))) {
      create(s, "an illegal name", name, PLAIN);
    }
    create(s, "the longest name", (s.name("$") + "x".repeat(249)).substring(0, 249), PLAIN);
    create(s, "the metadata log's name", "__cluster_metadata", PLAIN);
    create(s, "a name with a dot", "$a.b", PLAIN);
    create(s, "its twin with an underscore", "$a_b", PLAIN);
    create(s, "a name that differs in case", "$T", PLAIN);

    assign(s, "assigned", "$assigned", "{brokerIds: [1]}, {partitionIndex: 1, brokerIds: [1]}");
    assign(s, "assigned to an unknown broker", "$x", "{brokerIds: [7]}");
    assign(s, "assigned to one broker twice", "$x", "{brokerIds: [1, 1]}");
    assign(s, "assigned to no broker", "$x", "{brokerIds: []}");
    assign(s, "assigned from partition 1", "$x", "{partitionIndex: 1, brokerIds: [1]}");
    assign(s, "a partition assigned twice", "$x", "{brokerIds: [1]}, {brokerIds: [1]}");
    create(s, "assigned and counted", "$x", PLAIN + ", assignments: [{brokerIds: [1]}]");

    create(s, "an unknown setting", "$x", PLAIN + ", configs: " + configs("retension.ms=1"));
    create(s, "a bad value", "$x", PLAIN + ", configs: " + configs("retention.ms=soon"));
    create(s, "a null value", "$x", PLAIN + ", configs: [{name: 'retention.ms', value: null}]");

    String check = "{validateOnly: true, topics: [{name: '%s', " + PLAIN + "}]}";
    withoutConfigs(s.send("only validated", CREATE_TOPICS, check, "$x")).remove("topicId");
    s.send("only validated, and it exists", CREATE_TOPICS, check, "$t");
    s.send("nothing", CREATE_TOPICS, "{topics: []}");
    withoutConfigs(s.send("one twice, and another", CREATE_TOPICS,
        "{topics: [{name: '$other', %s}, {name: '$x', %s}, {name: '$x', %s}]}",
        PLAIN, PLAIN, PLAIN));
    describeTopics(s, "what exists", "$t", "$T", "$defaults", "$assigned", "$other", "$x", "$a_b");
  }

  private static void create(Session s, String step, String name, String fields) {
    withoutConfigs(s.send(step, CREATE_TOPICS, "{topics: [{name: '%s', %s}]}", name, fields));
  }

  private static void assign(Session s, String step, String name, String assignments) {
    create(s, step, name, DEFAULTS + ", assignments: [" + assignments + "]");
  }

  /** Returns the first topic. The first step has compared a new topic's settings. */
  private static ObjectNode withoutConfigs(Reply reply) {
    for (JsonNode topic : reply.get("topics")) {
      if (topic.get("errorCode").asInt() == 0) {
        ((ObjectNode) topic).remove("configs");
      }
    }
    return (ObjectNode) reply.get("topics").get(0);
  }

  static void grow(Session s) {
    createTopic(s, "$t", 2);
    grow(s, "to three", "$t", 3, "null").ok();
    grow(s, "to as many", "$t", 3, "null");
    grow(s, "to fewer", "$t", 1, "null");
    grow(s, "to a negative count", "$t", -1, "null");
    grow(s, "an unknown topic", "$absent", 2, "null");
    grow(s, "an illegal name", "$a b", 2, "null");
    grow(s, "assigned", "$t", 4, "[{brokerIds: [1]}]");
    grow(s, "too few assigned", "$t", 6, "[{brokerIds: [1]}]");
    grow(s, "assigned to an unknown broker", "$t", 5, "[{brokerIds: [7]}]");
    grow(s, "assigned to one broker twice", "$t", 5, "[{brokerIds: [1, 1]}]");
    grow(s, "assigned to no broker", "$t", 5, "[{brokerIds: []}]");
    String nine = "{name: '$t', count: 9, assignments: null}";
    s.send("only validated", CREATE_PARTITIONS,
        "{timeoutMs: 30000, validateOnly: true, topics: [%s]}", nine);
    s.send("one twice", CREATE_PARTITIONS, "{timeoutMs: 30000, topics: [%s, %s]}", nine, nine);
    describeTopics(s, "what it has", "$t");
    produce(s, "a new partition takes records", "$t", 3, Batch.of("a"));
  }

  private static Reply grow(Session s, String step, String name, int count, String assignments) {
    String json = "{timeoutMs: 30000, topics: [{name: '%s', count: %d, assignments: %s}]}";
    return s.send(step, CREATE_PARTITIONS, json, name, count, assignments);
  }

  static void delete(Session s) {
    for (String topic : List.of("$t", "$twice", "$by-id", "$kept")) {
      createTopic(s, topic, 1);
    }
    produce(s, "fill", "$t", 0, Batch.of("old")).ok();
    delete(s, "a topic", "$t").ok();
    delete(s, "again", "$t");
    delete(s, "an illegal name", "$a b");
    delete(s, "one twice", "$twice", "$twice");
    delete(s, "nothing");
    fetchAll(s, "fetch from the deleted topic", "$t");
    produce(s, "produce to the deleted topic", "$t", 0, Batch.of("late"));
    if (s.version(DELETE_TOPICS) >= 6) {
      String json = "{timeoutMs: 30000, topics: [%s]}";
      String byId = "{topicId: '%s'}".formatted(s.topicId("$by-id"));
      String kept = "topicId: '%s'".formatted(s.topicId("$kept"));
      s.send("by id", DELETE_TOPICS, json, byId);
      s.send("by id again", DELETE_TOPICS, json, byId);
      s.send("by neither name nor id", DELETE_TOPICS, json, "{}");
      s.send("by name and id at once", DELETE_TOPICS, json, "{name: '$kept', " + kept + "}");
      s.send("by name, then by id", DELETE_TOPICS, json, "{name: '$kept'}, {" + kept + "}");
      s.send("by one id twice", DELETE_TOPICS, json, "{" + kept + "}, {" + kept + "}");
    }
    describeTopics(s, "what is left", "$t", "$twice", "$by-id", "$kept");
    createTopic(s, "$t", 2);
    fetchAll(s, "its namesake starts empty", "$t");
  }

  private static Reply delete(Session s, String step, String... topics) {
    List<String> names = Arrays.stream(topics).map("'%s'"::formatted).toList();
    List<String> entries = names.stream().map("{name: %s}"::formatted).toList();
    String json = "{timeoutMs: 30000, topicNames: %s, topics: %s}";
    return s.send(step, DELETE_TOPICS, json, names, entries);
  }
}
