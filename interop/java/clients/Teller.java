package clients;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The command `teller` of interop/README.md, on Kafka's Java client. */
final class Teller {
  private static final String ID = "java-teller";
  private static final int ACCOUNTS = 3;
  private static final int ABORT_EVERY = 5;
  private static final int ABANDON_EVERY = 48;

  private final Map<String, Object> settings = new HashMap<>();
  private final String topic;
  private volatile boolean isStopping;
  private volatile boolean isOver;

  private Teller(String[] args) {
    settings.put("bootstrap.servers", args[1]);
    topic = args[2];
    for (int at = 4; at < args.length; at++) {
      String[] pair = args[at].substring(2).split("=", 2);
      settings.put(pair[0], pair[1]);
    }
  }

  static void run(String[] args) throws InterruptedException {
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
        });
    var teller = new Teller(args);
    new Thread(teller::listen).start();
    new Thread(teller::read).start();
    teller.transfer(Long.parseLong(args[3]));
  }

  private void listen() {
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    try {
      while (in.readLine() != null) {
        isStopping = true;
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    isOver = true;
  }

  private void read() {
    try (var consumer = consumer(Map.of("auto.offset.reset", "earliest"))) {
      consumer.assign(IntStream.range(0, ACCOUNTS).mapToObj(this::partition).toList());
      while (!isOver) {
        for (var r : consumer.poll(Duration.ofMillis(100))) {
          System.out.println("read\t" + r.partition() + "\t" + r.value());
        }
      }
    }
  }

  private void transfer(long pauseMs) throws InterruptedException {
    KafkaProducer<String, String> producer = null;
    boolean isDone = false;
    for (long number = 1; !isDone && !isOver; number++) {
      try {
        if (number % ABANDON_EVERY == 0 && !isStopping) {
          abandon(number);
          continue;
        }
        if (producer == null) {
          producer = producer(ID);
          producer.initTransactions();
        }
        boolean isLast = isStopping;
        write(producer, number);
        producer.sendOffsetsToTransaction(
            Map.of(partition(0), new OffsetAndMetadata(number)), outsider());
        if (number % ABORT_EVERY == 0) {
          producer.abortTransaction();
          continue;
        }
        System.out.println("commits\t" + number);
        producer.commitTransaction();
        System.out.println("committed\t" + number);
        isDone = isLast;
      } catch (KafkaException | IllegalStateException error) {
        System.out.println("failed\t" + number + "\t" + error + ": " + error.getCause());
        if (producer != null) {
          producer.close(Duration.ZERO);
          producer = null;
        }
      }
      Thread.sleep(pauseMs);
    }
    if (isDone) {
      producer.close();
      try (var consumer = consumer(Map.of("group.id", ID))) {
        var stored = consumer.committed(Set.of(partition(0))).get(partition(0));
        System.out.println("offset\t" + stored.offset());
      }
    }
  }

  /** Leaves a transaction open under an id that is not used again, so that only time can end it. */
  private void abandon(long number) {
    var producer = producer(ID + "-" + number);
    try {
      producer.initTransactions();
      write(producer, number);
    } finally {
      producer.close(Duration.ZERO);
    }
  }

  private void write(KafkaProducer<String, String> producer, long number) {
    producer.beginTransaction();
    for (int account = 0; account < ACCOUNTS; account++) {
      long amount = account == number % ACCOUNTS ? (1 - ACCOUNTS) * number : number;
      producer.send(new ProducerRecord<>(topic, account, null, "java " + number + " " + amount));
    }
    producer.flush();
  }

  @SuppressWarnings("removal")
  private static ConsumerGroupMetadata outsider() {
    return new ConsumerGroupMetadata(ID);
  }

  private TopicPartition partition(int account) {
    return new TopicPartition(topic, account);
  }

  private KafkaProducer<String, String> producer(String id) {
    Map<String, Object> own = new HashMap<>(settings);
    own.put("transactional.id", id);
    return new KafkaProducer<>(own, new StringSerializer(), new StringSerializer());
  }

  private KafkaConsumer<String, String> consumer(Map<String, Object> more) {
    Map<String, Object> own = new HashMap<>(more);
    own.put("bootstrap.servers", settings.get("bootstrap.servers"));
    own.put("isolation.level", "read_committed");
    own.put("enable.auto.commit", false);
    return new KafkaConsumer<>(own, new StringDeserializer(), new StringDeserializer());
  }
}
