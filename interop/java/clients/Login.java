package clients;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Has Kafka's client write a record and read it back over a secured connection. */
public final class Login {
  private static final String VALUE = "java".repeat(50_000);

  private Login() {}

  public static void main(String[] args) throws InterruptedException {
    var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().iterator();
    while (lines.hasNext()) {
      List<String> fields = List.of(lines.next().split("\t"));
      Map<String, Object> settings = new HashMap<>();
      for (String field : fields.subList(1, fields.size())) {
        settings.put(field.split("=", 2)[0], field.split("=", 2)[1]);
      }
      try {
        roundTrip(fields.get(0), settings, args.length > 0 ? Integer.parseInt(args[0]) : 0);
        System.out.println("ok");
      } catch (ExecutionException | KafkaException e) {
        StringBuilder line = new StringBuilder("refused");
        for (Throwable cause = e; cause != null; cause = cause.getCause()) {
          line.append(' ').append(cause);
        }
        System.out.println(line.toString().replace('\n', ' '));
      }
    }
  }

  /** It goes on writing until the producer has renewed its login so many times. */
  private static void roundTrip(String topic, Map<String, Object> settings, int renewals)
      throws ExecutionException, InterruptedException {
    long offset;
    var writer = new StringSerializer();
    try (var producer = new KafkaProducer<>(settings, writer, writer)) {
      offset = producer.send(new ProducerRecord<>(topic, 0, null, VALUE)).get().offset();
      while (total(producer, "successful-reauthentication-total") < renewals) {
        producer.send(new ProducerRecord<>(topic, 0, null, "more")).get();
      }
      if (total(producer, "failed-reauthentication-total") > 0) {
        throw new KafkaException("a login was not renewed");
      }
    }
    var reader = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, reader, reader)) {
      var partition = new TopicPartition(topic, 0);
      consumer.assign(List.of(partition));
      consumer.seek(partition, offset);
      var records = consumer.poll(Duration.ofSeconds(100)).records(partition);
      if (records.isEmpty() || !records.get(0).value().equals(VALUE)) {
        throw new KafkaException("the record did not come back");
      }
    }
  }

  private static double total(KafkaProducer<?, ?> producer, String name) {
    return producer.metrics().entrySet().stream()
        .filter(metric -> metric.getKey().name().equals(name))
        .mapToDouble(metric -> (Double) metric.getValue().metricValue())
        .sum();
  }
}
