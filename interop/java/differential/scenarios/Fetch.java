package differential.scenarios;

import static differential.Batch.T0;
import static differential.Batch.record;
import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.function.Supplier;

/** Fetching without a session. */
final class Fetch {
  private Fetch() {}

  private static final Batch BATCH = Batch.of("a", "b", "c");

  static void ranges(Session s) {
    createTopic(s, "$t", 2);
    fetchAll(s, "an empty log", "$t").ok();
    produce(s, "fill", "$t", 0, BATCH).ok();
    produce(s, "fill", "$t", 0, Batch.of("lz4", record(T0, "k", "d"), record(T0, "k", "e"))).ok();
    for (long offset : new long[] {0, 1, 3, 4, 5, 6, -1, Long.MAX_VALUE}) {
      fetch(s, "from offset " + offset, "$t", "fetchOffset: %d", offset);
    }
    fetchAll(s, "an unknown topic", "$absent");
    fetchAll(s, "an illegal name", "$a b");
    fetch(s, "an unknown partition", "$t", "partition: 2");
    fetch(s, "a negative partition", "$t", "partition: -1");
    for (int epoch : new int[] {0, 1, -2}) {
      fetch(s, "current leader epoch " + epoch, "$t", "currentLeaderEpoch: %d", epoch);
    }
    fetch(s, "the last epoch agrees", "$t", "fetchOffset: 3, lastFetchedEpoch: 0");
    fetch(s, "the last epoch went further", "$t", "fetchOffset: 9, lastFetchedEpoch: 0");
    fetch(s, "the last epoch is unknown", "$t", "fetchOffset: 3, lastFetchedEpoch: 4");
    String whole = "{topic: '$t', partitions: [{partitionMaxBytes: 9000}]}";
    s.send("read committed", FETCH, "{isolationLevel: 1, topics: [%s]}", whole);
    s.send("read committed, at the end", FETCH,
        "{isolationLevel: 1, topics: [{topic: '$t', partitions: [{fetchOffset: 5}]}]}");
    s.send("from a rack", FETCH, "{rackId: 'east', topics: [%s]}", whole);
    s.send("no topics", FETCH, "{topics: []}");
    s.send("one partition twice", FETCH, "{topics: [%s, %s]}", whole, whole);
    s.send("good and bad together", FETCH, """
        {topics: [
          {topic: '$absent', partitions: [{}]},
          {topic: '$t', partitions: [{partition: 1, fetchOffset: 9}, {fetchOffset: 3}]}]}""");

    deleteRecords(s, "move the start into a batch", "$t", 0, 1).ok();
    fetch(s, "before the start", "$t", "fetchOffset: 0");
    fetch(s, "at the start", "$t", "fetchOffset: 1");

    Batch zstd = Batch.of("zstd", record(T0, "k", "v"));
    createTopic(s, "$zstd", 1, "compression.type=zstd");
    produce(s, "fill", "$zstd", 0, zstd).ok();
    fetchAll(s, "a zstd topic", "$zstd");
    produce(s, "fill", "$t", 1, zstd).ok();
    fetch(s, "a zstd batch", "$t", "partition: 1");
  }

  static void limits(Session s) {
    createTopic(s, "$t", 3);
    for (int i = 0; i < 6; i++) {
      produce(s, "fill", "$t", 1 + i % 2, BATCH).ok();
    }
    int size = BATCH.size();
    int plenty = 100 * size;
    limited(s, "no limit bites", plenty, plenty);
    limited(s, "two batches for each partition", plenty, 2 * size);
    limited(s, "a byte short of two for each", plenty, 2 * size - 1);
    limited(s, "less than a batch for each", plenty, 10);
    limited(s, "nothing for each", plenty, 0);
    limited(s, "four batches in all", 4 * size, plenty);
    limited(s, "two batches in all", 2 * size, plenty);
    limited(s, "less than a batch in all", 10, plenty);
    limited(s, "nothing in all", 0, plenty);
    limited(s, "a negative limit in all", -1, plenty);
  }

  /** Asks for the empty partition first, and the others out of their natural order. */
  private static void limited(Session s, String step, int inAll, int forEach) {
    s.send(step, FETCH, """
        {maxBytes: %d, topics: [{topic: '$t', partitions: [
          {partition: 0, partitionMaxBytes: %d},
          {partition: 2, partitionMaxBytes: %d},
          {partition: 1, partitionMaxBytes: %d}]}]}""", inAll, forEach, forEach, forEach);
  }

  static void waits(Session s) {
    createTopic(s, "$t", 1);
    // The long wait is longer than a connection's patience, so only a wake-up ends it in time.
    int longWait = 100_000;
    String json = """
        {maxWaitMs: %d, minBytes: %d,
         topics: [{topic: '%s', partitions: [{fetchOffset: %d, partitionMaxBytes: 9000}]}]}""";
    s.send("the wait runs out", FETCH, json, 50, 1, "$t", 0);
    s.send("no bytes are enough", FETCH, json, longWait, 0, "$t", 0);
    s.send("an error does not wait", FETCH, json, longWait, 1, "$t", 9);
    s.send("an unknown topic does not wait", FETCH, json, longWait, 1, "$absent", 0);

    Supplier<Reply> any = s.aside("woken by a batch", FETCH, json, longWait, 1, "$t", 0);
    Supplier<Reply> two = s.aside("woken by two", FETCH, json, longWait, BATCH.size() + 1, "$t", 0);
    produce(s, "one batch", "$t", 0, BATCH).ok();
    any.get();
    s.send("too little when the wait runs out", FETCH, json, 50, 8000, "$t", 0);
    produce(s, "another", "$t", 0, BATCH).ok();
    two.get();

    Supplier<Reply> first = s.pipeline("a waiting fetch", FETCH, json, 100, 1, "$t", 6);
    Supplier<Reply> second = s.pipeline("is answered before the next", DESCRIBE_CLUSTER, "{}");
    first.get();
    second.get();
  }
}
