package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Reply;
import differential.Session;
import java.util.List;

/** The consumer group protocol (KIP-848). */
final class ConsumerGroups {
  private ConsumerGroups() {}

  static final int GROUP = 32;

  /** Makes a group assign at every change, so that its epochs do not depend on time. */
  static void assignAtOnce(Session s, String group) {
    String setting = configs("consumer.assignment.interval.ms=0");
    Configs.alter(s, "assign at once", INCREMENTAL_ALTER_CONFIGS, GROUP, group, setting).ok();
  }

  static Reply describe(Session s, String step) {
    return s.send(step, CONSUMER_GROUP_DESCRIBE, "{groupIds: ['$g']}");
  }

  /** Member a of the group "$g", which has both partitions of "$t" in epoch 2. */
  private static ConsumerMember found(Session s, String extra) {
    createTopic(s, "$t", 2);
    assignAtOnce(s, "$g");
    ConsumerMember a = new ConsumerMember(s, "$g", "a");
    a.extra = extra;
    a.join("a founds the group", "$t").ok();
    return a;
  }

  /** Adds b, which gets the second partition in epoch 3. */
  private static ConsumerMember admit(Session s, ConsumerMember a) {
    ConsumerMember b = new ConsumerMember(s, "$g", "b");
    b.join("b joins", "$t").ok();
    a.beat("a is told to give one up").ok();
    describe(s, "a is revoking");
    b.beat("b still waits").ok();
    a.beat("a has given it up").ok();
    b.beat("b gets it").ok();
    return b;
  }

  static void lifecycle(Session s) {
    ConsumerMember a = found(s, ", rackId: 'r1'");
    a.send("nothing has changed", a.epoch, "");
    ConsumerMember b = admit(s, a);
    describe(s, "stable");
    s.send("grow the topic", CREATE_PARTITIONS,
        "{timeoutMs: 30000, topics: [{name: '$t', count: 3, assignments: null}]}").ok();
    b.beat("b must trade its partition");
    b.beat("b gets the new one");
    a.beat("a gets b's old one");
    a.send("a names a topic that does not exist", a.epoch, ", subscribedTopicNames: ['$t', '$u']");
    createTopic(s, "$u", 1);
    a.beat("a gets it once it does");
    s.send("delete it", DELETE_TOPICS,
        "{timeoutMs: 30000, topicNames: ['$u'], topics: [{name: '$u'}]}").ok();
    a.beat("a loses it");
    a.beat("a says so");
    a.send("a unsubscribes", a.epoch, ", subscribedTopicNames: []");
    describe(s, "a has no topics");
    a.leave("a leaves");
    describe(s, "the target is out of date");
    b.beat("b gets all");
    b.leave("b leaves");
    describe(s, "empty");
    a.join("a comes back", "$t");
  }

  static void epochs(Session s) {
    ConsumerMember a = found(s, "");
    String both = a.owned;
    ConsumerMember b = admit(s, a);
    String full = ", rebalanceTimeoutMs: 120000, subscribedTopicNames: ['$t'], topicPartitions: ";
    a.send("a repeats a heartbeat whose reply was lost", 2, full + a.owned).ok();
    a.send("the previous epoch, with another's partition", 2, full + both);
    a.send("the previous epoch, without partitions", 2, "");
    a.send("an older epoch", 1, full + a.owned);
    a.send("a newer epoch", 4, full + a.owned);
    a.join("a joins again", "$t");
    ConsumerMember c = new ConsumerMember(s, "$g", "c");
    c.send("a stranger", 3, "");
    c.leave("a stranger leaves");

    b.send("b has no patience", b.epoch, ", rebalanceTimeoutMs: 1");
    b.send("b is to give up its partition", b.epoch, ", subscribedTopicNames: []");
    s.until("b is removed", r -> r.get("members").size() == 1, CONSUMER_GROUP_DESCRIBE,
        "{groupIds: ['$g']}");
    b.beat("b is late");
    a.beat("a gets all");
  }

  static void mistakes(Session s) {
    String join = "rebalanceTimeoutMs: 9000, subscribedTopicNames: [], topicPartitions: []";
    for (String wrong :
        List.of(
            "groupId: ''", "groupId: ' '", "memberEpoch: 1", "memberEpoch: -1", "memberEpoch: -2",
            "memberEpoch: -3", "memberEpoch: -2, instanceId: 'i'", "memberEpoch: 1, memberId: ''",
            "instanceId: ''", "rackId: ''", "rebalanceTimeoutMs: -1", "topicPartitions: null",
            "topicPartitions: [{partitions: [0]}]", "subscribedTopicNames: null",
            "serverAssignor: 'sticky'", "serverAssignor: ''")) {
      s.send(wrong, CONSUMER_GROUP_HEARTBEAT, "{groupId: '$g', memberId: 'a', %s, %s}", join, wrong);
    }
    describe(s, "none of that made a group");
    s.send("no member id", CONSUMER_GROUP_HEARTBEAT, "{groupId: '$g', %s}", join);
    describe(s, "version 0 was given one");
  }

