package clients;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** The command `pulse` of interop/README.md, on Kafka's Java client. */
final class Pulse {
  private static final int VALUE_BYTES = 200;

  private Pulse() {}

  static void run(String[] args) throws InterruptedException {
    Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", args[1]));
    for (int at = 5; at < args.length; at++) {
      String[] pair = args[at].substring(2).split("=", 2);
      settings.put(pair[0], pair[1]);
    }
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Future<Long> input = CompletableFuture.supplyAsync(() -> in.lines().count());
    var text = new StringSerializer();
    try (var producer = new KafkaProducer<>(settings, text, text)) {
      long number = 0;
      while (!input.isDone()) {
        for (int partition = 0; partition < Integer.parseInt(args[3]); partition++) {
          send(producer, args[2], partition, number++);
        }
        Thread.sleep(Long.parseLong(args[4]));
      }
    }
  }

  private static void send(
      KafkaProducer<String, String> producer, String topic, int partition, long number) {
    String value = "java " + number + " ";
    value += ".".repeat(VALUE_BYTES - value.length());
    String which = "\t" + partition + "\t" + number + "\t";
    long sent = System.currentTimeMillis();
    producer.send(
        new ProducerRecord<>(topic, partition, null, value),
        (stored, error) -> {
          if (error == null) {
            long now = System.currentTimeMillis();
            System.out.println("acked" + which + stored.offset() + "\t" + sent + "\t" + now);
          } else {
            System.out.println("failed" + which + error);
          }
        });
  }
}
