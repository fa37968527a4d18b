package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Reply;
import differential.Session;
import java.util.List;
import org.apache.kafka.common.protocol.ApiKeys;

/** Topics' settings. */
final class Configs {
  private Configs() {}

  static final int TOPIC = 2;
  static final int BROKER = 4;
  static final int SET = 0;
  static final int DELETE = 1;
  private static final int APPEND = 2;
  private static final int SUBTRACT = 3;
  private static final String SOME = "['cleanup.policy', 'retention.ms', 'segment.ms']";

  static void describe(Session s) {
    createTopic(s, "$t", 1, "retention.ms=1000000", "cleanup.policy=compact,delete");
    describe(s, "all of a topic's settings", TOPIC, "$t", "null").ok();
    describe(s, "some", TOPIC, "$t", "['retention.ms', 'flush.ms', 'no.such']");
    s.send("an empty list of keys, without synonyms", DESCRIBE_CONFIGS, """
        {resources: [{resourceType: 2, resourceName: '$t', configurationKeys: []}]}""");
    describe(s, "an internal topic", TOPIC, "__consumer_offsets",
        "['cleanup.policy', 'compression.type', 'segment.bytes']");
    describe(s, "an unknown topic", TOPIC, "$absent", "null");
    describe(s, "an illegal name", TOPIC, "$a b", "null");
    describe(s, "no name", TOPIC, "", "null");
    describe(s, "an unknown kind of resource", 99, "$t", "null");
    s.send("nothing", DESCRIBE_CONFIGS, "{resources: []}");
    s.send("two resources, with documentation", DESCRIBE_CONFIGS, """
        {includeDocumentation: true, resources: [
          {resourceType: 2, resourceName: '$absent'},
          {resourceType: 2, resourceName: '$t', configurationKeys: ['retention.ms']}]}""");
  }

  static Reply describe(Session s, String step, int type, String name, String keys) {
    return s.send(step, DESCRIBE_CONFIGS, """
        {includeSynonyms: true,
         resources: [{resourceType: %d, resourceName: '%s', configurationKeys: %s}]}""",
        type, name, keys);
  }

  static void replace(Session s) {
    createTopic(s, "$t", 1, "retention.ms=1000000");
    alter(s, "replace", ALTER_CONFIGS, TOPIC, "$t", configs("segment.ms=2000000")).ok();
    describe(s, "what was not named is gone", TOPIC, "$t", SOME);
    mistakes(s, ALTER_CONFIGS);
    alter(s, "replace with nothing", ALTER_CONFIGS, TOPIC, "$t", "[]");
    describe(s, "all is default", TOPIC, "$t", SOME);
  }

  static void increment(Session s) {
    createTopic(s, "$t", 1, "retention.ms=1000000");
    change(s, "set", SET, "segment.ms", "'2000000'").ok();
    change(s, "delete", DELETE, "retention.ms", "null");
    change(s, "delete what is not set", DELETE, "retention.ms", "null");
    change(s, "delete an unknown setting", DELETE, "no.such", "null");
    change(s, "append to a default", APPEND, "cleanup.policy", "'compact'");
    change(s, "append what is there", APPEND, "cleanup.policy", "'compact'");
    change(s, "append a bad value", APPEND, "cleanup.policy", "'shred'");
    change(s, "subtract", SUBTRACT, "cleanup.policy", "'delete'");
    change(s, "subtract what is not there", SUBTRACT, "cleanup.policy", "'delete'");
    change(s, "subtract the last", SUBTRACT, "cleanup.policy", "'compact'");
    change(s, "append to a number", APPEND, "segment.ms", "'1'");
    change(s, "subtract from a number", SUBTRACT, "segment.ms", "'1'");
    change(s, "an unknown operation", 9, "segment.ms", "'1'");
    mistakes(s, INCREMENTAL_ALTER_CONFIGS);
  }

  private static Reply change(Session s, String step, int operation, String name, String value) {
    String json =
        "[{name: '%s', configOperation: %d, value: %s}]".formatted(name, operation, value);
    Reply reply = alter(s, step, INCREMENTAL_ALTER_CONFIGS, TOPIC, "$t", json);
    describe(s, "after: " + step, TOPIC, "$t", SOME);
    return reply;
  }

