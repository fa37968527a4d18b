package streams;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofMillis;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.TreeSet;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.kstream.GlobalKTable;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/** Every aggregation, window and join, on the script that interop/README.md describes. */
public final class Parity {
  private final TreeSet<String> outputs = new TreeSet<>();
  private final StreamsBuilder builder = new StreamsBuilder();

  private Parity(long size, long advance, long grace, long gap, long before, long after) {
    KStream<String, String> left = builder.stream("left");
    KStream<String, String> right = builder.stream("right");
    KTable<String, String> a = builder.table("a", Materialized.as("a"));
    KTable<String, String> b = builder.table("b", Materialized.as("b"));
    GlobalKTable<String, String> global = builder.globalTable("global");

    var grouped = left.groupByKey(Grouped.with(Serdes.String(), Serdes.String()));
    table("count", grouped.count());
    table("reduce", grouped.reduce(Parity::add));
    table("aggregate", grouped.aggregate(() -> "0", Parity::fold));
    table("regrouped-count", left.filter((k, v) -> v != null).groupBy((k, v) -> last(v)).count());
    table("to-table", left.toTable(Materialized.as("latest")));
    var byValue = a.groupBy((k, v) -> KeyValue.pair(last(v), k + v));
    table("table-count", byValue.count());
    table("table-reduce", byValue.reduce(Parity::add, Parity::subtract));
    table("table-aggregate", byValue.aggregate(() -> "0", Parity::fold, (k, v, s) -> subtract(s, v)));
    table("table-filter", a.filter((k, v) -> isEven(v)).mapValues(v -> v + "!"));

    var tumbling = TimeWindows.ofSizeAndGrace(ofMillis(size), ofMillis(grace));
    for (var windows : List.of(tumbling, tumbling.advanceBy(ofMillis(advance)))) {
      String name = windows == tumbling ? "tumbling" : "hopping";
      windows(name + "-count", grouped.windowedBy(windows).count());
      windows(name + "-reduce", grouped.windowedBy(windows).reduce(Parity::add));
      windows(name + "-aggregate", grouped.windowedBy(windows).aggregate(() -> "0", Parity::fold));
    }
    var sessions =
        grouped.windowedBy(SessionWindows.ofInactivityGapAndGrace(ofMillis(gap), ofMillis(grace)));
    windows("session-count", sessions.count());
    windows("session-reduce", sessions.reduce(Parity::add));
    windows("session-aggregate", sessions.aggregate(() -> "0", Parity::fold, (k, x, y) -> add(x, y)));

    var window =
        JoinWindows.ofTimeDifferenceAndGrace(ofMillis(before), ofMillis(grace)).after(ofMillis(after));
    stream("streams-inner", left.join(right, Parity::pair, window));
    stream("streams-left", left.leftJoin(right, Parity::pair, window));
    stream("streams-outer", left.outerJoin(right, Parity::pair, window));
    stream("stream-table-inner", left.join(a, Parity::pair));
    stream("stream-table-left", left.leftJoin(a, Parity::pair));
    var rekeyed = right.filter((k, v) -> v != null).selectKey((k, v) -> "k" + last(v));
    stream("rekeyed-table-left", rekeyed.leftJoin(b.filter((k, v) -> isEven(v)), Parity::pair));
    stream("global-inner", left.join(global, Parity::pick, Parity::pair));
    stream("global-left", left.leftJoin(global, Parity::pick, Parity::pair));
    joined("tables-inner", a.join(b, Parity::pair), left);
    joined("tables-left", a.leftJoin(b, Parity::pair), left);
    joined("tables-outer", a.outerJoin(b, Parity::pair), left);
  }

  private static String last(String value) {
    return value.substring(value.length() - 1);
  }

  private static boolean isEven(String value) {
    return value.charAt(value.length() - 1) % 2 == 0;
  }

  private static String pick(String key, String value) {
    return value == null || last(value).equals("0") ? null : "k" + last(value);
  }

  private static String pair(String x, String y) {
    return x + "&" + y;
  }

  /** The order of the values shows in the result. */
  private static String add(String soFar, String value) {
    return value == null ? soFar : Integer.toString((soFar + "+" + value).hashCode());
  }

  private static String subtract(String soFar, String value) {
    return add(soFar, "-" + value);
  }

  private static String fold(String key, String value, String soFar) {
    return value == null ? soFar : add(soFar, key + value);
  }

  private <V> void stream(String name, KStream<String, V> stream) {
    outputs.add(name);
    stream.mapValues(value -> value == null ? null : value.toString()).to(name);
  }

  private <V> void table(String name, KTable<String, V> table) {
    stream(name, table.toStream());
  }

  private <V> void windows(String name, KTable<Windowed<String>, V> table) {
    var closed = table.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()));
    stream(name, table.toStream((key, value) -> show(key)));
    stream(name + "-closed", closed.toStream((key, value) -> show(key)));
  }

  private static String show(Windowed<String> key) {
    return key.key() + "/" + key.window().start() + "/" + key.window().end();
  }

  /** Its updates, their old values, and look-ups in it. */
  private void joined(String name, KTable<String, String> table, KStream<String, String> stream) {
    table(name, table);
    table(name + "-regrouped", table.groupBy((k, v) -> KeyValue.pair(last(v), v)).count());
    stream(name + "-looked-up", stream.leftJoin(table, Parity::pair));
  }

  private TopologyTestDriver start(Path state) {
    var settings = new Properties();
    settings.put("application.id", "parity");
    settings.put("state.dir", state.toString());
    settings.put("statestore.cache.max.bytes", 0);
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    settings.put("dsl.store.suppliers.class", BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
    // Otherwise the wall clock decides when an outer join looks for records that are left alone.
    settings.put("__emit.interval.ms.kstreams.outer.join.spurious.results.fix__", 0L);
    return new TopologyTestDriver(builder.build(), settings);
  }

  public static void main(String[] args) throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    var out = new StringBuilder();
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      long[] n = Arrays.stream(line.split(" ")).mapToLong(Long::parseLong).toArray();
      var parity = new Parity(n[1], n[2], n[3], n[4], n[5], n[6]);
      try (var driver = parity.start(Files.createTempDirectory(Path.of(args[0]), "state"))) {
        for (line = in.readLine(); !line.isEmpty(); line = in.readLine()) {
          String[] f = line.split(" ");
          var topic = driver.createInputTopic(f[0], new StringSerializer(), new StringSerializer());
          topic.pipeInput(orNull(f[1]), orNull(f[2]), Long.parseLong(f[3]));
        }
        for (String name : parity.outputs) {
          var topic = driver.createOutputTopic(name, new StringDeserializer(), new StringDeserializer());
          for (var it : topic.readRecordsToList()) {
            out.append(name + " " + n[0] + " " + it.key() + " " + it.value() + " " + it.timestamp() + "\n");
          }
        }
      }
    }
    System.out.print(out);
  }

  private static String orNull(String field) {
    return field.equals("null") ? null : field;
  }
}
