package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Reply;
import differential.Session;
import java.util.Base64;
import java.util.List;
import java.util.function.Supplier;
import org.apache.kafka.common.message.ConsumerProtocolSubscription;
import org.apache.kafka.common.protocol.MessageUtil;

/** Committed offsets. */
final class Offsets {
  private Offsets() {}

  private static final String OF_T = "[{name: '$t', partitionIndexes: [0, 1, 2]}]";

  static void stored(Session s) {
    createTopic(s, "$t", 3);
    createTopic(s, "$u", 1);
    fetchOffsets(s, "an unknown group", "$g", OF_T).ok();
    s.send("two topics", OFFSET_COMMIT, """
        {groupId: '$g', topics: [
          {name: '$u', partitions: [{committedOffset: 1, committedMetadata: null}]},
          {name: '$t', partitions: [
            {partitionIndex: 1, committedOffset: 5, committedLeaderEpoch: 3},
            {partitionIndex: 0, committedOffset: 7, committedMetadata: 'n\u00f6te'}]}]}""").ok();
    fetchOffsets(s, "read back", "$g", OF_T);
    fetchOffsets(s, "no topics", "$g", "[]");
    fetchOffsets(s, "unknown topics and partitions", "$g",
        "[{name: '$absent', partitionIndexes: [0]}, {name: '$u', partitionIndexes: [0, 7, -1]}]");
    all(s, "all of a group's");

    one(s, "backwards", "committedOffset: 2");
    one(s, "a negative offset", "committedOffset: -5");
    one(s, "the longest metadata", "committedMetadata: '" + "m".repeat(4096) + "'");
    one(s, "metadata too long",
        "committedOffset: 9, committedMetadata: '" + "m".repeat(4097) + "'");
    one(s, "one partition twice", "committedOffset: 3}, {committedOffset: 4");
    s.send("good and bad together", OFFSET_COMMIT, """
        {groupId: '$g', retentionTimeMs: 86400000, topics: [
          {name: '$absent', partitions: [{committedOffset: 1}]},
          {name: '$t', partitions: [
            {partitionIndex: 2, committedOffset: 8},
            {partitionIndex: 7}, {partitionIndex: -1}]}]}""");
    s.send("commit nothing", OFFSET_COMMIT, "{groupId: '$nothing', topics: []}");
    describeGroup(s, "which makes no group", "$nothing");
    commit(s, "a generation in an unknown group", "groupId: '$x', generationIdOrMemberEpoch: 1", 1);
    s.send("several groups, stable only", OFFSET_FETCH, """
        {requireStable: true, groupId: '$g', topics: %s,
         groups: [{groupId: '$x', topics: %s}, {groupId: '$g', topics: %s}]}""", OF_T, OF_T, OF_T);

    s.send("delete a topic", DELETE_TOPICS, "{timeoutMs: 30000, topics: [{name: '$u'}]}").ok();
    createTopic(s, "$u", 1);
    String ofU = "groupId: '$g', topics: [{name: '$u', partitionIndexes: [0]}]";
    s.until("its offsets go with it", reply -> reply.get("committedOffset").asLong() == -1,
        OFFSET_FETCH, "{%s, groups: [{%s}]}", ofU, ofU);
  }

  private static void one(Session s, String step, String fields) {
    String json = "{groupId: '$g', topics: [{name: '$t', partitions: [{%s}]}]}";
    s.send(step, OFFSET_COMMIT, json, fields);
    fetchOffsets(s, "after: " + step, "$g", "[{name: '$t', partitionIndexes: [0]}]");
  }

  private static void all(Session s, String step) {
    if (s.version(OFFSET_FETCH) >= 2) {
      fetchOffsets(s, step, "$g", "null");
    }
  }

  static void ofMembers(Session s) {
    createTopic(s, "$t", 3);
    Member a = new Member(s, "$g", "a");
    a.join("a joins").ok();
    a.commitOffset("before the assignment", 1);
    a.sync("a assigns", a).ok();
    a.commitOffset("in a stable group", 2).ok();
    commit(s, "from outside, while it has members", "groupId: '$g'", 3);
    Member wrong = a.copy();
    wrong.generation++;
    wrong.commitOffset("from a future generation", 4);
    wrong.generation = -1;
    wrong.commitOffset("without a generation", 5);
    wrong = a.copy();
    wrong.id = "stranger";
    wrong.commitOffset("from an unknown member", 6);
    fetchOffsets(s, "only the member's commit counts", "$g", OF_T);

    Member b = new Member(s, "$g", "b");
    Supplier<Reply> joining = b.startJoin("b joins");
    awaitGroup(s, "rebalancing", "$g", "PreparingRebalance", 2);
    a.commitOffset("while the group prepares to rebalance", 7);
    Member old = a.copy();
    a.join("a rejoins").ok();
    joining.get();
    old.commitOffset("from the past generation", 8);
    a.leave("a leaves");
    b.leave("b leaves");
    a.commitOffset("after leaving", 9);
    fetchOffsets(s, "offsets outlive the members", "$g", OF_T);
    commit(s, "from outside, once it is empty", "groupId: '$g'", 10);
    all(s, "what is stored at the end");
  }

  static void deleted(Session s) {
    createTopic(s, "$t", 2);
    createTopic(s, "$u", 1);
    delete(s, "an unknown group", "$g", "$t");
    delete(s, "no group id", "", "$t");
    commit(s, "commit", "groupId: '$g'", 1).ok();
    delete(s, "an unknown topic", "$g", "$absent");
    delete(s, "committed, uncommitted and unknown partitions", "$g", "$t");
    all(s, "nothing is left");

    Member consumer = new Member(s, "$g", "a");
    consumer.protocolType = "consumer";
    var subscription = new ConsumerProtocolSubscription().setTopics(List.of(s.name("$t")));
    byte[] metadata = MessageUtil.toVersionPrefixedBytes((short) 3, subscription);
    consumer.metadata = Base64.getEncoder().encodeToString(metadata);
    consumer.found().commitOffset("a consumer commits", 2).ok();
    delete(s, "a subscribed topic", "$g", "$t");
    delete(s, "a topic that is not subscribed", "$g", "$u");
    all(s, "the subscribed topic's offset stays");
    consumer.leave("the consumer leaves").ok();
    delete(s, "once the group is empty", "$g", "$t");
    all(s, "now it is gone");

    new Member(s, "$other", "b").found();
    delete(s, "a live group of another protocol type", "$other", "$t");
  }

  private static void delete(Session s, String step, String group, String topic) {
    s.send(step, OFFSET_DELETE, """
        {groupId: '%s', topics: [{name: '%s', partitions: [
          {partitionIndex: 0}, {partitionIndex: 1}, {partitionIndex: 7}]}]}""", group, topic);
  }
}
