package differential.scenarios;

import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Session;

/** SCRAM users, and SASL on a listener that has none. The logins themselves are in Logins. */
final class Users {
  private Users() {}

  static void withoutSasl(Session s) {
    s.send("a handshake", SASL_HANDSHAKE, "{mechanism: 'PLAIN'}");
    s.send("a login", SASL_AUTHENTICATE, "{authBytes: '%s'}", Session.bytes("\0a\0b"));
    s.send("the broker still answers", DESCRIBE_CLUSTER, "{}").ok();
  }

  static void scram(Session s) {
    describe(s, "nobody yet", "$a");
    alter(s, "two users", "", set("$a", 1, 4096) + "," + set("$b", 2, 16384));
    alter(s, "a second mechanism", "", set("$a", 2, 5000));
    alter(s, "a new password", "", set("$b", 2, 4097));
    describe(s, "some of them", "$a", "$b", "$c");
    describe(s, "one twice", "$a", "$b", "$a");
    describe(s, "an empty name", "");
    for (String all : new String[] {"null", "[]"}) {
      var listing = s.send("all as " + all, DESCRIBE_USER_SCRAM_CREDENTIALS, "{users: %s}", all);
      s.keepOwn(listing, "results", "user");
    }

    alter(s, "iterations out of range", "", set("$c", 1, 4095) + "," + set("$d", 1, 16385));
    alter(s, "unknown mechanisms", delete("$a", 3), set("$c", 0, 4096));
    alter(s, "no name", "", set("", 1, 4096) + "," + set("$e", 1, 4096));
    alter(s, "both mechanisms at once", "", set("$c", 1, 4096) + "," + set("$c", 2, 4096));
    alter(s, "deleted and set", delete("$a", 1), set("$a", 2, 4096));
    alter(s, "deleted twice", delete("$a", 1) + "," + delete("$a", 2), "");
    alter(s, "what is not there", delete("$b", 1) + "," + delete("$c", 1), "");
    alter(s, "nothing", "", "");
    describe(s, "after the refusals", "$a", "$b", "$c", "$d", "$e");

    alter(s, "deletions", delete("$a", 1) + "," + delete("$b", 2) + "," + delete("$e", 1), "");
    describe(s, "what is left", "$a", "$b", "$e");
    alter(s, "the last", delete("$a", 2), "");
  }

  private static void describe(Session s, String step, String... users) {
    String names = String.join("'}, {name: '", users);
    s.send(step, DESCRIBE_USER_SCRAM_CREDENTIALS, "{users: [{name: '%s'}]}", names);
  }

  private static void alter(Session s, String step, String deletions, String upsertions) {
    String json = "{deletions: [%s], upsertions: [%s]}";
    s.send(step, ALTER_USER_SCRAM_CREDENTIALS, json, deletions, upsertions);
    s.settle();
  }

  private static String set(String user, int mechanism, int iterations) {
    return "{name: '%s', mechanism: %d, iterations: %d, salt: '%s', saltedPassword: '%4$s'}"
        .formatted(user, mechanism, iterations, Session.bytes("x".repeat(32)));
  }

  private static String delete(String user, int mechanism) {
    return "{name: '%s', mechanism: %d}".formatted(user, mechanism);
  }
}
