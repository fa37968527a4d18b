package spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.messaging.handler.annotation.SendTo;

/** What {@link Peer} listens to. */
public final class Listeners {
  private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);

  private final Set<String> refused = new HashSet<>();

  static void print(Object... fields) {
    OUT.println(Arrays.stream(fields).map(String::valueOf).collect(Collectors.joining("\t")));
  }

  @KafkaListener(id = "spring-orders", topics = "spring-orders", containerFactory = "json")
  public void order(@Header(KafkaHeaders.RECEIVED_KEY) String key, @Payload Peer.Order order) {
    print("order", key, order.number(), order.item());
  }

  @KafkaListener(id = "spring-requests", topics = "spring-requests")
  @SendTo
  public String answer(String request) {
    return request.toUpperCase(Locale.ROOT);
  }

  @KafkaListener(id = "spring-dead-letters", topics = "klamm-orders-dlt")
  public void deadLetter(
      @Header(KafkaHeaders.RECEIVED_KEY) String key,
      @Payload String value,
      @Header(KafkaHeaders.DLT_ORIGINAL_TOPIC) String topic,
      @Header(KafkaHeaders.DLT_ORIGINAL_PARTITION) byte[] partition,
      @Header(KafkaHeaders.DLT_ORIGINAL_OFFSET) byte[] offset,
      @Header(KafkaHeaders.DLT_ORIGINAL_TIMESTAMP) byte[] timestamp,
      @Header(KafkaHeaders.DLT_ORIGINAL_TIMESTAMP_TYPE) String timestampType,
      @Header(KafkaHeaders.DLT_ORIGINAL_CONSUMER_GROUP) String group,
      @Header(KafkaHeaders.DLT_EXCEPTION_FQCN) String failure,
      @Header(KafkaHeaders.DLT_EXCEPTION_MESSAGE) String message) {
    int from = ByteBuffer.wrap(partition).getInt();
    long at = ByteBuffer.wrap(offset).getLong();
    long time = ByteBuffer.wrap(timestamp).getLong();
    print("dead", key, value, topic, from, at, time, timestampType, group, failure, message);
  }

  /** Fails the first time that it sees a value, which Spring then dead-letters. */
  @KafkaListener(id = "spring-picky", topics = "spring-picky")
  public void picky(String value) {
    if (refused.add(value)) {
      throw new IllegalStateException("not yet");
    }
    print("accepted", value);
  }
}
