package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** Times records from Kafka's producer to its consumer: `relay` in interop/README.md. */
public final class Latency {
  /** Without a rate, so many records may be unacknowledged: twice what can be in flight. */
  private static final int WINDOW = 10;

  private static final BufferedReader IN =
      new BufferedReader(new InputStreamReader(System.in, UTF_8));

  private final String topic;
  private final int size;
  private final double rate;
  private final int leadIn;
  private final Map<String, Object> settings = new HashMap<>();
  private final Semaphore window;
  private final long[] nanos;
  private long started;
  private int count;
  private long bytes;
  private long sum;

  private Latency(String[] fields) {
    if (!fields[0].equals("relay")) {
      throw new IllegalArgumentException("no such command: " + fields[0]);
    }
    for (String setting : Arrays.copyOfRange(fields, 5, fields.length)) {
      String[] pair = setting.split("=", 2);
      settings.put(pair[0], pair[1]);
    }
    topic = fields[1];
    nanos = new long[Integer.parseInt(fields[3])];
    size = Integer.parseInt(fields[4]);
    rate = Double.parseDouble((String) settings.remove("rate"));
    leadIn = Integer.parseInt((String) settings.remove("lead.in"));
    window = new Semaphore(rate == 0 ? WINDOW : nanos.length);
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> fail(failure));
    for (String line = IN.readLine(); line != null; line = IN.readLine()) {
      new Latency(line.split("\t")).relay();
    }
  }

  private static void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  private void relay() throws IOException, InterruptedException {
    var copy = new ByteArraySerializer();
    var view = new ByteBufferDeserializer();
    long collections;
    try (var producer = new KafkaProducer<>(settings, copy, copy);
        var consumer = new KafkaConsumer<>(settings, view, view)) {
      var partition = new TopicPartition(topic, 0);
      send(producer, 0);
      producer.flush();
      consumer.assign(List.of(partition));
      consumer.seek(partition, 0);
      receive(consumer, 1);
      System.gc();
      System.out.println("ready");
      IN.readLine();

      long before = collections();
      started = System.nanoTime();
      var sender = new Thread(() -> sendRest(producer));
      sender.start();
      receive(consumer, nanos.length);
      collections = collections() - before;
      System.out.println("done\t" + count + "\t" + bytes + "\t" + sum);
      sender.join();
    }
    System.out.println("closed");
    long[] counted = Arrays.copyOfRange(nanos, 1 + leadIn, nanos.length);
    Arrays.sort(counted);
    System.out.println(
        "latency\t" + micros(counted, 0.99) + "\t" + micros(counted, 0.999) + "\t" + collections);
  }

  /** When a record should be sent, however late the one before it was. */
  private long due(int number) {
    return rate == 0 ? started : started + (long) (number * 1e9 / rate);
  }

  private void sendRest(KafkaProducer<byte[], byte[]> producer) {
    for (int number = 1; number < nanos.length; number++) {
      long due = due(number);
      for (long wait = due - System.nanoTime(); wait > 0; wait = due - System.nanoTime()) {
        LockSupport.parkNanos(wait);
      }
      send(producer, number);
    }
  }

  private void send(KafkaProducer<byte[], byte[]> producer, long number) {
    window.acquireUninterruptibly();
    byte[] value = ByteBuffer.allocate(size).putLong(number).array();
    producer.send(
        new ProducerRecord<>(topic, 0, null, value),
        (metadata, failure) -> {
          if (failure != null) {
            fail(failure);
          }
          window.release();
        });
  }

  private void receive(KafkaConsumer<ByteBuffer, ByteBuffer> consumer, int until) {
    while (count < until) {
      ConsumerRecords<ByteBuffer, ByteBuffer> records = consumer.poll(Duration.ofSeconds(1));
      long now = System.nanoTime();
      for (ConsumerRecord<ByteBuffer, ByteBuffer> record : records) {
        bytes += record.value().remaining();
        long number = record.value().getLong();
        if (number != count) {
          throw new IllegalStateException("record " + number + " came in place of " + count);
        }
        sum += number;
        nanos[count] = now - due(count);
        count++;
      }
    }
  }

  private static long collections() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream()
        .mapToLong(GarbageCollectorMXBean::getCollectionCount)
        .sum();
  }

  private static double micros(long[] sorted, double share) {
    return sorted[(int) Math.ceil(share * sorted.length) - 1] / 1e3;
  }
}