  private static void mistakes(Session s, ApiKeys api) {
    String good = configs("retention.ms=5");
    alter(s, "an unknown topic", api, TOPIC, "$absent", good);
    alter(s, "no name", api, TOPIC, "", good);
    alter(s, "an unknown kind of resource", api, 99, "$t", good);
    alter(s, "an unknown setting", api, TOPIC, "$t", configs("retension.ms=5"));
    alter(s, "a good and a bad value", api, TOPIC, "$t", configs("retention.ms=5", "segment.ms=x"));
    alter(s, "a null value", api, TOPIC, "$t", "[{name: 'retention.ms', value: null}]");
    alter(s, "one setting twice", api, TOPIC, "$t", configs("retention.ms=5", "retention.ms=6"));
    String resource = "{resourceType: 2, resourceName: '$t', configs: " + good + "}";
    // To AlterConfigs, Kafka never answers this.
    if (api == INCREMENTAL_ALTER_CONFIGS) {
      s.send("one resource twice", api, "{resources: [%s, %s]}", resource, resource);
    }
    s.send("only validated", api, "{validateOnly: true, resources: [%s]}", resource);
    describe(s, "none of that changed anything", TOPIC, "$t", SOME);
  }

  static Reply alter(Session s, String step, ApiKeys api, int type, String name, String configs) {
    String json = "{resources: [{resourceType: %d, resourceName: '%s', configs: %s}]}";
    return s.send(step, api, json, type, name, configs);
  }

  /** Which values are accepted, and how they read back. */
  static void values(Session s) {
    createTopic(s, "$t", 1);
    for (String setting :
        List.of(
            "retention.ms=-1", "retention.ms=-2", "retention.ms= 7 ", "retention.ms=",
            "retention.ms=1.5", "retention.ms=9223372036854775808", "retention.bytes=-5",
            "segment.bytes=1048576", "segment.bytes=1048575", "segment.bytes=2147483648",
            "segment.ms=0", "segment.index.bytes=3", "index.interval.bytes=-1",
            "max.message.bytes=-1", "flush.messages=0", "flush.messages=1", "flush.ms=-1",
            "min.insync.replicas=0", "min.insync.replicas=2", "delete.retention.ms=-1",
            "min.cleanable.dirty.ratio=1", "min.cleanable.dirty.ratio=1.5",
            "cleanup.policy=delete, compact", "cleanup.policy=Compact", "cleanup.policy=",
            "cleanup.policy=delete,delete", "compression.type=uncompressed",
            "compression.type=none", "compression.type=ZSTD", "compression.gzip.level=10",
            "message.timestamp.type=LogAppendTime", "message.timestamp.type=logappendtime",
            "unclean.leader.election.enable=TRUE", "unclean.leader.election.enable=yes",
            "max.compaction.lag.ms=0", "log.retention.ms=5")) {
      alter(s, setting, ALTER_CONFIGS, TOPIC, "$t", configs(setting));
      describe(s, "after: " + setting, TOPIC, "$t", "['" + setting.split("=")[0] + "']");
    }
    String lags = configs("min.compaction.lag.ms=9", "max.compaction.lag.ms=8");
    alter(s, "lags that contradict each other", ALTER_CONFIGS, TOPIC, "$t", lags);
  }

  static void list(Session s) {
    createTopic(s, "$t", 1);
    s.keepOwn(s.send("all", LIST_CONFIG_RESOURCES, "{}").ok(), "configResources", "resourceName");
    Reply topics = s.send("topics", LIST_CONFIG_RESOURCES, "{resourceTypes: [2]}");
    s.keepOwn(topics, "configResources", "resourceName");
    s.send("brokers", LIST_CONFIG_RESOURCES, "{resourceTypes: [4]}");
    s.send("client metrics", LIST_CONFIG_RESOURCES, "{resourceTypes: [16]}");
    s.send("an unknown kind", LIST_CONFIG_RESOURCES, "{resourceTypes: [99]}");
  }
}
