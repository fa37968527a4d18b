package differential.scenarios;

import static differential.scenarios.ConsumerGroups.describe;
import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Session;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Assignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.internals.ConsumerProtocol;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.utils.Utils;

/** Groups that move between the classic protocol and the consumer protocol. */
final class Migration {
  private Migration() {}

  static void live(Session s) {
    Member c = found(s, null);
    // Its id sorts after any that a coordinator makes.
    ConsumerMember n = new ConsumerMember(s, "$g", "~n");
    n.join("n joins", "$t").ok();
    describe(s, "upgraded");
    c.heartbeat("c is told to join");
    owns(s, c, 0, 1).join("c joins with both").ok();
    c.sync("c is to give one up").ok();
    c.commitOffset("c commits", 3);
    n.beat("n waits");
    c.heartbeat("c is told to join again");
    owns(s, c, 0).join("c joins with one").ok();
    c.sync("c keeps it").ok();
    c.heartbeat("c is at rest");
    n.beat("n gets the other");
    describe(s, "stable");

    Member stale = c.copy();
    stale.generation--;
    stale.heartbeat("a heartbeat in the last generation");
    stale.sync("a sync in the last generation");
    stale.commitOffset("a commit in the last generation", 4);
    c.copy().sync("a sync with another protocol type");
    Member modern = new Member(s, "$g", "n");
    modern.id = "~n";
    modern.generation = n.epoch;
    modern.heartbeat("a classic heartbeat of n");
    new Member(s, "$g", "x").ask("a member that is no consumer").get();

    n.leave("n leaves").ok();
    describe(s, "downgraded");
    c.heartbeat("c is told to join once more");
    c.commitOffset("c commits in its generation", 5);
    c.join("c leads again").ok();
    fetchOffsets(s, "the offsets have stayed", "$g", "null");
  }

  static void refused(Session s) {
    found(s, ByteBuffer.wrap(new byte[] {1}));
    new ConsumerMember(s, "$g", "n").join("an assignor's own data would be lost", "$t");
    new ConsumerMember(s, "$g", "n").send("a heartbeat that is no join", 1, "");
    new Member(s, "$other", "x").found();
    new ConsumerMember(s, "$other", "n").join("the members are no consumers", "$t");
  }

  static void empty(Session s) {
    createTopic(s, "$t", 1);
    commit(s, "a commit makes a group", "groupId: '$g'", 4).ok();
    ConsumerMember n = new ConsumerMember(s, "$g", "n");
    n.join("n joins", "$t").ok();
    n.leave("n leaves").ok();
    new Member(s, "$g", "c").found().leave("c leaves").ok();
    describe(s, "it is classic");
    n.join("n joins again", "$t").ok();
    fetchOffsets(s, "the offsets have stayed", "$g", "null");
  }

  /** A classic group whose one member reads both partitions of "$t". */
  private static Member found(Session s, ByteBuffer userData) {
    createTopic(s, "$t", 2);
    ConsumerGroups.assignAtOnce(s, "$g");
    Member c = new Member(s, "$g", "c");
    c.protocolType = "consumer";
    owns(s, c).join("c founds the group").ok();
    var both = ConsumerProtocol.serializeAssignment(new Assignment(partitions(s, 0, 1), userData));
    s.send("c assigns to itself", SYNC_GROUP, """
        {groupId: '$g', memberId: '%s', generationId: %d, protocolType: 'consumer',
         protocolName: 'range', assignments: [{memberId: '%s', assignment: '%s'}]}""",
        c.id, c.generation, c.id, base64(both)).ok();
    return c;
  }

  private static Member owns(Session s, Member member, int... owned) {
    var subscription = new Subscription(List.of(s.name("$t")), null, partitions(s, owned));
    member.metadata = base64(ConsumerProtocol.serializeSubscription(subscription));
    return member;
  }

  private static List<TopicPartition> partitions(Session s, int... indexes) {
    return Arrays.stream(indexes).mapToObj(i -> new TopicPartition(s.name("$t"), i)).toList();
  }

  private static String base64(ByteBuffer bytes) {
    return Base64.getEncoder().encodeToString(Utils.toArray(bytes));
  }
}
