package streams;

import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.TimeWindows;

/**
 * Joins orders to their payments and customers, and sums them by region and minute, exactly once.
 *
 * <p>Its arguments are an address, a name, a state directory and a commit interval. Its topics
 * start with the name, and each value starts with a time and a comma. It prints {@code paid ORDER}
 * for each order that it joins, and closes when its input ends.
 */
public final class Sales {
  private static final Duration TIME_TO_PAY = Duration.ofSeconds(10);
  private static final Duration GRACE = Duration.ofHours(1);

  private Sales() {}

  public static void main(String[] args) throws IOException {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", args[0]);
    settings.put("application.id", args[1]);
    settings.put("state.dir", args[2]);
    settings.put("commit.interval.ms", args[3]);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("producer.transaction.timeout.ms", "600000");
    settings.put("statestore.cache.max.bytes", "0");
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    // So that it takes over at once from a process that was killed.
    settings.put("main.consumer.group.instance.id", "only");
    try (KafkaStreams streams = new KafkaStreams(topology(args[1]), settings)) {
      streams.setUncaughtExceptionHandler(
          error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
          });
      streams.start();
      System.in.transferTo(OutputStream.nullOutputStream());
    }
  }

  private static Topology topology(String name) {
    StreamsBuilder builder = new StreamsBuilder();
    Consumed<String, String> timed =
        Consumed.with((record, last) -> Long.parseLong(field((String) record.value(), 0)));
    KStream<String, String> orders = builder.stream(name + "-orders", timed);
    KStream<String, String> payments = builder.stream(name + "-payments", timed);
    KTable<String, String> customers = builder.table(name + "-customers", timed);

    JoinWindows inTime = JoinWindows.ofTimeDifferenceAndGrace(TIME_TO_PAY, GRACE);
    KStream<String, String> paid =
        orders
            .join(payments, (order, payment) -> field(order, 1) + "," + field(payment, 1), inTime)
            .map((order, sale) -> KeyValue.pair(field(sale, 0), order + "," + field(sale, 1)))
            .join(customers, (sale, customer) -> sale + "," + field(customer, 1))
            .peek((customer, sale) -> System.out.println("paid " + field(sale, 0)));
    paid.to(name + "-paid");
    paid.map((customer, sale) -> KeyValue.pair(field(sale, 2), field(sale, 1)))
        .groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), GRACE))
        .reduce((sum, cents) -> String.valueOf(Long.parseLong(sum) + Long.parseLong(cents)))
        .toStream((region, sum) -> region.key() + "@" + region.window().start())
        .to(name + "-totals");
    return builder.build();
  }

  private static String field(String value, int index) {
    return value.split(",")[index];
  }
}
