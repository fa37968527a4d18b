package differential.scenarios;

import static differential.scenarios.Steps.*;
import static differential.scenarios.Transactions.MINUTE_MS;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;

/** What transactions write, and who can read it. */
final class TransactionWrites {
  private TransactionWrites() {}

  static void records(Session s) {
    createTopic(s, "$t", 2);
    Transactor x = Transactor.start(s, "$x", MINUTE_MS);
    new Transactor(s, "$x", Idempotence.newProducer(s), 0).send("another producer", 0, 0, "no");
    new Transactor(s, "$y", x.id(), 0).send("an unknown transactional id", 0, 0, "no");
    x.inEpoch(3).send("an epoch from the future", 0, 0, "no");
    // From version 12 the leader adds the partition itself.
    x.send("a partition that was not added", 1, 0, "maybe");
    x.add("add", "[0]").ok();
    x.send("the first batch", 0, 0, "a").ok();
    x.send("its duplicate", 0, 0, "a");
    x.send("a gap", 0, 5, "no");
    produce(s, "a plain batch of the same producer", "$t", 0, Batch.of("no").from(x.id(), 0, 1));
    Transactor next = x.as(x.end("abort", false).ok());
    x.send("a batch after its marker", 0, 1, "late");
    next.add("add again", "[0]").ok();
    next.send("a sequence that goes on in a new epoch", 0, 1, "no");
    next.send("the next transaction", 0, 0, "b").ok();
    next.end("commit", true).ok();
    fetchAll(s, "what was stored", "$t").ok();
  }

  static void isolation(Session s) {
    createTopic(s, "$t", 1);
    Transactor x = Transactor.start(s, "$x", MINUTE_MS);
    Transactor y = Transactor.start(s, "$y", MINUTE_MS);
    produce(s, "a plain record", "$t", 0, Batch.of("plain")).ok();
    x.send("x begins", 0, 0, "x1").ok();
    y.send("y begins", 0, 0, "y1").ok();
    read(s, "two are open", 0);
    y = y.as(y.end("y aborts", false).ok());
    read(s, "the earlier is open", 0);
    read(s, "from beyond the stable offset", 3);
    x.end("x aborts", false).ok();
    y.send("y begins again", 0, 0, "y2").ok();
    read(s, "both were aborted", 0);
    read(s, "from the last marker", 4);
    y.end("y commits", true).ok();
    read(s, "from after the aborts", 5);
  }

  private static void read(Session s, String step, long offset) {
    for (int level = 0; level < 2; level++) {
      s.send(step + ", at level " + level, FETCH, """
          {isolationLevel: %d, topics: [{topic: '$t',
            partitions: [{partitionMaxBytes: 9000000, fetchOffset: %d}]}]}""", level, offset);
      s.send(step + ", the end at level " + level, LIST_OFFSETS, """
          {replicaId: -1, isolationLevel: %d,
           topics: [{name: '$t', partitions: [{timestamp: -1}]}]}""", level);
    }
  }

  static void offsets(Session s) {
    createTopic(s, "$t", 1);
    s.until("find the group's coordinator", Reply::isOk, FIND_COORDINATOR, "{coordinatorKeys: ['$g']}");
    Transactor old = Transactor.start(s, "$x", MINUTE_MS);
    Transactor x = Transactor.start(s, "$x", MINUTE_MS);
    String nobody = "groupId: '$g'";
    old.addOffsets("an old epoch adds", "$g");
    new Transactor(s, "$y", x.id(), 0).addOffsets("an unknown transactional id adds", "$g");
    old.commitOffset("an old epoch commits", nobody, "$t", 1);
    new Transactor(s, "$y", x.id(), 0).commitOffset("an unknown transactional id", nobody, "$t", 1);
    // From version 5 the group's coordinator adds its partition itself.
    x.commitOffset("before the group was added", nobody, "$t", 2);
    x.addOffsets("add the group", "$g").ok();
    x.commitOffset("commit an offset", nobody, "$t", 3).ok();
    x.commitOffset("for an unknown topic", nobody, "$none", 3);
    x.commitOffset("as an unknown member",
        nobody + ", memberId: 'm', generationIdOrMemberEpoch: 4", "$t", 4);
    fetch(s, "while it is open");
    x = x.as(x.end("abort", false).ok());
    fetch(s, "after the abort");
    x.addOffsets("add the group again", "$g").ok();
    x.commitOffset("commit another", nobody, "$t", 5).ok();
    x = x.as(x.end("commit", true).ok());
    fetch(s, "after the commit");
    x.addOffsets("add the group once more", "$g").ok();
    x.commitOffset("commit a third", nobody, "$t", 6).ok();
    commit(s, "a plain commit overtakes it", nobody + ", generationIdOrMemberEpoch: -1", 7).ok();
    x.end("commit the third", true).ok();
    fetch(s, "the later record wins");
  }

  private static void fetch(Session s, String step) {
    for (boolean stable : new boolean[] {false, true}) {
      s.send(step + (stable ? ", stable only" : ""), OFFSET_FETCH, """
          {requireStable: %b,
           groups: [{groupId: '$g', topics: [{name: '$t', partitionIndexes: [0]}]}]}""", stable);
    }
  }

  static void markers(Session s) {
    createTopic(s, "$t", 1);
    Transactor.start(s, "$x", MINUTE_MS);
    Transactor x = Transactor.start(s, "$x", MINUTE_MS);
    x.send("begin", 0, 0, "hanging").ok();
    mark(s, "an old epoch", x.inEpoch(0), 5, 0, "'$t', partitionIndexes: [0]");
    mark(s, "an unknown topic", x, 5, 0, "'$none', partitionIndexes: [0]");
    mark(s, "an unknown partition", x, 5, 0, "'$t', partitionIndexes: [9]");
    if (s.version(WRITE_TXN_MARKERS) >= 2) {
      mark(s, "version 2 without a new epoch", x, 5, 2, "'$t', partitionIndexes: [0]");
    }
    mark(s, "an operator aborts", x, 0, 0, "'$t', partitionIndexes: [0]");
    mark(s, "and again", x, 0, 0, "'$t', partitionIndexes: [0]");
    mark(s, "an old coordinator", x, -1, 0, "'$t', partitionIndexes: [0]");
    read(s, "after the abort", 0);
    x.end("the producer aborts too", false).ok();
  }

  private static void mark(
      Session s, String step, Transactor x, int coordinatorEpoch, int version, String topic) {
    s.send(step, WRITE_TXN_MARKERS, """
        {markers: [{producerId: %d, producerEpoch: %d, transactionResult: false,
          coordinatorEpoch: %d, transactionVersion: %d, topics: [{name: %s}]}]}""",
        x.id(), x.epoch(), coordinatorEpoch, version, topic);
  }
}
