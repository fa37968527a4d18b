package clients;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.consumer.RoundRobinAssignor;
import org.apache.kafka.clients.consumer.StickyAssignor;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client, behind the arguments and lines that interop/README.md describes. */
public final class Client {
  private static final BufferedReader IN =
      new BufferedReader(new InputStreamReader(System.in, UTF_8));
  private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);

  private Client() {}

  public static void main(String[] args) throws ExecutionException, InterruptedException {
    switch (args[0]) {
      case "produce" -> produce(args[1], args[2]);
      case "consume" ->
          consume(args[1], args[2], args[3], args[4], args.length > 5 ? args[5] : null);
      case "pulse" -> Pulse.run(args);
      case "teller" -> Teller.run(args);
      default -> throw new IllegalArgumentException("no such command: " + args[0]);
    }
  }

  private static void produce(String address, String topic)
      throws ExecutionException, InterruptedException {
    Map<String, KafkaProducer<String, String>> producers = new HashMap<>();
    List<Future<?>> deliveries = new ArrayList<>();
    for (String line : IN.lines().toList()) {
      String[] f = line.split("\t", -1);
      var producer = producers.computeIfAbsent(f[0], codec -> producer(address, codec));
      deliveries.add(producer.send(record(topic, f)));
    }
    for (Future<?> delivery : deliveries) {
      delivery.get();
    }
    producers.values().forEach(KafkaProducer::close);
  }

  static ProducerRecord<String, String> record(String topic, String[] f) {
    Integer partition = f[1].equals("-1") ? null : Integer.valueOf(f[1]);
    var record = new ProducerRecord<>(topic, partition, Long.valueOf(f[2]), parse(f[3]), parse(f[4]));
    for (String header : f[5].isEmpty() ? new String[0] : f[5].split(",")) {
      String[] pair = header.split("=", 2);
      record.headers().add(pair[0], pair[1].equals("NULL") ? null : pair[1].getBytes(UTF_8));
    }
    return record;
  }

  private static KafkaProducer<String, String> producer(String address, String codec) {
    Map<String, Object> settings = Map.of("bootstrap.servers", address, "compression.type", codec);
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  private static void consume(
      String address, String topic, String group, String assignor, String instance) {
    Map<String, Object> settings = new HashMap<>(protocol(assignor));
    settings.put("bootstrap.servers", address);
    settings.put("group.id", group);
    settings.put("auto.offset.reset", "earliest");
    settings.put("auto.commit.interval.ms", 200);
    if (instance != null) {
      settings.put("group.instance.id", instance);
    }
    Future<Long> input = CompletableFuture.supplyAsync(() -> IN.lines().count());
    var text = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, text, text)) {
      if (topic.startsWith("^")) {
        consumer.subscribe(new SubscriptionPattern(topic), new Announcer());
      } else {
        consumer.subscribe(List.of(topic), new Announcer());
      }
      while (!input.isDone()) {
        consumer.poll(Duration.ofMillis(100)).forEach(Client::print);
      }
    }
  }

  private static Map<String, Object> protocol(String assignor) {
    if (assignor.startsWith("server-")) {
      return Map.of("group.protocol", "consumer", "group.remote.assignor", assignor.split("-")[1]);
    }
    Class<?> strategy =
        switch (assignor) {
          case "range" -> RangeAssignor.class;
          case "roundrobin" -> RoundRobinAssignor.class;
          case "sticky" -> StickyAssignor.class;
          case "cooperative-sticky" -> CooperativeStickyAssignor.class;
          default -> throw new IllegalArgumentException("no such assignor: " + assignor);
        };
    return Map.of("partition.assignment.strategy", strategy.getName(), "heartbeat.interval.ms", 300);
  }

  private static void print(ConsumerRecord<String, String> r) {
    StringJoiner headers = new StringJoiner(",");
    for (Header h : r.headers()) {
      headers.add(h.key() + "=" + (h.value() == null ? "NULL" : new String(h.value(), UTF_8)));
    }
    OUT.println(
        "record\t%d\t%d\t%d\t%s\t%s\t%s"
            .formatted(
                r.partition(), r.offset(), r.timestamp(), show(r.key()), show(r.value()), headers));
  }

  private static String parse(String field) {
    return field.equals("-1:") ? null : field.split(":", 2)[1];
  }

  private static String show(String text) {
    return text == null ? "-1:" : text.getBytes(UTF_8).length + ":" + text;
  }

  private static final class Announcer implements ConsumerRebalanceListener {
    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
      announce("assigned", partitions);
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
      announce("revoked", partitions);
    }

    private static void announce(String event, Collection<TopicPartition> partitions) {
      StringJoiner line = new StringJoiner("\t").add(event);
      partitions.forEach(partition -> line.add(String.valueOf(partition.partition())));
      OUT.println(line);
    }
  }
}
