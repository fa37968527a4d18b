package differential.scenarios;

import static differential.Session.bytes;
import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Reply;
import differential.Session;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.apache.kafka.common.protocol.Errors;

/** A member of a classic group, which remembers what the coordinator has told it. */
final class Member {
  private final Session s;
  private final String group;
  private final String name;
  String id = "";
  int generation = -1;
  String instanceId;
  String protocolType = "test";
  List<String> protocols = List.of("range");
  String metadata;
  int sessionTimeoutMs = 120_000;
  int rebalanceTimeoutMs = 120_000;

  Member(Session s, String group, String name) {
    this.s = s;
    this.group = group;
    this.name = name;
    metadata = bytes("of " + name);
  }

  /** A second handle on this member, to be changed into a mistaken one. */
  Member copy() {
    Member copy = new Member(s, group, name);
    copy.id = id;
    copy.generation = generation;
    copy.instanceId = instanceId;
    return copy;
  }

  /** Sends one JoinGroup, whose reply may have to wait for other members. */
  Supplier<Reply> ask(String step) {
    String protocol = "{name: '%s', metadata: '" + metadata + "'}";
    Supplier<Reply> pending = s.aside(step, JOIN_GROUP, """
        {%s, sessionTimeoutMs: %d, rebalanceTimeoutMs: %d, protocolType: '%s', protocols: %s}""",
        identity(), sessionTimeoutMs, rebalanceTimeoutMs, protocolType,
        protocols.stream().map(protocol::formatted).toList());
    return () -> {
      Reply reply = pending.get();
      if (reply.isOk() || reply.has(Errors.MEMBER_ID_REQUIRED)) {
        id = reply.get("memberId").asText();
        generation = reply.get("generationId").asInt();
      }
      return reply;
    };
  }

  /** Joins as a client does, which from version 4 means asking for an id first. */
  Supplier<Reply> startJoin(String step) {
    if (id.isEmpty() && instanceId == null && s.version(JOIN_GROUP) >= 4) {
      ask(step + ", asking for an id").get();
    }
    return ask(step);
  }

  Reply join(String step) {
    return startJoin(step).get();
  }

  /** Sends SyncGroup, with an assignment for each of {@code assigned}. */
  Supplier<Reply> startSync(String step, Member... assigned) {
    String entry = "{memberId: '%s', assignment: '%s'}";
    List<String> assignments =
        Arrays.stream(assigned)
            .map(m -> entry.formatted(m.id, bytes("for " + m.name + " in " + generation)))
            .toList();
    return s.aside(step, SYNC_GROUP,
        "{%s, generationId: %d, protocolType: '%s', protocolName: '%s', assignments: %s}",
        identity(), generation, protocolType, protocols.get(0), assignments);
  }

  Reply sync(String step, Member... assigned) {
    return startSync(step, assigned).get();
  }

  /** Forms a stable group of one. */
  Member found() {
    join(name + " founds the group").ok();
    sync(name + " assigns to itself", this).ok();
    return this;
  }

  /** Goes through the rebalance that adds a second member to this leader's group. */
  void admit(Member other) {
    Supplier<Reply> joining = other.startJoin(other.name + " joins");
    awaitGroup(s, "the group rebalances", group, "PreparingRebalance", 2);
    join(name + " rejoins").ok();
    joining.get().ok();
    sync(name + " assigns", this, other).ok();
    other.sync(other.name + " syncs").ok();
  }

  Reply heartbeat(String step) {
    return s.send(step, HEARTBEAT, "{%s, generationId: %d}", identity(), generation);
  }

  Reply leave(String step) {
    String json = "{groupId: '%s', memberId: '%s', members: [{%s}]}";
    return s.send(step, LEAVE_GROUP, json, group, id, ids());
  }

  Reply commitOffset(String step, long offset) {
    return commit(s, step, identity() + ", generationIdOrMemberEpoch: " + generation, offset);
  }

  String identity() {
    return "groupId: '" + group + "', " + ids();
  }

  private String ids() {
    String instance = instanceId == null ? "null" : "'" + instanceId + "'";
    return "memberId: '%s', groupInstanceId: %s".formatted(id, instance);
  }
}
