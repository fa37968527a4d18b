package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Session;

/** Finding, listing, describing and deleting groups. */
final class GroupAdmin {
  private GroupAdmin() {}

  static void find(Session s) {
    String json = "{keyType: %d, key: '%s', coordinatorKeys: [%s]}";
    s.send("a group", FIND_COORDINATOR, json, 0, "$g", "'$g'").ok();
    s.send("no name", FIND_COORDINATOR, json, 0, "", "''");
    s.send("several, one twice", FIND_COORDINATOR, json, 0, "$g", "'$b', '$a', '$b'");
    s.send("none", FIND_COORDINATOR, json, 0, "$g", "");
    s.send("an unknown kind of key", FIND_COORDINATOR, json, 9, "$g", "'$g'");
  }

  static void run(Session s) {
    createTopic(s, "$t", 1);
    new Member(s, "$stable", "a").found();
    new Member(s, "$joined", "b").join("b joins").ok();
    awaitGroup(s, "b's group is stored", "$joined", "CompletingRebalance", 1);
    Member gone = new Member(s, "$empty", "c").found();
    gone.commitOffset("c commits", 3).ok();
    gone.leave("c leaves").ok();
    commit(s, "a commit makes a group", "groupId: '$simple'", 4).ok();

    list(s, "all groups", "{}");
    list(s, "by state", "{statesFilter: ['Stable', 'CompletingRebalance']}");
    list(s, "by state in another case", "{statesFilter: ['EMPTY']}");
    list(s, "by an unknown state", "{statesFilter: ['Bored']}");
    list(s, "by type", "{typesFilter: ['Classic']}");
    list(s, "by another type", "{typesFilter: ['consumer']}");
    list(s, "by an unknown type", "{typesFilter: ['other']}");

    s.send("describe all", DESCRIBE_GROUPS,
        "{groups: ['$stable', '$joined', '$empty', '$simple', '$absent']}");
    s.send("describe with operations", DESCRIBE_GROUPS,
        "{groups: ['$stable', '$absent'], includeAuthorizedOperations: true}");
    s.send("describe one twice", DESCRIBE_GROUPS, "{groups: ['$empty', '$empty']}");
    s.send("describe none", DESCRIBE_GROUPS, "{groups: []}");

    s.send("delete all", DELETE_GROUPS,
        "{groupsNames: ['$stable', '$joined', '$empty', '$absent']}");
    s.send("delete again", DELETE_GROUPS, "{groupsNames: ['$empty']}");
    s.send("delete one twice", DELETE_GROUPS, "{groupsNames: ['$simple', '$simple']}");
    list(s, "what is left", "{}");
    fetchOffsets(s, "a deleted group's offsets are gone", "$empty", "null");
    new Member(s, "$empty", "d").join("its namesake starts afresh");
  }

  /** Nobody can join the group whose name is empty, but it can hold offsets. */
  static void nameless(Session s) {
    createTopic(s, "$t", 1);
    commit(s, "commit", "groupId: ''", 6);
    fetchOffsets(s, "fetch", "", "[{name: '$t', partitionIndexes: [0]}]");
    describeGroup(s, "describe", "");
    s.send("delete", DELETE_GROUPS, "{groupsNames: ['']}");
    describeGroup(s, "describe once it is gone", "");
  }

  private static void list(Session s, String step, String json) {
    s.keepOwn(s.send(step, LIST_GROUPS, json), "groups", "groupId");
  }
}
