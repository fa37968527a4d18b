package differential;

import static org.apache.kafka.common.protocol.ApiKeys.*;

import com.fasterxml.jackson.databind.JsonNode;
import java.net.InetSocketAddress;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.common.protocol.ApiKeys;

/** One of the two brokers that are compared. */
final class Broker {
  record Range(int min, int max) {}

  final InetSocketAddress address;
  final Map<ApiKeys, Range> advertised = new EnumMap<>(ApiKeys.class);
  private final Requests requests = new Requests(name -> null);
  private final String superUser;
  private final String markerTopic;
  private int marks;

  /** Connects, and waits until what Kafka sets up on first use is there. */
  Broker(String hostAndPort, String superUser, String runName) {
    this.superUser = superUser;
    int colon = hostAndPort.lastIndexOf(':');
    int port = Integer.parseInt(hostAndPort.substring(colon + 1));
    address = new InetSocketAddress(hostAndPort.substring(0, colon), port);
    markerTopic = runName + "-marker";

    for (JsonNode api : ask(API_VERSIONS, 0, "{}").ok().get("apiKeys")) {
      Range range = new Range(api.get("minVersion").asInt(), api.get("maxVersion").asInt());
      advertised.put(ApiKeys.forId(api.get("apiKey").asInt()), range);
    }
    String marker = "{topics: [{name: '%s', numPartitions: 1, replicationFactor: 1}]}";
    await(() -> ask(CREATE_TOPICS, 7, marker.formatted(markerTopic)), Reply::isOk);
    await(() -> ask(INIT_PRODUCER_ID, 5, "{transactionalId: null}"), Reply::isOk);
    await(() -> ask(FIND_COORDINATOR, 3, "{key: 'any'}"), Reply::isOk);
    String groupsOfEveryCoordinator =
        IntStream.range(0, 500)
            .mapToObj("{groupId: 'any-%d'}"::formatted)
            .collect(Collectors.joining(",", "{groups: [", "]}"));
    await(() -> ask(OFFSET_FETCH, 8, groupsOfEveryCoordinator), Reply::isOk);
  }

  /**
   * Waits until all the metadata changes that have been acknowledged are in effect.
   *
   * <p>Kafka applies changes in order, but shows each before it has finished acting on it. So the
   * first mark shows that the earlier changes are visible, and the second that they are in effect.
   */
  synchronized void settle() {
    String resource = "resourceType: 2, resourceName: '" + markerTopic + "'";
    for (int i = 0; i < 2; i++) {
      String mark = String.valueOf(++marks);
      String alter = "{resources: [{%s, configs: [{name: 'retention.bytes', value: '%s'}]}]}";
      ask(INCREMENTAL_ALTER_CONFIGS, 1, alter.formatted(resource, mark)).ok();
      String describe = "{resources: [{%s, configurationKeys: ['retention.bytes']}]}";
      await(
          () -> ask(DESCRIBE_CONFIGS, 4, describe.formatted(resource)),
          reply -> reply.isOk() && reply.get("value").asText().equals(mark));
    }
  }

  /** Repeats a request until its reply is as wanted. */
  static Reply await(Supplier<Reply> request, Predicate<Reply> wanted) {
    long deadline = System.nanoTime() + Connection.PATIENCE_MS * 1_000_000L;
    for (long pauseMs = 1; ; pauseMs = Math.min(2 * pauseMs, 100)) {
      Reply reply = request.get();
      if (wanted.test(reply)) {
        return reply;
      } else if (System.nanoTime() > deadline) {
        throw new IllegalStateException(reply.step() + " stays at " + reply.json());
      }
      LockSupport.parkNanos(pauseMs * 1_000_000);
    }
  }

  /** If the broker has users, logs in as this one, or for null as the super user. */
  Connection connect(String user) {
    Connection connection = new Connection(address);
    if (superUser != null) {
      String login = Session.bytes("\0" + (user == null ? superUser : user) + "\0secret");
      ask(connection, SASL_HANDSHAKE, 1, "{mechanism: 'PLAIN'}").ok();
      ask(connection, SASL_AUTHENTICATE, 2, "{authBytes: '" + login + "'}").ok();
    }
    return connection;
  }

  private Reply ask(ApiKeys api, int at, String json) {
    try (Connection connection = connect(null)) {
      return ask(connection, api, at, json);
    }
  }

  private Reply ask(Connection connection, ApiKeys api, int at, String json) {
    short version = (short) at;
    int id = connection.send(api, version, requests.encode(api, version, json));
    return new Reply(api.name, api, version, connection.receive(api, version, id));
  }
}
