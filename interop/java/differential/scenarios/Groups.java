package differential.scenarios;

import static differential.Session.bytes;
import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Reply;
import differential.Session;
import java.util.List;
import java.util.function.Supplier;

/** The classic group protocol, with dynamic members. */
final class Groups {
  private Groups() {}

  static void lifecycle(Session s) {
    Member a = new Member(s, "$g", "a");
    Member b = new Member(s, "$g", "b");
    a.join("a joins").ok();
    // Kafka answers the join before it has stored the new group.
    awaitGroup(s, "awaiting the assignment", "$g", "CompletingRebalance", 1);
    a.heartbeat("a heartbeat before the assignment");
    a.join("a repeats its join before the assignment");
    a.sync("a assigns", a).ok();
    a.sync("a syncs again");
    a.heartbeat("a heartbeat in a stable group");
    describeGroup(s, "stable with one", "$g");

    Supplier<Reply> joining = b.startJoin("b joins");
    awaitGroup(s, "rebalancing", "$g", "PreparingRebalance", 2);
    a.heartbeat("a learns of the rebalance");
    a.sync("a syncs during the rebalance");
    a.join("a rejoins").ok();
    joining.get().ok();
    Supplier<Reply> syncing = b.startSync("b waits for its assignment");
    a.sync("a assigns to both", a, b);
    syncing.get();
    describeGroup(s, "stable with two", "$g");

    b.join("a follower rejoins unchanged");
    a.heartbeat("which starts no rebalance");
    b.metadata = bytes("changed");
    joining = b.startJoin("a follower rejoins with other metadata");
    awaitGroup(s, "which starts a rebalance", "$g", "PreparingRebalance", 2);
    a.join("a rejoins for b's change");
    joining.get();
    a.sync("a assigns nothing to b", a);
    b.sync("b gets nothing");

    joining = a.startJoin("the leader rejoins unchanged");
    awaitGroup(s, "which starts a rebalance too", "$g", "PreparingRebalance", 2);
    b.join("b rejoins for the leader");
    joining.get();
    a.leave("the leader leaves without assigning");
    b.sync("b gets no assignment");
    b.join("b takes the lead");
    b.sync("b assigns", b);
    a.heartbeat("a heartbeat after leaving");
    b.leave("the last member leaves");
    b.leave("it leaves again");
    describeGroup(s, "empty", "$g");
    Member c = new Member(s, "$g", "c");
    c.protocolType = "another";
    c.join("an empty group takes another protocol type");
  }

  static void mistakes(Session s) {
    Member nameless = new Member(s, "", "x");
    nameless.ask("join without a group id").get();
    everyRequest(nameless, "no group id");
    Member stranger = new Member(s, "$absent", "x");
    stranger.id = "stranger";
    stranger.ask("join an unknown group with an id").get();
    everyRequest(stranger, "an unknown group");
    describeGroup(s, "that made no group", "$absent");

    Member a = new Member(s, "$g", "a").found();
    for (int timeoutMs : new int[] {5_999, 1_800_001, -1}) {
      Member m = new Member(s, "$g", "x");
      m.sessionTimeoutMs = timeoutMs;
      m.ask("a session timeout of " + timeoutMs).get();
    }
    Member unknown = a.copy();
    unknown.id = "stranger";
    unknown.ask("join with an unknown id").get();
    everyRequest(unknown, "an unknown member");
    everyRequest(new Member(s, "$g", "x"), "no member id");
    for (int off : new int[] {-1, 1}) {
      Member stale = a.copy();
      stale.generation += off;
      stale.heartbeat("heartbeat, the generation off by " + off);
      stale.sync("sync, the generation off by " + off);
    }
    Member confused = a.copy();
    confused.protocols = List.of("other");
    confused.sync("sync with another protocol");
    confused = a.copy();
    confused.protocolType = "other";
    confused.sync("sync with another protocol type");
    a.heartbeat("none of that disturbed the group").ok();

    if (s.version(JOIN_GROUP) >= 4) {
      Member pending = new Member(s, "$g", "x");
      pending.ask("get an id without joining").get();
      everyRequest(pending, "a pending member");
      pending.ask("join after leaving").get();
      describeGroup(s, "after the pending member left", "$g");
    }
    if (s.version(LEAVE_GROUP) >= 3) {
      s.send("nobody leaves", LEAVE_GROUP, "{groupId: '$g', members: []}");
      s.send("a stranger and a member leave", LEAVE_GROUP,
          "{groupId: '$g', members: [{memberId: 'stranger'}, {memberId: '%s', reason: 'done'}]}",
          a.id);
    }
  }

  private static void everyRequest(Member member, String mistake) {
    member.heartbeat("heartbeat, " + mistake);
    member.sync("sync, " + mistake);
    member.leave("leave, " + mistake);
  }

  static void protocols(Session s) {
    Member founder = new Member(s, "$new", "x");
    founder.protocols = List.of();
    founder.ask("found a group without protocols").get();
    founder = new Member(s, "$new", "x");
    founder.protocolType = "";
    founder.ask("found a group without a protocol type").get();

    Member a = new Member(s, "$g", "a");
    a.protocols = List.of("sticky", "range");
    a.found();
    Member x = new Member(s, "$g", "x");
    x.protocolType = "other";
    x.ask("another protocol type").get();
    x = new Member(s, "$g", "x");
    x.protocols = List.of("other");
    x.ask("no protocol in common").get();

    Member b = new Member(s, "$g", "b");
    b.protocols = List.of("other", "range");
    Supplier<Reply> joining = b.startJoin("b shares only a's second choice");
    awaitGroup(s, "rebalancing", "$g", "PreparingRebalance", 2);
    a.join("a rejoins");
    joining.get();

    b.protocols = List.of("range", "sticky");
    joining = b.startJoin("b votes against a");
    awaitGroup(s, "rebalancing again", "$g", "PreparingRebalance", 2);
    Member c = new Member(s, "$g", "c");
    c.protocols = List.of("range");
    Supplier<Reply> third = c.startJoin("c leaves no choice");
    awaitGroup(s, "rebalancing with three", "$g", "PreparingRebalance", 3);
    a.join("a rejoins, outvoted");
    joining.get();
    third.get();
  }

  static void timeouts(Session s) {
    Member silent = new Member(s, "$silent", "silent");
    silent.sessionTimeoutMs = 6_000;
    silent.found();

    // Version 0 has no rebalance timeout, and uses the session's.
    Member slow = new Member(s, "$g", "slow");
    Member b = new Member(s, "$g", "b");
    for (Member member : List.of(slow, b)) {
      member.rebalanceTimeoutMs = 6_000;
      member.sessionTimeoutMs = s.version(JOIN_GROUP) == 0 ? 6_000 : 120_000;
    }
    slow.found();
    b.join("the rebalance ends without the member that did not rejoin");
    b.sync("b assigns", b);
    slow.heartbeat("the slow member is out");

    awaitGroup(s, "a silent member's session ends", "$silent", "Empty", 0);
    silent.heartbeat("the silent member is out");
  }
}
