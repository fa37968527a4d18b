package differential.scenarios;

import static differential.Batch.T0;
import static differential.Batch.record;
import static differential.scenarios.Steps.*;

import differential.Batch;
import differential.Session;
import java.util.List;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.internal.MemoryRecords;

/** Producing batches that are damaged or not allowed. */
final class BadBatches {
  private BadBatches() {}

  static void run(Session s) {
    createTopic(s, "$t", 1);
    for (String codec : List.of("none", "gzip")) {
      Batch good = Batch.of(codec, record(T0, "k", "one"), record(T0, "k", "two"));
      String in = ", " + codec;
      send(s, "a bad CRC" + in, good.damage(b -> b.putInt(Batch.CRC, 1)));
      send(s, "a count too high" + in, counted(good, 3));
      send(s, "a count too low" + in, counted(good, 1));
      send(s, "a count of 0" + in, counted(good, 0));
      send(s, "a huge count" + in, counted(good, Integer.MAX_VALUE));
      send(s, "a negative count" + in, good.edit(b -> b.putInt(Batch.COUNT, -1)));
      send(s, "a wrong last offset" + in, good.edit(b -> b.putInt(Batch.LAST_OFFSET_DELTA, 5)));
      send(s, "a base offset" + in, good.edit(b -> b.putLong(Batch.BASE_OFFSET, 7)));
      send(s, "two batches" + in, good.then(good));
      send(s, "cut short" + in, good.resize(good.size() - 1));
    }

    Batch good = Batch.of("one", "two");
    send(s, "no bytes", good.resize(0));
    send(s, "half a header", good.resize(30));
    send(s, "a length under a header's", good.damage(b -> b.putInt(Batch.LENGTH, 5)));
    send(s, "a negative length", good.damage(b -> b.putInt(Batch.LENGTH, -1)));
    send(s, "an unknown magic", good.damage(b -> b.put(Batch.MAGIC, (byte) 3)));
    send(s, "the old format", Batch.of(
        MemoryRecords.withRecords((byte) 1, Compression.NONE, record(T0, "k", "x".repeat(60)))));
    send(s, "an unknown codec", good.attributes(7));
    for (int codec = 1; codec < CODECS.size(); codec++) {
      send(s, "not really " + CODECS.get(codec), good.attributes(codec));
    }
    send(s, "a control batch", good.attributes(0x20));
    send(s, "a record longer than its batch", good.edit(b -> b.put(Batch.RECORDS, (byte) 126)));
    send(s, "a record of negative length", good.edit(b -> b.put(Batch.RECORDS, (byte) 1)));
    send(s, "a key longer than its record", good.edit(b -> b.put(Batch.RECORDS + 4, (byte) 126)));
    send(s, "bytes after the last record",
        good.resize(good.size() + 3).edit(b -> b.putInt(Batch.LENGTH, b.limit() - 12)));
    send(s, "a producer without a sequence", good.from(5, 0, -1));
    send(s, "oversized", Batch.of("x".repeat(1_048_588)));
    fetchAll(s, "nothing was stored", "$t").ok();

    // Kafka lets some of these through, so each has a partition of its own.
    createTopic(s, "$odd", 3);
    produce(s, "stamped by the client", "$odd", 0, good.attributes(0x08));
    produce(s, "offsets out of order", "$odd", 1,
        good.edit(b -> b.put(Batch.RECORDS + 3, (byte) 2)));
    produce(s, "a few bytes after the batch", "$odd", 2, good.resize(good.size() + 3));
  }

  private static Batch counted(Batch batch, int count) {
    return batch.edit(b -> b.putInt(Batch.COUNT, count).putInt(Batch.LAST_OFFSET_DELTA, count - 1));
  }

  private static void send(Session s, String step, Batch batch) {
    produce(s, step, "$t", 0, batch);
  }
}
