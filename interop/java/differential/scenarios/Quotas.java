package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.Arrays;
import java.util.function.Function;

/** Client quotas. Each entity has a name of its run's, so that no other client is slowed. */
final class Quotas {
  private Quotas() {}

  private static final String IN = "producer_byte_rate";
  private static final String OUT = "consumer_byte_rate";

  static void alter(Session s) {
    alter(s, "a user", "user=$u", IN + "=1000", OUT + "=2e9").ok();
    alter(s, "a client", "client-id=$c", OUT + "=7").ok();
    alter(s, "both", "user=$u client-id=$c", IN + "=8").ok();
    alter(s, "a user's default", "user=$u client-id", IN + "=9").ok();
    alter(s, "the default user's", "client-id=$c user", IN + "=10").ok();
    for (String value : new String[] {"0", "-1", "1.5", "0.5", "1e19", "9e18"}) {
      alter(s, "a rate of " + value, "user=$u", IN + "=" + value);
    }
    alter(s, "one good and one bad", "user=$u", IN + "=5", OUT + "=-5");
    alter(s, "a quota twice", "user=$u", IN + "=5", IN + "=6");
    alter(s, "an unknown quota", "user=$u", "speed=5");
    alter(s, "removing what is not set", "client-id=$c", "speed", IN);
    alter(s, "no change", "user=$v");
    alter(s, "no entity", "", IN + "=5");
    alter(s, "an empty name", "user=", IN + "=5");
    alter(s, "an unknown type", "topic=$t", IN + "=5");
    alter(s, "an ip and a user", "ip=127.0.0.9 user=$u", IN + "=5");
    alter(s, "an ip's byte rate", "ip=127.0.0.9", IN + "=5");
    String entry = entry("user=$v", IN + "=5");
    s.send("validation", ALTER_CLIENT_QUOTAS, "{entries: [%s], validateOnly: true}", entry);
    for (boolean strict : new boolean[] {false, true}) {
      for (String filter :
          new String[] {
            "user=$u", "user=$v", "client-id=$c", "user=$u client-id=$c", "user=$u client-id",
            "user=$u client-id=*", "user client-id=$c", "user=* client-id=$c", "ip=127.0.0.9"
          }) {
        describe(s, filter, strict);
      }
    }
    for (String filter : new String[] {"topic=$t", "=$u", "user=$u user=$v", "ip user=$u"}) {
      describe(s, filter, false);
    }
    for (String match : new String[] {"0, match: null", "1, match: 'a'", "2, match: 'a'", "3"}) {
      String json = "{components: [{entityType: 'user', matchType: %s}]}";
      s.send("match type " + match, DESCRIBE_CLIENT_QUOTAS, json, match);
    }
    String twice = entry("user=$w", IN);
    s.send("an entity twice", ALTER_CLIENT_QUOTAS, "{entries: [%s, %s]}", twice, twice);
    alter(s, "a share of the threads", "user=$w", "request_percentage=50");
    alter(s, "and no more", "user=$w", "request_percentage");

    alter(s, "one removed", "user=$u", IN).ok();
    describe(s, "user=$u", true);
    for (String entity :
        new String[] {
          "user=$u", "client-id=$c", "user=$u client-id=$c", "user=$u client-id", "user client-id=$c"
        }) {
      alter(s, "all removed from " + entity, entity, IN, OUT).ok();
    }
    describe(s, "user=$u", false);
  }

  /** Each step has a new connection, since a throttled one is not read for minutes. */
  static void throttle(Session s) {
    createTopic(s, "$t", 1);
    Batch batch = Batch.of("x".repeat(50_000));
    alter(s, "a low quota", "client-id=$c", IN + "=100", OUT + "=100").ok();
    produce(s.as("$other"), "another client", "$t", 0, batch);
    produce(s.as("$c"), "over the quota", "$t", 0, batch);
    fetchAll(s.as("$c"), "a fetch over the quota", "$t");
    String opening = """
        {sessionEpoch: 0, topics: [{topic: '$t', partitions: [{partitionMaxBytes: 99999}]}]}""";
    s.as("$c").send("opening a session over the quota", FETCH, opening);

    s.as("$admin");
    alter(s, "a high one for the default user", "user client-id=$c", IN + "=1e8").ok();
    produce(s.as("$c"), "the default user's beats the client's", "$t", 0, batch);
    fetchAll(s.as("$c"), "but only for producing", "$t");
    s.as("$admin");
    alter(s, "a low one for this user", "user=ANONYMOUS client-id=$c", IN + "=100").ok();
    produce(s.as("$c"), "the user's beats the default user's", "$t", 0, batch);

    s.as("$admin");
    for (String user : new String[] {"", "user ", "user=ANONYMOUS "}) {
      alter(s, "removed for " + user, user + "client-id=$c", IN, OUT).ok();
    }
    produce(s.as("$c"), "no quota any more", "$t", 0, batch);
    listOffset(s, "all were stored", "$t", -1);
  }

  private static Reply alter(Session s, String step, String entity, String... changes) {
    return s.send(step, ALTER_CLIENT_QUOTAS, "{entries: [%s]}", entry(entity, changes));
  }

  /** An entity is like "user=alice client-id". A change without a value removes the quota. */
  private static String entry(String entity, String... changes) {
    String parts =
        each(entity, p -> "{entityType: '%s', entityName: %s}".formatted(p[0], nameOf(p)));
    String ops =
        each(
            String.join(" ", changes),
            p -> "{key: '%s', %s}".formatted(p[0], p.length > 1 ? "value: " + p[1] : "remove: true"));
    return "{entity: %s, ops: %s}".formatted(parts, ops);
  }

  /** A filter is like an entity, in which the name "*" is any. */
  private static void describe(Session s, String filter, boolean strict) {
    String components =
        each(
            filter,
            p -> {
              int type = p.length == 1 ? 1 : p[1].equals("*") ? 2 : 0;
              return "{entityType: '%s', matchType: %d, match: %s}"
                  .formatted(p[0], type, type == 0 ? nameOf(p) : "null");
            });
    String step = (strict ? "just " : "with ") + filter;
    s.send(step, DESCRIBE_CLIENT_QUOTAS, "{components: %s, strict: %b}", components, strict);
  }

  private static String nameOf(String[] pair) {
    return pair.length > 1 ? "'" + pair[1] + "'" : "null";
  }

  private static String each(String words, Function<String[], String> json) {
    var pairs = Arrays.stream(words.split(" ")).filter(word -> !word.isEmpty());
    return pairs.map(word -> json.apply(word.split("=", 2))).toList().toString();
  }
}
