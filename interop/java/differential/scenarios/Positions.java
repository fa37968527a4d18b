package differential.scenarios;

import static differential.Batch.T0;
import static differential.Batch.record;
import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.List;

/** Finding offsets by time or epoch, and moving a log's start. */
final class Positions {
  private Positions() {}

  static void lookUp(Session s) {
    createTopic(s, "$t", 2);
    everyKind(s, "empty", "$t");
    produce(s, "fill", "$t", 0, timed("none", 10, 30, 20)).ok();
    produce(s, "fill", "$t", 0, timed("gzip", 40, 70, 70)).ok();
    produce(s, "fill", "$t", 0, timed("none", 50, 70, 60)).ok();
    everyKind(s, "filled", "$t");
    for (int time : new int[] {10, 11, 20, 30, 31, 45, 70, 71}) {
      listOffset(s, "at time " + time, "$t", T0 + time);
    }
    deleteRecords(s, "move the start into a batch", "$t", 0, 2).ok();
    everyKind(s, "trimmed", "$t");
    deleteRecords(s, "delete all", "$t", 0, -1).ok();
    listOffset(s, "emptied: the earliest", "$t", -2);
    listOffset(s, "emptied: the latest", "$t", -1);

    createTopic(s, "$stamped", 1, "message.timestamp.type=LogAppendTime");
    produce(s, "fill", "$stamped", 0, timed("none", 10, 30, 20)).ok();
    everyKind(s, "stamped by the broker", "$stamped");

    listOffset(s, "an unknown topic", "$absent", -1);
    String json = "{replicaId: -1, isolationLevel: %d, topics: [{name: '$t', partitions: [%s]}]}";
    s.send("read committed", LIST_OFFSETS, json, 1, "{timestamp: -1}");
    s.send("one partition twice", LIST_OFFSETS, json, 0, "{timestamp: -1}, {timestamp: -2}");
    s.send("known and unknown partitions", LIST_OFFSETS, json, 0,
        "{partitionIndex: 7, timestamp: -1}, {partitionIndex: 1, timestamp: -1}");
    for (int epoch : new int[] {0, 1, -2}) {
      s.send("current leader epoch " + epoch, LIST_OFFSETS, json, 0,
          "{timestamp: -1, currentLeaderEpoch: " + epoch + "}");
    }
  }

  /** Time 0, and each negative time that has a meaning of its own, and one that has none. */
  private static void everyKind(Session s, String log, String topic) {
    for (int time = 0; time >= -7; time--) {
      listOffset(s, log + ": time " + time, topic, time);
    }
  }

  private static Batch timed(String codec, int a, int b, int c) {
    return Batch.of(
        codec, record(T0 + a, "k", "v"), record(T0 + b, "k", "v"), record(T0 + c, "k", "v"));
  }

  static void epochs(Session s) {
    createTopic(s, "$t", 1);
    epoch(s, "an empty log", "$t", "{leaderEpoch: 0}").ok();
    produce(s, "fill", "$t", 0, Batch.of("a", "b")).ok();
    for (int epoch : new int[] {0, 1, -1, -2}) {
      epoch(s, "the end of epoch " + epoch, "$t", "{leaderEpoch: " + epoch + "}");
      epoch(s, "current leader epoch " + epoch, "$t", "{currentLeaderEpoch: " + epoch + "}");
    }
    epoch(s, "an unknown topic", "$absent", "{}");
    epoch(s, "known and unknown partitions", "$t", "{partition: 7}, {partition: 0}");
    deleteRecords(s, "delete all", "$t", 0, -1).ok();
    epoch(s, "an emptied log", "$t", "{leaderEpoch: 0}");
  }

  private static Reply epoch(Session s, String step, String topic, String partitions) {
    String json = "{replicaId: -1, topics: [{topic: '%s', partitions: [%s]}]}";
    return s.send(step, OFFSET_FOR_LEADER_EPOCH, json, topic, partitions);
  }

  static void delete(Session s) {
    createTopic(s, "$t", 2);
    deleteRecords(s, "an empty log", "$t", 0, 0).ok();
    produce(s, "fill", "$t", 0, Batch.of("a", "b", "c", "d")).ok();
    for (int offset : new int[] {2, 2, 1, 5, -2, -1}) {
      deleteRecords(s, "before " + offset, "$t", 0, offset);
      listOffset(s, "the start after deleting before " + offset, "$t", -2);
    }
    produce(s, "offsets go on", "$t", 0, Batch.of("e"));
    deleteRecords(s, "an unknown topic", "$absent", 0, 0);
    s.send("known and unknown partitions", DELETE_RECORDS, """
        {timeoutMs: 30000, topics: [{name: '$t', partitions: [
          {partitionIndex: 7}, {partitionIndex: 1}, {partitionIndex: 0, offset: 5}]}]}""");
    deleteRecords(s, "an internal topic", "__consumer_offsets", 0, 0);
    for (String policy : List.of("compact", "compact,delete")) {
      String topic = "$" + policy.replace(',', '-');
      createTopic(s, topic, 1, "cleanup.policy=" + policy);
      produce(s, "fill", topic, 0, Batch.of("a", "b")).ok();
      deleteRecords(s, "with the policy " + policy, topic, 0, 1);
    }
  }
}
