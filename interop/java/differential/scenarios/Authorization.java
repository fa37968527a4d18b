package differential.scenarios;

import static differential.scenarios.Callers.*;
import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import com.fasterxml.jackson.databind.JsonNode;
import differential.Batch;
import differential.Reply;
import differential.Scenario;
import differential.Session;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Errors;

/** What callers get from brokers that have an authorizer. */
public final class Authorization {
  private Authorization() {}

  /** How the step ends in which a caller without any right tries an API. */
  public static final String UNAUTHORISED = "with no rights";

  public static final List<Scenario> SCENARIOS =
      List.of(
          Scenario.of("acls/manage", Acls::manage, CREATE_ACLS, DESCRIBE_ACLS, DELETE_ACLS),
          Scenario.of("acls/patterns", Authorization::patterns),
          Scenario.of("acls/fetch-session", Authorization::fetchSession),
          Scenario.of("acls/regex", Authorization::regex),
          Scenario.of("acls/every-api", Authorization::everyApi, ApiKeys.values()));

  /** Tries each probe with too few rights, which must change nothing, and then with just enough. */
  private static void everyApi(Session s) {
    Estate estate = new Estate(s);
    List<Probe> probes = Probes.of(s, estate);
    Set<String> callers = new LinkedHashSet<>(List.of(NOTHING, DESCRIBE_ONLY));
    for (Probe probe : probes) {
      callers.add(probe.justEnough());
      split(probe.needs).forEach(right -> callers.add(probe.allBut(right)));
    }
    grant(s, callers);

    List<JsonNode> before = estate.survey("at first");
    Map<Probe, List<JsonNode>> refusals = new HashMap<>();
    for (Probe probe : probes) {
      become(s, NOTHING);
      probe.send(s, UNAUTHORISED);
      become(s, DESCRIBE_ONLY);
      probe.send(s, "with Describe");
      refusals.put(probe, new ArrayList<>());
      for (String right : split(probe.needs)) {
        become(s, probe.allBut(right));
        refusals.get(probe).add(probe.send(s, "with all but " + right).json());
      }
    }
    List<JsonNode> after = estate.survey("after the refusals");
    if (!after.equals(before)) {
      throw new IllegalStateException("refused requests have changed " + before + " to " + after);
    }

    for (Probe probe : probes) {
      become(s, probe.justEnough());
      if (refusals.get(probe).contains(probe.send(s, "with just enough").json())) {
        throw new IllegalStateException(probe + " shows nothing: a right makes no difference");
      }
    }
    s.logIn(null);
    s.until("the transaction ends", reply -> reply.json().toString().contains("CompleteCommit"),
        LIST_TRANSACTIONS, "{producerIdFilters: [%d]}", estate.producerId);
    s.until("the new topic appears", Reply::isOk, DESCRIBE_TOPIC_PARTITIONS,
        "{topics: [{name: '$auto'}]}");
    estate.survey("at last");
  }

  /** Which ACLs bear on a topic shows in the operations that the caller is told of. */
  private static void patterns(Session s) {
    List<String> acls =
        List.of(
            acl("topic:read", "$a", Acls.PREFIXED, "guest", "*"),
            acl("topic:alter_configs", "$ab", Acls.PREFIXED, "*", "*"),
            acl("-topic:read", "$abc", Acls.LITERAL, "*", "*"),
            acl("topic:describe", "$abc", Acls.PREFIXED, "guest", "*"),
            acl("topic:write", "$abd", Acls.LITERAL, "guest", "127.0.0.1"),
            acl("topic:delete", "$abd", Acls.LITERAL, "guest", "127.0.0.0/30"),
            acl("topic:alter", "$abd", Acls.LITERAL, "guest", "127.0.0.2/31"),
            acl("topic:create", "$abd", Acls.LITERAL, "guest", "localhost"),
            acl("topic:all", "$b", Acls.LITERAL, "guest", "*"),
            acl("-topic:write", "$b", Acls.LITERAL, "guest", "127.0.0.0/8"),
            acl("-topic:describe_configs", "$b", Acls.LITERAL, "guest", "::/0"),
            acl("topic:all", "$c", Acls.LITERAL, "GUEST", "*"),
            acl("topic:all", "$d*", Acls.LITERAL, "guest", "*"),
            acl("group:all", "$e", Acls.LITERAL, "guest", "*"));
    s.send("grant", CREATE_ACLS, "{creations: %s}", acls).ok();
    s.settle();
    s.logIn("guest");
    s.send("what is allowed", METADATA,
        "{topics: %s, allowAutoTopicCreation: false, includeTopicAuthorizedOperations: true}",
        Probes.each("{name: '$@'}", "", "a", "ab", "abc", "abcd", "abd", "b", "bb", "c", "dd",
            "e"));
  }

  private static void fetchSession(Session s) {
    createTopic(s, "$t", 1);
    produce(s, "fill", "$t", 0, Batch.of("a")).ok();
    grant(s, List.of("topic:read", EVERYTHING));
    become(s, "topic:read");
    String open =
        "{sessionEpoch: 0, topics: [{topic: '$t', partitions: [{partitionMaxBytes: 900}]}]}";
    String next = "{sessionId: %d, sessionEpoch: %d}";
    int id = s.send("open", FETCH, open).ok().get("sessionId").asInt();
    s.send("go on", FETCH, next, id, 1).ok();

    s.logIn(null);
    s.send("deny", CREATE_ACLS, "{creations: [%s]}", acl("-topic:read", "$t", Acls.LITERAL, "*",
        "*"));
    s.settle();
    become(s, "topic:read");
    if (!s.send("go on, denied", FETCH, next, id, 2).has(Errors.TOPIC_AUTHORIZATION_FAILED)) {
      throw new IllegalStateException("the session outlives the right");
    }
    become(s, EVERYTHING);
    s.send("another principal goes on", FETCH, next, id, 3);
  }

  private static void regex(Session s) {
    createTopic(s, "$t", 1);
    createTopic(s, "secret-$t", 1);
    grant(s, List.of("group:read topic:describe"));
    become(s, "group:read topic:describe");
    String json = Estate.subscription("$g", "subscribedTopicRegex: '.*$t'");
    s.until("subscribe", Estate::assigns, CONSUMER_GROUP_HEARTBEAT, json)
        .json().remove("memberEpoch");
  }
}
