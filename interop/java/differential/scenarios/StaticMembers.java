package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Reply;
import differential.Session;
import java.util.function.Supplier;

/** Members with an instance id, who may restart without a rebalance. */
final class StaticMembers {
  private StaticMembers() {}

  static void run(Session s) {
    if (s.version(JOIN_GROUP) < 5) {
      return;
    }
    createTopic(s, "$t", 1);
    Member a = instance(s, "a").found();
    Member oldB = instance(s, "b");
    a.admit(oldB);

    Member b = instance(s, "b");
    b.join("a follower restarts");
    b.sync("it gets its old assignment");
    a.heartbeat("without a rebalance");
    oldB.heartbeat("its old self heartbeats");
    oldB.sync("its old self syncs");
    oldB.commitOffset("its old self commits", 1);
    oldB.join("its old self rejoins");
    oldB.leave("its old self leaves");
    b.commitOffset("its new self commits", 2);

    a = instance(s, "a");
    a.join("the leader restarts");
    a.sync("the leader gets its old assignment");
    b.heartbeat("again without a rebalance");
    describeGroup(s, "both under new ids", "$g");

    Member mixed = b.copy();
    mixed.instanceId = "unknown";
    mixed.heartbeat("a known member with an unknown instance");
    mixed.join("it joins so");
    mixed.instanceId = "a";
    mixed.heartbeat("a known member with another's instance");
    mixed.instanceId = null;
    mixed.heartbeat("a known member without its instance");

    Member dynamic = new Member(s, "$g", "dynamic");
    Supplier<Reply> third = dynamic.startJoin("a dynamic member joins");
    awaitGroup(s, "rebalancing", "$g", "PreparingRebalance", 3);
    b = instance(s, "b");
    Supplier<Reply> restarting = b.startJoin("a follower restarts during the rebalance");
    String previous = mixed.id;
    s.until("its id has changed", r -> !r.json().toString().contains(previous), DESCRIBE_GROUPS,
        "{groups: ['$g']}");
    a.join("the leader rejoins");
    restarting.get();
    third.get();
    a.sync("the leader assigns", a, b, dynamic);

    instance(s, "unknown").leave("remove an unknown instance");
    instance(s, "b").leave("remove by instance id alone");
    b.heartbeat("the removed member is out");
    a.heartbeat("and the others rebalance");
    a.leave("a static member leaves");
    dynamic.leave("the last member leaves");
    describeGroup(s, "empty", "$g");
  }

  private static Member instance(Session s, String name) {
    Member member = new Member(s, "$g", name);
    member.instanceId = name;
    return member;
  }
}
