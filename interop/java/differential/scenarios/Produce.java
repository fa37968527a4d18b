package differential.scenarios;

import static differential.Batch.T0;
import static differential.Batch.record;
import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.record.internal.SimpleRecord;

/** Producing sound batches. */
final class Produce {
  private Produce() {}

  static void accepted(Session s) {
    createTopic(s, "$t", 1);
    produce(s, "the first batch", "$t", 0, Batch.of("a", "b")).ok();
    s.send("acks=1", PRODUCE, produceJson(1, "$t", 0, Batch.of("c")));
    s.pipeline("acks=0", PRODUCE, produceJson(0, "$t", 0, Batch.of("d")));
    Header[] headers = {
      new RecordHeader("h", new byte[] {1}), new RecordHeader("h", null),
      new RecordHeader("", new byte[0])
    };
    for (String codec : CODECS) {
      produce(s, "nulls, empties and headers in " + codec, "$t", 0,
          Batch.of(codec, record(T0 + 5, null, null), record(T0, "", ""),
              new SimpleRecord(T0 + 1, new byte[] {'k'}, new byte[] {'v'}, headers)));
    }
    produce(s, "no timestamp", "$t", 0, Batch.of("none", record(-1, "k", "v")));
    Batch batch = Batch.of("e", "f");
    produce(s, "a leader epoch", "$t", 0, batch.edit(b -> b.putInt(Batch.LEADER_EPOCH, 9)));
    produce(s, "a wrong greatest timestamp", "$t", 0,
        batch.edit(b -> b.putLong(Batch.MAX_TIMESTAMP, T0 + 99)));
    List<Supplier<Reply>> pipelined = new ArrayList<>();
    for (int acks : new int[] {-1, 1, -1, 1}) {
      pipelined.add(s.pipeline("pipelined", PRODUCE, produceJson(acks, "$t", 0, batch)));
    }
    pipelined.forEach(Supplier::get);
    fetchAll(s, "what was stored", "$t").ok();
  }

  static void requests(Session s) {
    createTopic(s, "$t", 2);
    Batch batch = Batch.of("a");
    produce(s, "an unknown topic", "$absent", 0, batch);
    produce(s, "an illegal name", "$a/b", 0, batch);
    produce(s, "no name", "", 0, batch);
    produce(s, "an unknown partition", "$t", 2, batch);
    produce(s, "a negative partition", "$t", -1, batch);
    describeTopics(s, "learn an internal topic's id", "__consumer_offsets").json().remove("topics");
    produce(s, "an internal topic", "__consumer_offsets", 0, batch);
    s.send("acks=2", PRODUCE, produceJson(2, "$t", 0, batch));
    s.send("acks=-2", PRODUCE, produceJson(-2, "$t", 0, batch));
    s.send("acks=2 to an unknown topic", PRODUCE, produceJson(2, "$absent", 0, batch));
    s.send("no topics", PRODUCE, "{acks: 1, topicData: []}");
    s.send("no partitions", PRODUCE, "{acks: 1, topicData: [{name: '$t', partitionData: []}]}");
    s.send("good and bad together", PRODUCE, """
        {acks: -1, timeoutMs: 30000, topicData: [
          {name: '$absent', partitionData: [{records: '%s'}]},
          {name: '$t', partitionData: [
            {index: 1, records: '%s'}, {index: 0, records: '%s'}, {index: 5, records: '%s'}]}]}""",
        batch, batch.damage(b -> b.putInt(Batch.CRC, 1)), batch, batch);
    s.pipeline("acks=0", PRODUCE, produceJson(0, "$absent", 0, batch));
    listOffset(s, "a failure at acks=0 closes the connection", "$t", -1);
    fetchAll(s, "what was stored", "$t").ok();
    describeTopics(s, "producing creates no topic", "$absent");
  }

  static void topicSettings(Session s) {
    Batch fits = Batch.of("x".repeat(200));
    createTopic(s, "$small", 1, "max.message.bytes=" + fits.size());
    produce(s, "at the size limit", "$small", 0, fits).ok();
    produce(s, "a byte over the limit", "$small", 0, Batch.of("x".repeat(201)));
    Batch packed = Batch.of("gzip", record(T0, "k", "x".repeat(5000)));
    produce(s, "under the limit while compressed", "$small", 0, packed);
    createTopic(s, "$unpacked", 1, "max.message.bytes=500", "compression.type=uncompressed");
    produce(s, "over the limit once decompressed", "$unpacked", 0, packed);
    createTopic(s, "$segments", 1, "max.message.bytes=2000000", "segment.bytes=1048576");
    produce(s, "larger than a segment", "$segments", 0, Batch.of("x".repeat(1_100_000)));
    createTopic(s, "$replicas", 1, "min.insync.replicas=2");
    produce(s, "more in-sync replicas wanted than exist", "$replicas", 0, fits);

    createTopic(s, "$compact", 1, "cleanup.policy=compact");
    createTopic(s, "$window", 1, "message.timestamp.before.max.ms=172800000");
    createTopic(s, "$stamped", 1, "message.timestamp.type=LogAppendTime");
    createTopic(s, "$lz4", 1, "compression.type=lz4");
    createTopic(s, "$zstd", 1, "compression.type=zstd");
    long week = 7 * 86_400_000L;
    for (String codec : List.of("none", "gzip")) {
      SimpleRecord good = record(T0, "k", "v");
      SimpleRecord keyless = record(T0, null, "v");
      SimpleRecord early = record(T0 - week, "k", "v");
      SimpleRecord late = record(T0 + week, "k", "v");
      produce(s, "no key, " + codec, "$compact", 0, Batch.of(codec, good, keyless, good, keyless));
      produce(s, "no key, and late, " + codec, "$compact", 0, Batch.of(codec, keyless, late));
      produce(s, "a tombstone, " + codec, "$compact", 0, Batch.of(codec, record(T0, "", null)));
      produce(s, "too early, " + codec, "$window", 0, Batch.of(codec, good, early));
      produce(s, "too late, " + codec, "$window", 0, Batch.of(codec, late, good));
      produce(s, "in time, " + codec, "$window", 0, Batch.of(codec, good));
      produce(s, "stamped by the broker, " + codec, "$stamped", 0, Batch.of(codec, early, late));
      produce(s, "to an lz4 topic, " + codec, "$lz4", 0, Batch.of(codec, good, keyless));
      produce(s, "to a zstd topic, " + codec, "$zstd", 0, Batch.of(codec, good));
      produce(s, "to an uncompressed topic, " + codec, "$unpacked", 0, Batch.of(codec, good));
    }
    for (String topic : List.of("$compact", "$window", "$stamped", "$lz4", "$zstd", "$unpacked")) {
      fetchAll(s, "what " + topic + " stored", topic).ok();
    }
  }
}
