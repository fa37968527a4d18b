package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** Kafka's Java client, behind the benchmark's commands that interop/README.md describes. */
public final class Bench {
  private static final BufferedReader IN =
      new BufferedReader(new InputStreamReader(System.in, UTF_8));

  private record Round(
      String topic, int partitions, long records, int size, Map<String, Object> settings) {}

  private Bench() {}

  public static void main(String[] args) throws IOException {
    for (String line = IN.readLine(); line != null; line = IN.readLine()) {
      String[] f = line.split("\t");
      Map<String, Object> settings = new HashMap<>();
      for (String setting : Arrays.copyOfRange(f, 5, f.length)) {
        String[] pair = setting.split("=", 2);
        settings.put(pair[0], pair[1]);
      }
      var round =
          new Round(
              f[1], Integer.parseInt(f[2]), Long.parseLong(f[3]), Integer.parseInt(f[4]), settings);
      switch (f[0]) {
        case "produce" -> produce(round, values(args, round.size()));
        case "consume" -> consume(round);
        default -> throw new IllegalArgumentException("no such command: " + f[0]);
      }
      System.out.println("closed");
    }
  }

  private static void awaitStart() throws IOException {
    System.out.println("ready");
    IN.readLine();
  }

  /** Only the producer's own thread counts, and a flush publishes the count. */
  private static final class Acknowledgements implements Callback {
    private long count;

    @Override
    public void onCompletion(RecordMetadata metadata, Exception failure) {
      if (failure != null) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
      }
      count++;
    }
  }

  private static byte[][] values(String[] args, int size) throws IOException {
    byte[] text =
        args.length == 0 ? "x".repeat(size).getBytes(UTF_8) : Files.readAllBytes(Path.of(args[0]));
    byte[][] values = new byte[text.length / size][];
    for (int number = 0; number < values.length; number++) {
      values[number] = Arrays.copyOfRange(text, number * size, (number + 1) * size);
      ByteBuffer.wrap(values[number]).putLong(number);
    }
    return values;
  }

  private static void produce(Round round, byte[][] values) throws IOException {
    var bytes = new ByteArraySerializer();
    var acknowledgements = new Acknowledgements();
    try (var producer = new KafkaProducer<>(round.settings(), bytes, bytes)) {
      send(producer, round, 0, values, acknowledgements);
      producer.flush();
      awaitStart();
      for (long number = 1; number < round.records(); number++) {
        send(producer, round, number, values, acknowledgements);
      }
      producer.flush();
      System.out.println("done\t" + acknowledgements.count);
    }
  }

  private static void send(
      KafkaProducer<byte[], byte[]> producer, Round round, long number, byte[][] all, Callback then) {
    byte[] value = all[(int) (number % all.length)];
    if (all.length == 1) {
      ByteBuffer.wrap(value).putLong(number);
    }
    int partition = (int) (number % round.partitions());
    producer.send(new ProducerRecord<>(round.topic(), partition, null, value), then);
  }

  private static void consume(Round round) throws IOException {
    // This deserializer copies nothing.
    var view = new ByteBufferDeserializer();
    try (var consumer = new KafkaConsumer<>(round.settings(), view, view)) {
      consumer.partitionsFor(round.topic());
      List<TopicPartition> partitions =
          IntStream.range(0, round.partitions())
              .mapToObj(partition -> new TopicPartition(round.topic(), partition))
              .toList();
      awaitStart();
      consumer.assign(partitions);
      partitions.forEach(partition -> consumer.seek(partition, 0));
      long count = 0;
      long bytes = 0;
      long sum = 0;
      while (count < round.records()) {
        for (ConsumerRecord<ByteBuffer, ByteBuffer> record : consumer.poll(Duration.ofSeconds(1))) {
          count++;
          bytes += record.value().remaining();
          sum += record.value().getLong();
        }
      }
      System.out.println("done\t" + count + "\t" + bytes + "\t" + sum);
    }
  }
}
