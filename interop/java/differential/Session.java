package differential;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import com.fasterxml.jackson.databind.node.ArrayNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.protocol.ApiKeys;

/**
 * One run of a scenario against one broker, which records every reply.
 *
 * <p>A request is a format string in the form that {@link Requests} takes. In it, {@code $} stands
 * for a prefix that makes the names of topics and groups this run's own.
 */
public final class Session implements AutoCloseable {
  private static final Set<ApiKeys> CHANGE_METADATA =
      Set.of(
          CREATE_TOPICS, DELETE_TOPICS, CREATE_PARTITIONS, ALTER_CLIENT_QUOTAS,
          ALTER_CONFIGS, INCREMENTAL_ALTER_CONFIGS);

  private final Broker broker;
  private final String prefix;
  private final Map<ApiKeys, Short> versions;
  private final Ids ids = new Ids();
  private final Requests requests = new Requests(ids::topic);
  private final List<Reply> replies = new ArrayList<>();
  private final List<Connection> connections = new ArrayList<>();
  private final Map<String, Connection> mains = new HashMap<>();
  private String user;
  private boolean unsettled;

  Session(Broker broker, String prefix, Map<ApiKeys, Short> versions) {
    this.broker = broker;
    this.prefix = prefix;
    this.versions = versions;
  }

  /** The version at which this run speaks an API. */
  public short version(ApiKeys api) {
    return versions.getOrDefault(api, api.latestVersion(false));
  }

  public boolean serves(ApiKeys api) {
    return broker.advertised.containsKey(api);
  }

  public String name(String text) {
    return text.replace("$", prefix);
  }

  /** The id that a topic had when last seen, or one that no topic has. */
  public Uuid topicId(String topic) {
    return ids.topic(name(topic));
  }

  /** Goes on over a new connection, with this client id. */
  public Session as(String clientId) {
    mains.put(user, connect());
    main().clientId = name(clientId);
    return this;
  }

  /** Learns the ids of topics, whatever the versions of this run tell. */
  public void learnTopicIds(String... topics) {
    String names = Arrays.stream(topics).map("{name: '%s'}"::formatted).toList().toString();
    send("the topics' ids", DESCRIBE_TOPIC_PARTITIONS, "{topics: %s}", names).ok();
  }

  /** The requests that follow are this user's, or for null the super user's. */
  public void logIn(String user) {
    this.user = user;
  }

  /** Sends a request and waits for its reply. */
  public Reply send(String step, ApiKeys api, String json, Object... args) {
    return pipeline(step, api, json, args).get();
  }

  /** Sends a request without waiting. Replies must be collected in the order of their requests. */
  public Supplier<Reply> pipeline(String step, ApiKeys api, String json, Object... args) {
    Supplier<Reply> pending = begin(main(), step, api, json.formatted(args));
    return () -> record(pending.get());
  }

  /** Sends a request that the broker will hold back, on a connection of its own. */
  public Supplier<Reply> aside(String step, ApiKeys api, String json, Object... args) {
    Supplier<Reply> pending = begin(connect(), step, api, json.formatted(args));
    return () -> record(pending.get());
  }

  /** Repeats a request until its reply is as wanted, and records that reply only. */
  public Reply until(
      String step, Predicate<Reply> wanted, ApiKeys api, String json, Object... args) {
    return record(Broker.await(() -> begin(main(), step, api, json.formatted(args)).get(), wanted));
  }

  /** Sends a body that Kafka's classes cannot write, and reads the reply at the lowest version. */
  public Reply sendBody(String step, ApiKeys api, int version, byte[] body) {
    Connection connection = connect();
    int id = connection.send(api, (short) version, body);
    var json = connection.receive(api, api.oldestVersion(), id);
    return record(new Reply(step, api, (short) version, json));
  }

  /** Sends bytes that are no request at all, one for each character. */
  public Reply sendBytes(String step, String bytes) {
    Connection connection = connect();
    connection.write(bytes.getBytes(ISO_8859_1));
    var json = connection.receive(API_VERSIONS, (short) 0, 0);
    return record(new Reply(step, API_VERSIONS, (short) 0, json));
  }

  /** Takes out of a listing what other runs have created. */
  public void keepOwn(Reply listing, String array, String nameField) {
    for (var entries : listing.all(array)) {
      ((ArrayNode) entries).removeIf(entry -> !entry.path(nameField).asText().startsWith(prefix));
    }
  }

  /** Text as the value of a field that holds bytes. */
  public static String bytes(String text) {
    return Base64.getEncoder().encodeToString(text.getBytes(UTF_8));
  }

  private Supplier<Reply> begin(Connection connection, String step, ApiKeys api, String json) {
    if (unsettled) {
      broker.settle();
      unsettled = false;
    }
    short version = version(api);
    int id = connection.send(api, version, requests.encode(api, version, name(json)));
    return () -> new Reply(step, api, version, connection.receive(api, version, id));
  }

  /** Makes the next request wait until the broker has acted on all metadata changes so far. */
  public void settle() {
    unsettled = true;
  }

  private Reply record(Reply reply) {
    unsettled |= CHANGE_METADATA.contains(reply.api());
    ids.learn(reply);
    replies.add(reply);
    return reply;
  }

  private Connection main() {
    return mains.compute(user, (key, main) -> main == null || main.isClosed() ? connect() : main);
  }

  private Connection connect() {
    Connection connection = broker.connect(user);
    connections.add(connection);
    return connection;
  }

  /** The replies so far, in the form in which they are compared. */
  List<Reply> transcript() {
    return replies.stream().map(new Normaliser(ids, prefix, broker.address)::apply).toList();
  }

  @Override
  public void close() {
    connections.forEach(Connection::close);
  }
}
