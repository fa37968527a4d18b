package clients;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Several Java producers that follow a script of transactions, as interop/README.md describes. */
public final class Transactor {
  private Transactor() {}

  public static void main(String[] args)
      throws ExecutionException, InterruptedException, IOException {
    String address = args[0];
    String topic = args[1];
    Map<String, KafkaProducer<String, String>> producers = new HashMap<>();
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      String[] f = line.split("\t", 3);
      var producer = producers.computeIfAbsent(f[0], name -> producer(address, topic, name));
      long offset = -1;
      switch (f[1]) {
        case "begin" -> producer.beginTransaction();
        case "commit" -> producer.commitTransaction();
        case "abort" -> producer.abortTransaction();
        case "send" ->
            offset = producer.send(Client.record(topic, f[2].split("\t", -1))).get().offset();
        default -> throw new IllegalArgumentException("no such step: " + f[1]);
      }
      System.out.println(offset);
    }
    producers.values().forEach(KafkaProducer::close);
  }

  private static KafkaProducer<String, String> producer(String address, String topic, String name) {
    Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", address));
    boolean transactional = !name.equals("plain");
    if (transactional) {
      settings.put("transactional.id", topic + "-" + name);
    }
    var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    if (transactional) {
      producer.initTransactions();
    }
    return producer;
  }
}
