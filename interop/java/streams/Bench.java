package streams;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofSeconds;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.TimeWindows;

/** Two topologies, behind the benchmark's commands that interop/README.md describes. */
public final class Bench {
  private final CompletableFuture<Void> arrived = new CompletableFuture<>();
  private final CompletableFuture<Void> go = new CompletableFuture<>();
  private final CompletableFuture<Void> done = new CompletableFuture<>();
  private final StreamsBuilder builder = new StreamsBuilder();
  private boolean hasStarted;
  private long left;

  private Bench(String command, String topic, long records) {
    left = records;
    var text = Serdes.String();
    var results = Produced.with(text, Serdes.Long());
    switch (command) {
      case "count-words" ->
          builder.stream(topic, Consumed.with(text, text))
              .peek((key, line) -> gate())
              .flatMapValues(Bench::words)
              .selectKey((key, word) -> word)
              .repartition(Repartitioned.with(text, text))
              .peek((key, word) -> tick())
              .groupByKey()
              .count()
              .toStream()
              .to(topic + "-out", results);
      case "sum-windows" ->
          builder.stream(topic, Consumed.with(text, Serdes.Long()))
              .peek((key, value) -> gate())
              .peek((key, value) -> tick())
              .groupByKey()
              .windowedBy(TimeWindows.ofSizeAndGrace(ofSeconds(10), ofSeconds(1)))
              .reduce(Long::sum)
              .toStream((window, sum) -> window.key() + "@" + window.window().start())
              .to(topic + "-out", results);
      default -> throw new IllegalArgumentException("no such command: " + command);
    }
  }

  private static List<String> words(String line) {
    var words = new ArrayList<String>();
    for (String word : line.split(" ")) {
      words.add(word.toLowerCase(Locale.ROOT));
    }
    return words;
  }

  private void gate() {
    if (!hasStarted) {
      arrived.complete(null);
      go.join();
      hasStarted = true;
    }
  }

  private void tick() {
    if (--left == 0) {
      done.complete(null);
    }
  }

  public static void main(String[] args) throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      String[] f = line.split("\t");
      var settings = new Properties();
      for (String pair : Arrays.copyOfRange(f, 5, f.length)) {
        settings.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
      }
      settings.put("application.id", f[1]);
      var bench = new Bench(f[0], f[1], Long.parseLong(f[3]));
      try (var streams = new KafkaStreams(bench.builder.build(), settings)) {
        streams.start();
        bench.arrived.join();
        System.out.println("ready");
        in.readLine();
        bench.go.complete(null);
        bench.done.join();
      }
      System.out.println("done\t" + f[3] + "\nclosed");
    }
  }
}
