package differential.scenarios;

import static org.apache.kafka.common.protocol.ApiKeys.*;

import com.fasterxml.jackson.databind.node.ObjectNode;
import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.Arrays;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** Requests that many scenarios make. */
final class Steps {
  private Steps() {}

  static final List<String> CODECS = List.of("none", "gzip", "snappy", "lz4", "zstd");

  /** Settings of the form "name=value", as an array of configs. */
  static String configs(String... settings) {
    return Arrays.stream(settings)
        .map(setting -> "{name: '%s', value: '%s'}".formatted((Object[]) setting.split("=", 2)))
        .collect(Collectors.joining(",", "[", "]"));
  }

  static void createTopic(Session s, String topic, int partitions, String... settings) {
    String json = "{topics: [{name: '%s', numPartitions: %d, replicationFactor: 1, configs: %s}]}";
    Reply reply =
        s.send("create " + topic, CREATE_TOPICS, json, topic, partitions, configs(settings));
    // A wrong default shows in the scenario about creating topics, and need not in all the others.
    ((ObjectNode) reply.ok().get("topics").get(0)).remove("configs");
  }

  /** Metadata, without creating anything. */
  static Reply describeTopics(Session s, String step, String... topics) {
    String names = Arrays.stream(topics).map("{name: '%s'}"::formatted).toList().toString();
    return s.send(step, METADATA, "{topics: %s, allowAutoTopicCreation: false}", names);
  }

  static String produceJson(int acks, String topic, int partition, Batch batch) {
    return """
        {acks: %d, timeoutMs: 30000,
         topicData: [{name: '%s', partitionData: [{index: %d, records: '%s'}]}]}"""
        .formatted(acks, topic, partition, batch);
  }

  static Reply produce(Session s, String step, String topic, int partition, Batch batch) {
    return s.send(step, PRODUCE, produceJson(-1, topic, partition, batch));
  }

  /** Fetches without waiting from one partition, which {@code fields} describe. */
  static Reply fetch(Session s, String step, String topic, String fields, Object... args) {
    String json = "{topics: [{topic: '%s', partitions: [{partitionMaxBytes: 9000000, %s}]}]}";
    return s.send(step, FETCH, json, topic, fields.formatted(args));
  }

  static Reply fetchAll(Session s, String step, String topic) {
    return fetch(s, step, topic, "fetchOffset: 0");
  }

  static Reply listOffset(Session s, String step, String topic, long timestamp) {
    String json = "{replicaId: -1, topics: [{name: '%s', partitions: [{timestamp: %d}]}]}";
    return s.send(step, LIST_OFFSETS, json, topic, timestamp);
  }

  static Reply deleteRecords(Session s, String step, String topic, int partition, long offset) {
    String json = """
        {timeoutMs: 30000,
         topics: [{name: '%s', partitions: [{partitionIndex: %d, offset: %d}]}]}""";
    return s.send(step, DELETE_RECORDS, json, topic, partition, offset);
  }

  static Reply describeGroup(Session s, String step, String group) {
    return s.send(step, DESCRIBE_GROUPS, "{groups: ['%s']}", group);
  }

  static Reply awaitGroup(Session s, String step, String group, String state, int members) {
    Predicate<Reply> reached =
        r -> r.get("groupState").asText().equals(state) && r.get("members").size() == members;
    return s.until(step, reached, DESCRIBE_GROUPS, "{groups: ['%s']}", group);
  }

  /** Commits an offset for partition 0 of "$t", as the committer that {@code who} describes. */
  static Reply commit(Session s, String step, String who, long offset) {
    String json = "{%s, topics: [{name: '$t', partitions: [{committedOffset: %d}]}]}";
    return s.send(step, OFFSET_COMMIT, json, who, offset);
  }

  /** Fetches one group's offsets, in the form of whichever version is spoken. */
  static Reply fetchOffsets(Session s, String step, String group, String topics) {
    String fields = "groupId: '%s', topics: %s".formatted(group, topics);
    return s.send(step, OFFSET_FETCH, "{%s, groups: [{%s}]}", fields, fields);
  }
}
