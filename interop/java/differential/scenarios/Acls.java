package differential.scenarios;

import static differential.scenarios.Callers.acl;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Session;
import java.util.List;

/** Creating, describing and deleting ACLs. */
final class Acls {
  private Acls() {}

  static final int ANY = 1;
  static final int MATCH = 2;
  static final int LITERAL = 3;
  static final int PREFIXED = 4;

  static String filter(String name, int patternType) {
    return filter(name, patternType, "principalFilter: null");
  }

  /** Chooses topics' ACLs. A field in {@code more} prevails. */
  private static String filter(String name, int patternType, String more) {
    return """
        {resourceTypeFilter: 2, resourceNameFilter: '%s', patternTypeFilter: %d,
         principalFilter: null, hostFilter: null, operation: 1, permissionType: 1, %s}"""
        .formatted(name, patternType, more);
  }

  /** On brokers without an authorizer. */
  static void disabled(Session s) {
    s.send("create", CREATE_ACLS, "{creations: [%s]}", acl("topic:read", "$t", LITERAL, "a", "*"));
    s.send("describe", DESCRIBE_ACLS, filter("$t", ANY));
    s.send("delete", DELETE_ACLS, "{filters: [%s]}", filter("$t", ANY));
  }

  static void manage(Session s) {
    String good = acl("topic:read", "$ab", LITERAL, "$a", "*");
    s.send("create", CREATE_ACLS, "{creations: %s}",
        List.of(
            good,
            good,
            acl("-topic:write", "$ab", LITERAL, "$b", "10.0.0.0/8"),
            acl("topic:all", "$ab", PREFIXED, "$a", "::1"),
            acl("topic:describe", "$a", PREFIXED, "$a", "*"),
            acl("topic:describe", "$abc", PREFIXED, "$a", "*"),
            acl("topic:create", "*", LITERAL, "$a", "*"),
            acl("group:read", "$ab", LITERAL, "$a", "*"),
            acl("cluster:alter", "kafka-cluster", LITERAL, "$a", "*"),
            acl("delegation_token:describe", "$k", LITERAL, "$a", "*"))).ok();
    s.send("create some that are faulty", CREATE_ACLS, "{creations: %s}",
        List.of(
            acl("cluster:alter", "$other", LITERAL, "$a", "*"),
            acl("topic:read", "", LITERAL, "$a", "*"),
            good,
            good.replace("User:", ""),
            acl("topic:read", "$t", LITERAL, "$a", ""),
            acl("topic:read", "$t", LITERAL, "$a", "10.0.0.0/33"),
            acl("topic:read", "$t", LITERAL, "$a", "10.0.0.1/8"),
            acl("topic:read", "$t", LITERAL, "$a", "::ffff:10.0.0.0/104"),
            acl("topic:read", "$t", LITERAL, "$a", "example/8")));
    s.send("create none", CREATE_ACLS, "{creations: []}");
    s.settle();

    String ofA = "principalFilter: 'User:$a'";
    String allOfA = filter("", ANY, ofA + ", resourceTypeFilter: 1, resourceNameFilter: null");
    for (int patternType : List.of(ANY, MATCH, LITERAL, PREFIXED)) {
      s.send("by pattern type " + patternType, DESCRIBE_ACLS, filter("$ab", patternType, ofA));
    }
    for (String more :
        List.of(
            "hostFilter: '*'", "hostFilter: '10.0.0.1'", "operation: 2", "operation: 8",
            "permissionType: 2", "resourceTypeFilter: 1", "principalFilter: 'User:*'")) {
      s.send("by " + more, DESCRIBE_ACLS, filter("$ab", ANY, more));
    }
    s.send("all of a principal's", DESCRIBE_ACLS, allOfA);
    s.send("delete", DELETE_ACLS, "{filters: %s}",
        List.of(filter("$ab", LITERAL), filter("$absent", ANY), filter("$ab", MATCH, ofA))).ok();
    s.settle();
    s.send("what is left", DESCRIBE_ACLS, allOfA);
  }
}
