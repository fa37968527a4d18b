package spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;

/** A listener that only counts, behind the benchmark's commands that interop/README.md describes. */
@Configuration(proxyBeanMethods = false)
@EnableKafka
public final class Bench {
  private final CountDownLatch done = new CountDownLatch(1);
  private long records;
  private long count;
  private long bytes;
  private long sum;

  @KafkaListener(id = "bench", groupId = "${topic}", topics = "${topic}", autoStartup = "false")
  public void handle(ConsumerRecord<ByteBuffer, ByteBuffer> record) {
    bytes += record.value().remaining();
    sum += record.value().getLong();
    if (++count == records) {
      done.countDown();
    }
  }

  public static void main(String[] args) throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      String[] f = line.split("\t");
      if (!f[0].equals("listen")) {
        throw new IllegalArgumentException("no such command: " + f[0]);
      }
      System.setProperty("topic", f[1]);
      try (var context = context(Arrays.copyOfRange(f, 5, f.length))) {
        Bench bench = context.getBean(Bench.class);
        bench.records = Long.parseLong(f[3]);
        System.out.println("ready");
        in.readLine();
        context.getBean(KafkaListenerEndpointRegistry.class).getListenerContainer("bench").start();
        bench.done.await();
        System.out.println("done\t" + bench.count + "\t" + bench.bytes + "\t" + bench.sum);
      }
      System.out.println("closed");
    }
  }

  private static AnnotationConfigApplicationContext context(String[] pairs) {
    Map<String, Object> settings = new HashMap<>();
    for (String pair : pairs) {
      settings.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
    }
    // This deserializer copies nothing.
    var view = new ByteBufferDeserializer();
    var factory = new ConcurrentKafkaListenerContainerFactory<ByteBuffer, ByteBuffer>();
    factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(settings, view, view));
    var context = new AnnotationConfigApplicationContext();
    context.getBeanFactory().registerSingleton("kafkaListenerContainerFactory", factory);
    context.register(Bench.class);
    context.refresh();
    return context;
  }
}
