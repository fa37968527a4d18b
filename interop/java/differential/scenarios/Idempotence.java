package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;

/** Producer ids, epochs and sequences. */
final class Idempotence {
  private Idempotence() {}

  static void producerIds(Session s) {
    long id = newProducer(s);
    newProducer(s);
    String json = "{transactionalId: null, producerId: %d, producerEpoch: %d}";
    s.send("a producer that has an id", INIT_PRODUCER_ID, json, id, 0);
    s.send("an id without an epoch", INIT_PRODUCER_ID, json, id, -1);
    s.send("an epoch without an id", INIT_PRODUCER_ID, json, -1, 0);
    s.send("an empty transactional id", INIT_PRODUCER_ID, "{transactionalId: ''}");
  }

  static long newProducer(Session s) {
    Reply reply = s.until("a new id", Reply::isOk, INIT_PRODUCER_ID, "{transactionalId: null}");
    return reply.get("producerId").asLong();
  }

  static void describe(Session s) {
    createTopic(s, "$t", 2);
    long id = newProducer(s);
    String json = "{topics: [{name: '%s', partitionIndexes: [%s]}]}";
    produce(s, "a batch", "$t", 0, Batch.of("a", "b").from(id, 3, 0)).ok();
    s.send("one producer, and none", DESCRIBE_PRODUCERS, json, "$t", "0, 1");
    s.send("a partition twice", DESCRIBE_PRODUCERS, json, "$t", "0, 0");
    s.send("unknown partitions", DESCRIBE_PRODUCERS, json, "$t", "2, -1");
    s.send("no partition", DESCRIBE_PRODUCERS, json, "$t", "");
    s.send("an unknown topic", DESCRIBE_PRODUCERS, json, "$none", "0");
    s.send("an invalid name", DESCRIBE_PRODUCERS, json, "a b", "0");
  }

  static void sequences(Session s) {
    createTopic(s, "$t", 3);
    long id = newProducer(s);
    Batch one = Batch.of("a");
    Batch two = Batch.of("a", "b");
    produce(s, "the first batch", "$t", 0, two.from(id, 0, 0)).ok();
    produce(s, "its duplicate", "$t", 0, two.from(id, 0, 0));
    produce(s, "its first half", "$t", 0, one.from(id, 0, 0));
    produce(s, "an overlap", "$t", 0, two.from(id, 0, 1));
    produce(s, "a gap", "$t", 0, one.from(id, 0, 3));
    for (int sequence = 2; sequence <= 6; sequence++) {
      produce(s, "the next batch", "$t", 0, one.from(id, 0, sequence));
    }
    produce(s, "a duplicate five batches back", "$t", 0, one.from(id, 0, 2));
    produce(s, "a duplicate six batches back", "$t", 0, two.from(id, 0, 0));
    produce(s, "a new epoch that does not start at 0", "$t", 0, one.from(id, 1, 7));
    produce(s, "a new epoch", "$t", 0, one.from(id, 1, 0));
    produce(s, "the old epoch", "$t", 0, one.from(id, 0, 7));
    produce(s, "a duplicate from the old epoch", "$t", 0, one.from(id, 0, 6));
    produce(s, "an epoch skipped", "$t", 0, one.from(id, 5, 0));
    produce(s, "another partition has its own sequence", "$t", 1, one.from(id, 0, 0));

    long other = newProducer(s);
    produce(s, "an unknown producer starts anywhere", "$t", 0,
        two.from(other, 0, Integer.MAX_VALUE));
    produce(s, "its sequence has wrapped", "$t", 0, one.from(other, 0, 1));
    fetchAll(s, "what was stored", "$t").ok();
    deleteRecords(s, "delete all records", "$t", 0, -1).ok();
    produce(s, "a gap after its records were deleted", "$t", 0, one.from(id, 5, 40));

    createTopic(s, "$stamped", 1, "message.timestamp.type=LogAppendTime");
    produce(s, "a batch that the broker stamps", "$stamped", 0, one.from(id, 0, 0));
    produce(s, "the duplicate of that", "$stamped", 0, one.from(id, 0, 0));
    produce(s, "a new log's first sequence is not 0", "$t", 2, one.from(id, 0, 5));
  }
}
