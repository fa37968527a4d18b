package spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.requestreply.ReplyingKafkaTemplate;
import org.springframework.kafka.support.TopicPartitionOffset;
import org.springframework.kafka.support.serializer.JacksonJsonDeserializer;
import org.springframework.kafka.support.serializer.JacksonJsonSerializer;
import org.springframework.util.backoff.FixedBackOff;

/** A Spring Kafka application, behind the commands that interop/README.md describes. */
@Configuration(proxyBeanMethods = false)
@EnableKafka
public final class Peer {
  private static String address;

  public record Order(int number, String item) {}

  public static void main(String[] args) throws Exception {
    address = args[0];
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    try (var context = new AnnotationConfigApplicationContext(Peer.class, Listeners.class)) {
      var texts = context.getBean(Peer.class).texts;
      var orders = context.getBean(Peer.class).orders;
      var asker = asker();
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        String[] f = line.split("\t");
        switch (f[0]) {
          case "order" ->
              orders.send("klamm-orders", f[1], new Order(Integer.parseInt(f[2]), f[3])).get();
          case "text" -> texts.send(f[1], Integer.valueOf(f[2]), 1234L, f[3], f[4]).get();
          case "ask" -> {
            var request = new ProducerRecord<String, String>("klamm-requests", f[1]);
            var reply = asker.sendAndReceive(request, Duration.ofMinutes(1)).get();
            Listeners.print("reply", reply.value());
          }
          default -> throw new IllegalArgumentException("no such command: " + f[0]);
        }
      }
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private final KafkaTemplate<String, String> texts = new KafkaTemplate<>(textProducers());
  private final KafkaTemplate<String, Order> orders =
      new KafkaTemplate<>(
          new DefaultKafkaProducerFactory<>(
              settings(), new StringSerializer(), new JacksonJsonSerializer<Order>()));

  @Bean
  KafkaAdmin admin() {
    return new KafkaAdmin(settings());
  }

  @Bean
  KafkaAdmin.NewTopics topics() {
    return new KafkaAdmin.NewTopics(
        TopicBuilder.name("spring-replies").partitions(3).build(),
        TopicBuilder.name("spring-picky").partitions(1).config("retention.ms", "-1").build(),
        TopicBuilder.name("spring-picky-dlt").partitions(1).build());
  }

  @Bean
  ConcurrentKafkaListenerContainerFactory<String, String> kafkaListenerContainerFactory() {
    var factory = new ConcurrentKafkaListenerContainerFactory<String, String>();
    factory.setConsumerFactory(textConsumers());
    factory.setReplyTemplate(texts);
    var recoverer = new DeadLetterPublishingRecoverer(texts);
    factory.setCommonErrorHandler(new DefaultErrorHandler(recoverer, new FixedBackOff(0, 0)));
    return factory;
  }

  /** The type header alone says what a value is. */
  @Bean
  ConcurrentKafkaListenerContainerFactory<String, Object> json() {
    var factory = new ConcurrentKafkaListenerContainerFactory<String, Object>();
    var values = new JacksonJsonDeserializer<Object>().trustedPackages("spring");
    factory.setConsumerFactory(
        new DefaultKafkaConsumerFactory<>(consumerSettings(), new StringDeserializer(), values));
    return factory;
  }

  /** It reads one partition of three, so only a reply that follows both headers reaches it. */
  private static ReplyingKafkaTemplate<String, String, String> asker() {
    var replies = new ContainerProperties(new TopicPartitionOffset("spring-replies", 2, 0L));
    replies.setGroupId("spring-asker");
    var container = new KafkaMessageListenerContainer<String, String>(textConsumers(), replies);
    var asker = new ReplyingKafkaTemplate<>(textProducers(), container);
    asker.start();
    return asker;
  }

  private static Map<String, Object> settings() {
    return Map.of("bootstrap.servers", address);
  }

  private static Map<String, Object> consumerSettings() {
    return Map.of("bootstrap.servers", address, "auto.offset.reset", "earliest");
  }

  private static DefaultKafkaProducerFactory<String, String> textProducers() {
    return new DefaultKafkaProducerFactory<>(
        settings(), new StringSerializer(), new StringSerializer());
  }

  private static DefaultKafkaConsumerFactory<String, String> textConsumers() {
    return new DefaultKafkaConsumerFactory<>(
        consumerSettings(), new StringDeserializer(), new StringDeserializer());
  }
}
