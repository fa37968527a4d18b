package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import differential.Reply;
import differential.Session;
import java.util.List;
import org.apache.kafka.common.protocol.ApiKeys;

/** Requests that move leaders, replicas and nodes, as far as one node can show them. */
final class Operations {
  private static final String OTHER_CLUSTER = "'BBBBBBBBBBBBBBBBBBBBBA'";

  private Operations() {}

  static void reassignments(Session s) {
    ApiKeys api = ALTER_PARTITION_REASSIGNMENTS;
    createTopic(s, "$t", 1);
    String move = "{topics: [{name: '%s', partitions: [{partitionIndex: %d, replicas: %s}]}]}";
    s.send("to where it is", api, move, "$t", 0, "[1]").ok();
    for (String replicas : List.of("null", "[]", "[1, 1]", "[1, 7]", "[-1]")) {
      s.send("to " + replicas, api, move, "$t", 0, replicas);
    }
    s.send("an unknown partition", api, move, "$t", 7, "[1]");
    s.send("an unknown topic", api, move, "$absent", 0, "[1]");
    s.send("nothing", api, "{topics: []}");
    s.send("with the same factor", api, """
        {allowReplicationFactorChange: false,
         topics: [{name: '$t', partitions: [{replicas: [1]}, {replicas: [1, 7]}]}]}""");

    String list = "{topics: [{name: '%s', partitionIndexes: [0, 7]}]}";
    s.send("list all", LIST_PARTITION_REASSIGNMENTS, "{}").ok();
    s.send("list a topic", LIST_PARTITION_REASSIGNMENTS, list, "$t");
    s.send("list an unknown topic", LIST_PARTITION_REASSIGNMENTS, list, "$absent");
  }

  static void elections(Session s) {
    createTopic(s, "$t", 2);
    String json = "{electionType: %d, topicPartitions: [{topic: '%s', partitions: %s}]}";
    for (int type = 0; type <= 1; type++) {
      s.send("not needed", ELECT_LEADERS, json, type, "$t", "[1, 0]");
      s.send("unknown partitions", ELECT_LEADERS, json, type, "$t", "[7, -1]");
      s.send("an unknown topic", ELECT_LEADERS, json, type, "$absent", "[0]");
    }
    s.send("an unknown type", ELECT_LEADERS, json, 9, "$t", "[0]");
    s.send("nothing", ELECT_LEADERS, "{topicPartitions: []}");
    Reply all = s.send("everything", ELECT_LEADERS, "{topicPartitions: null}");
    s.keepOwn(all, "replicaElectionResults", "topic");
  }

  static void unregister(Session s) {
    s.send("an unknown broker", UNREGISTER_BROKER, "{brokerId: 77}");
    s.send("a negative id", UNREGISTER_BROKER, "{brokerId: -1}");
  }

  static void quorum(Session s) {
    String json = "{topics: [{topicName: '%s', partitions: [{partitionIndex: %d}]}]}";
    Reply reply = s.send("the metadata log", DESCRIBE_QUORUM, json, "__cluster_metadata", 0).ok();
    // Two equal clusters differ in these too.
    for (String field :
        List.of(
            "leaderEpoch", "highWatermark", "logEndOffset",
            "lastFetchTimestamp", "lastCaughtUpTimestamp")) {
      for (JsonNode parent : reply.json().findParents(field)) {
        ((ObjectNode) parent).put(field, parent.get(field).asLong() > 0 ? "positive" : "none");
      }
    }
    for (JsonNode voter : reply.json().findParents("replicaId")) {
      ((ObjectNode) voter).remove("replicaDirectoryId");
    }
    s.send("another partition", DESCRIBE_QUORUM, json, "__cluster_metadata", 1);
    s.send("another topic", DESCRIBE_QUORUM, json, "$t", 0);
    s.send("nothing", DESCRIBE_QUORUM, "{topics: []}");
  }

  static void voters(Session s) {
    String voter = "clusterId: %s, voterId: %d, voterDirectoryId: 'CCCCCCCCCCCCCCCCCCCCCA'";
    String add = "{" + voter + ", listeners: [{name: 'CONTROLLER', host: '127.0.0.1', port: 1}]}";
    String remove = "{" + voter + "}";
    s.send("add to another cluster", ADD_RAFT_VOTER, add, OTHER_CLUSTER, 77);
    s.send("add a negative id", ADD_RAFT_VOTER, add, "null", -1);
    s.send("remove from another cluster", REMOVE_RAFT_VOTER, remove, OTHER_CLUSTER, 77);
    s.send("remove a negative id", REMOVE_RAFT_VOTER, remove, "null", -1);
  }
}
