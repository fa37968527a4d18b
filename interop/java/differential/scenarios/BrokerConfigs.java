package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import com.fasterxml.jackson.databind.node.ArrayNode;
import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.Set;

/** Brokers' settings, and how topics inherit them. */
final class BrokerConfigs {
  private BrokerConfigs() {}

  /** Settings whose values are addresses or paths, or that only Kafka must be given to start. */
  private static final Set<String> OF_THIS_INSTALLATION =
      Set.of(
          "listeners", "advertised.listeners", "log.dir", "log.dirs", "node.id", "broker.id",
          "process.roles", "controller.quorum.voters", "controller.listener.names",
          "offsets.topic.replication.factor", "transaction.state.log.replication.factor",
          "transaction.state.log.min.isr");

  static void run(Session s) {
    Reply all = Configs.describe(s, "all of a broker's settings", Configs.BROKER, "1", "null");
    ((ArrayNode) all.ok().get("configs"))
        .removeIf(config -> OF_THIS_INSTALLATION.contains(config.get("name").asText()));
    Configs.describe(s, "those that clients read", Configs.BROKER, "1", """
        ['num.partitions', 'default.replication.factor', 'auto.create.topics.enable',
         'message.max.bytes', 'log.retention.hours', 'log.cleanup.policy', 'log.segment.bytes']""");
    Configs.describe(s, "another broker", Configs.BROKER, "7", "null");
    Configs.describe(s, "a broker that is no number", Configs.BROKER, "one", "null");

    createTopic(s, "$t", 1);
    change(s, "set for the cluster", "", Configs.SET, "message.max.bytes", "'2000'").ok();
    change(s, "set for the broker", "1", Configs.SET, "message.max.bytes", "'500'");
    change(s, "unset for the broker", "1", Configs.DELETE, "message.max.bytes", "null");
    change(s, "unset for the cluster", "", Configs.DELETE, "message.max.bytes", "null");
    change(s, "a bad value", "1", Configs.SET, "message.max.bytes", "'big'");
    change(s, "a setting that needs a restart", "1", Configs.SET, "node.id", "'2'");
    change(s, "of a broker that is no number", "one", Configs.SET, "message.max.bytes", "'500'");
  }

  private static Reply change(
      Session s, String step, String broker, int operation, String name, String value) {
    String json =
        "[{name: '%s', configOperation: %d, value: %s}]".formatted(name, operation, value);
    Reply reply = Configs.alter(s, step, INCREMENTAL_ALTER_CONFIGS, Configs.BROKER, broker, json);
    Configs.describe(s, step + ": the cluster", Configs.BROKER, "", "['message.max.bytes']");
    Configs.describe(s, step + ": the broker", Configs.BROKER, "1", "['message.max.bytes']");
    Configs.describe(s, step + ": a topic", Configs.TOPIC, "$t", "['max.message.bytes']");
    produce(s, step + ": a batch of 1 kB", "$t", 0, Batch.of("x".repeat(1000)));
    return reply;
  }
}
