package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.List;
import java.util.function.Predicate;
import org.apache.kafka.common.Uuid;

/** What a transaction's coordinator answers, in each of its states. */
final class Transactions {
  private Transactions() {}

  static final int MINUTE_MS = 60_000;

  static void find(Session s) {
    Transactor.start(s, "$x", MINUTE_MS);
    // A broker that has this coordinator starts it on first use.
    Predicate<Reply> shares = reply -> reply.isOk() || !s.serves(SHARE_FETCH);
    s.until("find a share's coordinator", shares, FIND_COORDINATOR,
        "{keyType: 2, coordinatorKeys: ['%s']}", "$g:" + new Uuid(1, 1) + ":0");
    s.send("its topic", DESCRIBE_CONFIGS, """
        {resources: [{resourceType: 2, resourceName: '__transaction_state', configurationKeys:
          ['cleanup.policy', 'compression.type', 'segment.bytes', 'unclean.leader.election.enable']}]}""");
  }

  static void init(Session s) {
    createTopic(s, "$t", 1);
    Transactor first = Transactor.start(s, "$x", MINUTE_MS);
    Transactor nobody = new Transactor(s, "$x", -1, -1);
    first.describe("a new id");
    for (int timeoutMs : List.of(0, -1, 900_001)) {
      nobody.init("a timeout of " + timeoutMs, timeoutMs);
    }
    Transactor second = nobody.as(nobody.init("a second producer", 900_000).ok());
    // Before version 3 a producer cannot say who it is.
    if (s.version(INIT_PRODUCER_ID) >= 3) {
      first.init("the first comes back", MINUTE_MS);
      Transactor bumped = second.as(second.init("the second raises its epoch", MINUTE_MS).ok());
      second.init("it asks again", MINUTE_MS);
      bumped.inEpoch(9).init("an epoch from the future", MINUTE_MS);
      new Transactor(s, "$x", bumped.id() + 99_999, bumped.epoch()).init("another id", MINUTE_MS);
      new Transactor(s, "$y", bumped.id(), 5).init("an unknown transactional id", MINUTE_MS);
      bumped.add("begin", "[0]").ok();
      second = bumped.as(bumped.init("it gives up its transaction", MINUTE_MS).ok());
      second.describe("after it gave up");
    }
    second.add("begin", "[0]").ok();
    second.send("write", 0, 0, "lost").ok();
    nobody.init("a third producer takes over", MINUTE_MS).ok();
    second.describe("after the takeover");
    second.send("the old one writes on", 0, 1, "late");
    second.end("the old one commits", true);
    fetchAll(s, "what was stored", "$t").ok();
  }

  static void addPartitions(Session s) {
    createTopic(s, "$t", 3);
    Transactor old = Transactor.start(s, "$x", MINUTE_MS);
    Transactor x = Transactor.start(s, "$x", MINUTE_MS);
    x.add("an unknown partition among others", "[0, 7]");
    x.describe("nothing was added");
    old.add("an old epoch", "[0]");
    new Transactor(s, "$x", x.id() + 99_999, x.epoch()).add("another id", "[0]");
    new Transactor(s, "$y", x.id(), 0).add("an unknown transactional id", "[0]");
    new Transactor(s, "", x.id(), 0).add("an empty transactional id", "[0]");
    x.enlist("verify before the beginning", "[0]", true);
    x.add("two partitions", "[0, 1]").ok();
    x.add("one of them again", "[1]").ok();
    x.enlist("verify", "[1, 2]", true);
    old.enlist("verify for an old epoch", "[1]", true);
    x.describe("what was added");
    x.end("commit", true).ok();
  }

  /** Each verdict, from the present epoch and the one before, in each state. */
  static void end(Session s) {
    createTopic(s, "$t", 1);
    for (String state : List.of("empty", "ongoing", "committed", "aborted")) {
      for (int behind : List.of(0, 1, 2)) {
        for (boolean commit : List.of(true, false)) {
          String name = "%s-%d-%b".formatted(state, behind, commit);
          Transactor.start(s, "$" + name, MINUTE_MS);
          Transactor.start(s, "$" + name, MINUTE_MS);
          Transactor x = Transactor.start(s, "$" + name, MINUTE_MS);
          if (!state.equals("empty")) {
            x.add("begin", "[0]").ok();
          }
          if (state.endsWith("ted")) {
            x = x.as(x.end("end", state.equals("committed")).ok());
          }
          x.inEpoch(x.epoch() - behind).end(name, commit);
        }
      }
    }
    Transactor x = Transactor.start(s, "$x", MINUTE_MS);
    new Transactor(s, "$x", x.id() + 99_999, 0).end("another id", false);
    new Transactor(s, "$y", x.id(), 0).end("an unknown transactional id", false);
    new Transactor(s, "", x.id(), 0).end("an empty transactional id", false);
  }

  static void timeout(Session s) {
    createTopic(s, "$t", 1);
    Transactor x = Transactor.start(s, "$x", 1);
    x.add("begin", "[0]").ok();
    x.await("it times out", "CompleteAbort");
    x.send("a write after that", 0, 0, "late");
    x.end("a commit after that", true);
    x.end("an abort after that", false);
    x.init("the producer starts again", MINUTE_MS);
    fetchAll(s, "only the marker was stored", "$t").ok();
  }

  static void list(Session s) {
    createTopic(s, "$t", 1);
    Transactor.start(s, "$empty", MINUTE_MS);
    Transactor ongoing = Transactor.start(s, "$ongoing", MINUTE_MS);
    Transactor done = Transactor.start(s, "$done", MINUTE_MS);
    ongoing.add("begin", "[0]").ok();
    done.add("begin", "[0]").ok();
    done.end("commit", true).ok();
    for (String filter :
        List.of(
            "",
            "stateFilters: ['Ongoing', 'Empty']",
            "stateFilters: ['ongoing']",
            "stateFilters: ['Dead', 'Asleep', 'CompleteCommit']",
            "producerIdFilters: [%d, -5]".formatted(ongoing.id()),
            "durationFilter: 3600000",
            "transactionalIdPattern: '.*-(done|empty)'",
            "transactionalIdPattern: 'done'",
            "transactionalIdPattern: ''",
            "transactionalIdPattern: '('")) {
      String step = "list " + filter.replace(String.valueOf(ongoing.id()) + ",", "one,");
      Reply listing = s.until(step, Transactor::isSettled, LIST_TRANSACTIONS, "{%s}", filter);
      s.keepOwn(listing, "transactionStates", "transactionalId");
    }
    s.send("describe", DESCRIBE_TRANSACTIONS, "{transactionalIds: ['$ongoing', '$none', '']}");
    ongoing.end("abort", false).ok();
  }

  static void withoutAnId(Session s) {
    createTopic(s, "$t", 1);
    Batch batch = Batch.of("a").from(Idempotence.newProducer(s), 0, 0).attributes(0x10);
    produce(s, "a transactional batch without a transactional id", "$t", 0, batch);
    fetchAll(s, "nothing was stored", "$t").ok();
  }
}