  static void staticMembers(Session s) {
    ConsumerMember a = found(s, ", instanceId: 'one'");
    ConsumerMember b = admit(s, a);
    ConsumerMember next = new ConsumerMember(s, "$g", "a2");
    next.extra = a.extra;
    next.join("a twin", "$t");
    a.send("a leaves for a while", -2, "");
    describe(s, "its partition waits");
    a.send("a is away", 3, "");
    next.join("its successor", "$t").ok();
    b.beat("b notices nothing");
    a.send("a is fenced", 3, "");
    a.leave("a cannot take its successor along");
    b.send("an unknown instance", b.epoch, ", instanceId: 'two'");
    describe(s, "the successor has the partition");
    s.send("an operator removes members", LEAVE_GROUP, """
        {groupId: '$g', members: [{groupInstanceId: 'one'}, {groupInstanceId: 'two'},
         {memberId: 'b'}, {memberId: 'c'}]}""");
    describe(s, "nobody is left");
  }

  /** Kafka matches in the background, so only the results are compared, without their epochs. */
  static void patterns(Session s) {
    createTopic(s, "$t1", 1);
    createTopic(s, "$t2x", 1);
    int count = 0;
    for (String regex : List.of("$t\\\\d", "^$t[12]\\\\pL", "(?i)\\\\Q$\\\\ET1|$t2", "[", "(?=a)")) {
      String group = "$g" + count++;
      assignAtOnce(s, group);
      String json = """
          {groupId: '%s', memberId: 'a', rebalanceTimeoutMs: 9000, topicPartitions: [],
           subscribedTopicRegex: '%s'}""";
      Reply reply = s.until(regex, r -> !r.isOk() || !r.get("topicPartitions").isEmpty(),
          CONSUMER_GROUP_HEARTBEAT, json, group, regex);
      reply.json().remove("memberEpoch");
    }
  }

  static void offsets(Session s) {
    ConsumerMember a = found(s, "");
    ConsumerMember b = admit(s, a);
    for (int epoch = 1; epoch <= 4; epoch++) {
      a.commit("a's own partition in epoch " + epoch, epoch, 0);
      a.commit("a's former partition in epoch " + epoch, epoch, 1);
      b.commit("b's new partition in epoch " + epoch, epoch, 1);
      a.fetch("a fetches in epoch " + epoch, epoch);
    }
    ConsumerMember c = new ConsumerMember(s, "$g", "c");
    c.commit("a stranger commits", 3, 0);
    c.fetch("a stranger fetches", 3);
    commit(s, "an operator commits", "groupId: '$g'", 6);
    fetchOffsets(s, "an operator fetches", "$g", ConsumerMember.BOTH);
    String delete = "{groupId: '$g', topics: [{name: '$t', partitions: [{partitionIndex: 0}]}]}";
    s.send("delete an offset in use", OFFSET_DELETE, delete);
    a.leave("a leaves");
    b.leave("b leaves");
    s.send("delete it now", OFFSET_DELETE, delete);
    commit(s, "an operator commits now", "groupId: '$g'", 6);
    describe(s, "it is still a consumer group");
  }

  static void admin(Session s) {
    ConsumerMember a = found(s, "");
    new Member(s, "$classic", "c").found();
    for (String filter :
        List.of("", "typesFilter: ['Consumer']", "statesFilter: ['stable', 'Assigning']")) {
      s.keepOwn(s.send("list " + filter, LIST_GROUPS, "{%s}", filter), "groups", "groupId");
    }
    describeGroup(s, "describe it as a classic group", "$g");
    s.send("describe several", CONSUMER_GROUP_DESCRIBE, """
        {groupIds: ['$g', '$classic', '$absent', '', '$g'], includeAuthorizedOperations: true}""");
    s.send("describe none", CONSUMER_GROUP_DESCRIBE, "{groupIds: []}");
    s.send("delete it in use", DELETE_GROUPS, "{groupsNames: ['$g']}");
    a.leave("a leaves");
    s.send("delete it", DELETE_GROUPS, "{groupsNames: ['$g']}");
    describe(s, "it is gone");
  }

  static void settings(Session s) {
    String keys = """
        ['consumer.session.timeout.ms', 'consumer.heartbeat.interval.ms',
         'consumer.assignment.interval.ms']""";
    Configs.describe(s, "the defaults", GROUP, "$g", keys);
    for (String setting :
        List.of(
            "consumer.session.timeout.ms=50000", "consumer.session.timeout.ms=60001",
            "consumer.session.timeout.ms=x", "consumer.heartbeat.interval.ms=0",
            "consumer.heartbeat.interval.ms=15000", "consumer.heartbeat.interval.ms=15001",
            "consumer.assignment.interval.ms=-1", "consumer.assignment.interval.ms=15001",
            "retention.ms=5")) {
      Configs.alter(s, setting, INCREMENTAL_ALTER_CONFIGS, GROUP, "$g", configs(setting));
    }
    Configs.describe(s, "what was accepted", GROUP, "$g", keys);
    s.keepOwn(s.send("list", LIST_CONFIG_RESOURCES, "{resourceTypes: [32]}"),
        "configResources", "resourceName");
    new ConsumerMember(s, "$g", "a").join("a member is told the interval", "$t");
    String good = configs("consumer.session.timeout.ms=55000");
    Configs.alter(s, "no name", INCREMENTAL_ALTER_CONFIGS, GROUP, "", good);
    Configs.describe(s, "describe no name", GROUP, "", keys);
    Configs.alter(s, "replace", ALTER_CONFIGS, GROUP, "$g", good);
    Configs.describe(s, "what is left", GROUP, "$g", keys);
  }
}
