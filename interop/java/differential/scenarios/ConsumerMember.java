package differential.scenarios;

import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Reply;
import differential.Session;

/** A member in the consumer protocol, which remembers what the coordinator has told it. */
final class ConsumerMember {
  static final String BOTH = "[{name: '$t', partitionIndexes: [0, 1]}]";

  private final Session s;
  private final String group;
  private final String id;
  int epoch;
  String owned = "[]";
  /** Further fields of each heartbeat. */
  String extra = "";

  ConsumerMember(Session s, String group, String id) {
    this.s = s;
    this.group = group;
    this.id = id;
  }

  /** Joins with the range assignor, whose result does not depend on who wrote it. */
  Reply join(String step, String... topics) {
    return send(step, 0, """
        , rebalanceTimeoutMs: 120000, serverAssignor: 'range', topicPartitions: [],
        subscribedTopicNames: ['%s']""".formatted(String.join("', '", topics)));
  }

  /** Says that it owns what it was last given. */
  Reply beat(String step) {
    return send(step, epoch, ", topicPartitions: " + owned);
  }

  Reply leave(String step) {
    return send(step, -1, "");
  }

  Reply send(String step, int withEpoch, String fields) {
    Reply reply = s.send(step, CONSUMER_GROUP_HEARTBEAT,
        "{groupId: '%s', memberId: '%s', memberEpoch: %d%s%s}", group, id, withEpoch, extra, fields);
    if (reply.isOk()) {
      epoch = reply.get("memberEpoch").asInt();
      if (!reply.get("assignment").isNull()) {
        owned = reply.get("topicPartitions").toString();
      }
    }
    return reply;
  }

  Reply commit(String step, int withEpoch, int partition) {
    return s.send(step, OFFSET_COMMIT, """
        {groupId: '%s', memberId: '%s', generationIdOrMemberEpoch: %d,
         topics: [{name: '$t', partitions: [{partitionIndex: %d, committedOffset: 5}]}]}""",
        group, id, withEpoch, partition);
  }

  Reply fetch(String step, int withEpoch) {
    return s.send(step, OFFSET_FETCH, """
        {groupId: '%s', topics: %s,
         groups: [{groupId: '%s', memberId: '%s', memberEpoch: %d, topics: %s}]}""",
        group, BOTH, group, id, withEpoch, BOTH);
  }
}
