package differential.scenarios;

import static org.apache.kafka.common.protocol.ApiKeys.CREATE_ACLS;

import differential.Session;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.resource.ResourceType;

/**
 * Users who have just the rights that a text gives, such as "topic:all -topic:read".
 *
 * <p>A right holds for every resource of its type, except those whose names start with "secret-".
 */
final class Callers {
  private Callers() {}

  static final String NOTHING = "";
  static final String DESCRIBE_ONLY = onEverything("describe");
  static final String EVERYTHING = onEverything("all");

  /** The rights of the users u0, u1 and so on, whom both brokers know. */
  private static final List<String> USERS = new ArrayList<>();

  private static String onEverything(String operation) {
    return "topic:_ group:_ cluster:_ transactional_id:_".replace(":_", ":" + operation);
  }

  private static synchronized String user(String rights) {
    if (!USERS.contains(rights)) {
      USERS.add(rights);
    }
    return "u" + USERS.indexOf(rights);
  }

  /** Creates these callers' ACLs, which other runs may have done already. */
  static void grant(Session s, Collection<String> callers) {
    List<String> acls = new ArrayList<>();
    for (String type : List.of("topic", "group", "transactional_id")) {
      acls.add(acl("-" + type + ":all", "secret-", Acls.PREFIXED, "*", "*"));
    }
    for (String rights : callers) {
      for (String right : split(rights)) {
        String name = right.contains("cluster:") ? "kafka-cluster" : "*";
        acls.add(acl(right, name, Acls.LITERAL, user(rights), "*"));
      }
    }
    s.send("grant", CREATE_ACLS, "{creations: %s}", acls).ok();
    s.settle();
  }

  static String acl(String right, String name, int patternType, String user, String host) {
    String[] words = right.replace("-", "").split(":");
    return """
        {resourceType: %d, resourceName: '%s', resourcePatternType: %d, principal: 'User:%s',
         host: '%s', operation: %d, permissionType: %d}"""
        .formatted(
            ResourceType.fromString(words[0]).code(), name, patternType, user, host,
            AclOperation.fromString(words[1]).code(), right.startsWith("-") ? 2 : 3);
  }

  static List<String> split(String rights) {
    return rights.isBlank() ? List.of() : List.of(rights.trim().split(" "));
  }

  /** The requests that follow are that caller's. */
  static void become(Session s, String rights) {
    s.logIn(user(rights));
  }
}
