package differential;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.protocol.ApiKeys;

/**
 * Compares what Apache Kafka and Klamm say on listeners with SASL, and prints what differs.
 *
 * <p>Arguments: for Kafka and then for Klamm, the addresses of a listener without security, of one
 * with every mechanism, and of one whose sessions last two seconds; the password of the users ann
 * and bob; a token of ann's; and a token that has expired.
 */
public final class Logins {
  private static final Deliberate MADE_UP =
      new Deliberate(
          "logins",
          "SCRAM with n,,n=nobody,r=a",
          "errorCode|authBytes",
          ".*",
          "Kafka refuses an unknown user before the proof, which tells a stranger who exists");

  private final List<Reply> replies = new ArrayList<>();
  private final Requests requests = new Requests(name -> new Uuid(7, 7));
  private final InetSocketAddress open;
  private final InetSocketAddress login;
  private final InetSocketAddress brief;
  private final String password;
  private Connection connection;

  private Logins(String addresses, String password) {
    String[] parts = addresses.split("[,:]");
    open = new InetSocketAddress(parts[0], Integer.parseInt(parts[1]));
    login = new InetSocketAddress(parts[2], Integer.parseInt(parts[3]));
    brief = new InetSocketAddress(parts[4], Integer.parseInt(parts[5]));
    this.password = password;
  }

  public static void main(String[] args) {
    Logins kafka = new Logins(args[0], args[2]);
    Logins klamm = new Logins(args[1], args[2]);
    klamm.connect(klamm.open);
    List<ApiKeys> served = new ArrayList<>();
    Reply versions = klamm.ask("", API_VERSIONS, 0, "{}");
    versions.all("apiKey").forEach(key -> served.add(ApiKeys.forId(key.asInt())));
    for (Logins side : List.of(kafka, klamm)) {
      side.strangers(served);
      side.handshakes();
      side.passwords();
      side.tokens(args[3], args[4]);
      side.sessions();
    }
    Mismatches mismatches = new Mismatches();
    mismatches.compare(kafka.replies, klamm.replies);
    if (!mismatches.excuse(MADE_UP)) {
      System.out.println("a listed difference does not occur: " + MADE_UP);
    }
    mismatches.lines().forEach(System.out::println);
  }

  /** Every API that Klamm serves, from a caller who has not logged in. */
  private void strangers(List<ApiKeys> served) {
    for (ApiKeys api : served) {
      String json = naming(api);
      short version = api.latestVersion(false);
      connect(login);
      send("at once", api, version, json);
      connect(login);
      ask("", API_VERSIONS, 0, "{}").ok();
      send("after ApiVersions", api, version, json);
      begin(login, "PLAIN");
      Reply reply = send("after the handshake", api, version, json);
      // However it is put, the connection is over.
      if (!reply.json().has("instead")) {
        require(ask("", METADATA, 1, "{topics: []}").json().has("instead"), api + " is served");
      }
    }
    connect(open);
    Reply topics = ask("", METADATA, 12, "{topics: null}");
    var names = topics.all("name").stream().map(name -> name.asText()).toList();
    require(names.contains("secured") && !names.contains("x"), "the topics are " + names);
    Reply ann = ask("", DESCRIBE_USER_SCRAM_CREDENTIALS, 0, "{users: [{name: 'ann'}]}");
    require(ann.all("mechanism").size() == 2, "ann has " + ann.json());
  }

  /** A request that names something, since a refusal often stands once for each thing named. */
  private static String naming(ApiKeys api) {
    String partition = "{topics: [{name: 'x', partitions: [{partitionIndex: 3}]}]}";
    String indexes = "{topics: [{name: 'x', partitionIndexes: [3]}]}";
    return switch (api) {
      case PRODUCE -> "{acks: 1, topicData: [{name: 'x', partitionData: [{index: 3, records: ''}]}]}";
      case FETCH, OFFSET_FOR_LEADER_EPOCH -> "{topics: [{topic: 'x', partitions: [{partition: 3}]}]}";
      case LIST_OFFSETS, DELETE_RECORDS, OFFSET_COMMIT, OFFSET_DELETE, TXN_OFFSET_COMMIT -> partition;
      case ALTER_PARTITION_REASSIGNMENTS -> partition;
      case DESCRIBE_PRODUCERS, LIST_PARTITION_REASSIGNMENTS -> indexes;
      case WRITE_TXN_MARKERS -> "{markers: [" + indexes + "]}";
      case ELECT_LEADERS -> "{topicPartitions: [{topic: 'x', partitions: [3]}]}";
      case CREATE_TOPICS -> "{topics: [{name: 'x', numPartitions: 1, replicationFactor: 1}]}";
      case METADATA -> "{topics: [{name: 'x'}], allowAutoTopicCreation: true}";
      case DELETE_TOPICS, CREATE_PARTITIONS, DESCRIBE_TOPIC_PARTITIONS -> "{topics: [{name: 'secured'}]}";
      case DESCRIBE_CONFIGS, ALTER_CONFIGS, INCREMENTAL_ALTER_CONFIGS ->
          "{resources: [{resourceType: 2, resourceName: 'x'}]}";
      case DESCRIBE_ACLS -> "{resourceTypeFilter: 1, operation: 1, permissionType: 1}";
      case DELETE_ACLS -> "{filters: [{resourceTypeFilter: 1, operation: 1, permissionType: 1}]}";
      case CREATE_ACLS -> "{creations: [{resourceType: 2, operation: 3, permissionType: 3}]}";
      case ALTER_CLIENT_QUOTAS -> "{entries: [{entity: [{entityType: 'user', entityName: 'ann'}]}]}";
      case DESCRIBE_USER_SCRAM_CREDENTIALS -> "{users: [{name: 'ann'}]}";
      case ALTER_USER_SCRAM_CREDENTIALS -> "{deletions: [{name: 'ann', mechanism: 1}]}";
      case FIND_COORDINATOR -> "{coordinatorKeys: ['g']}";
      case OFFSET_FETCH -> "{groups: [{groupId: 'g'}]}";
      case DESCRIBE_GROUPS -> "{groups: ['g']}";
      case CONSUMER_GROUP_DESCRIBE -> "{groupIds: ['g']}";
      case DELETE_GROUPS -> "{groupsNames: ['g']}";
      case DESCRIBE_TRANSACTIONS -> "{transactionalIds: ['t']}";
      default -> "{}";
    };
  }

  private void handshakes() {
    for (int version = 0; version <= 1; version++) {
      for (String mechanism : List.of("PLAIN", "plain", "GSSAPI", "")) {
        connect(login);
        send("the mechanism " + mechanism, SASL_HANDSHAKE, version, "{mechanism: '%s'}", mechanism);
      }
    }
    connect(login);
    send("a bad greeting", API_VERSIONS, 3, "{clientSoftwareName: 'a b'}");
    send("a good one after it", API_VERSIONS, 0, "{}");
    connect(login);
    connection.write(ByteBuffer.allocate(4).putInt(524_289).array());
    record(new Reply("too large", API_VERSIONS, (short) 0, receive()));

    // After a handshake of version 0, the messages are bare frames. An empty one says yes.
    for (String given : List.of(password, "guess")) {
      connect(login);
      ask("", SASL_HANDSHAKE, 0, "{mechanism: 'PLAIN'}").ok();
      byte[] message = ("\0ann\0" + given).getBytes(UTF_8);
      connection.write(ByteBuffer.allocate(4 + message.length).putInt(message.length).put(message).array());
      var json = Replies.instead("bare").removeAll().put("size", connection.receiveBare());
      record(new Reply("a bare message", SASL_HANDSHAKE, (short) 0, json));
      served("after a bare message");
    }
  }

  private void passwords() {
    String right = "\0ann\0" + password;
    for (int version = 0; version <= 2; version++) {
      for (String message :
          List.of(right, "ann" + right, "bob" + right, right + "\0", "\0ann\0", "\0ann\0x", "\0cy\0x", "")) {
        begin(login, "PLAIN");
        String step = "PLAIN with " + message.replace(password, "right").replace('\0', '/');
        prove(step, version, message);
        served("after " + step);
      }
    }
    begin(login, "PLAIN");
    prove("a login", 2, right).ok();
    prove("one more", 2, right);
    send("a handshake without an expiry", SASL_HANDSHAKE, 1, "{mechanism: 'PLAIN'}");
    served("after both");

    for (String first : List.of("n,,n=nobody,r=a", "n,a=bob,n=ann,r=a", "n,,n=ann", "p=tls-unique,,n=ann,r=a", "n,,n=a=n,r=a")) {
      begin(login, "SCRAM-SHA-256");
      prove("SCRAM with " + first, 2, first);
    }
    begin(login, "SCRAM-SHA-512");
    ask("", SASL_AUTHENTICATE, 2, "{authBytes: '%s'}", Session.bytes("n,,n=ann,r=a")).ok();
    prove("a proof for another nonce", 2, "c=biws,r=b,p=AAAA");
    served("after that proof");
  }

  private void tokens(String good, String stale) {
    String unsigned = "eyJhbGciOiJub25lIn0." + good.split("\\.")[1] + ".";
    List<String> tokens = List.of(good, stale, unsigned, good + "AA", "nonsense");
    for (int at = 0; at < tokens.size(); at++) {
      begin(login, "OAUTHBEARER");
      Reply reply = prove("token " + at, 2, "n,,\1auth=Bearer " + tokens.get(at) + "\1\1");
      if (at > 0 && reply.isOk()) {
        prove("the end of token " + at, 2, "\1");
      }
      served("after token " + at);
    }
    for (String start : List.of("n,a=ann,\1pool=p", "n,a=bob,", "n,")) {
      begin(login, "OAUTHBEARER");
      prove("a token after " + start.replace('\1', '/'), 2, start + "\1auth=Bearer " + good + "\1\1");
    }
  }

  /** A login may be renewed even after its session has ended, and only waiting is certain. */
  private void sessions() {
    List<Connection> waiting = new ArrayList<>();
    for (int count = 0; count < 3; count++) {
      begin(brief, "PLAIN");
      prove("a brief session", 2, "\0ann\0" + password).ok();
      waiting.add(connection);
      connection = null;
    }
    for (long end = System.nanoTime() + 2_500_000_000L; System.nanoTime() < end; ) {
      LockSupport.parkNanos(end - System.nanoTime());
    }
    connection = waiting.get(0);
    served("once it has ended");
    for (String user : List.of("ann", "bob")) {
      connection = waiting.remove(1);
      send("renewing as " + user, SASL_HANDSHAKE, 1, "{mechanism: 'PLAIN'}");
      prove("renewed as " + user, 2, "\0" + user + "\0" + password);
    }
    served("after a change of user");
  }

  private void connect(InetSocketAddress address) {
    if (connection != null) {
      connection.close();
    }
    connection = new Connection(address);
  }

  private void begin(InetSocketAddress address, String mechanism) {
    connect(address);
    ask("", SASL_HANDSHAKE, 1, "{mechanism: '%s'}", mechanism).ok();
  }

  private Reply prove(String step, int version, String message) {
    return send(step, SASL_AUTHENTICATE, version, "{authBytes: '%s'}", Session.bytes(message));
  }

  private void served(String step) {
    send(step, DESCRIBE_USER_SCRAM_CREDENTIALS, 0, "{users: [{name: 'nobody'}]}");
  }

  private Reply send(String step, ApiKeys api, int version, String json, Object... args) {
    return record(ask(step, api, version, json, args));
  }

  private Reply ask(String step, ApiKeys api, int at, String json, Object... args) {
    short version = (short) at;
    int id = connection.send(api, version, requests.encode(api, version, json.formatted(args)));
    return new Reply(step, api, version, connection.receive(api, version, id));
  }

  private ObjectNode receive() {
    return connection.receive(API_VERSIONS, (short) 0, 0);
  }

  private Reply record(Reply reply) {
    ObjectNode json = reply.json().deepCopy();
    require(json.path("instead").asText("closed").equals("closed"), reply.step() + " got " + json);
    // The other scenarios compare what is advertised.
    if (reply.api() == API_VERSIONS && !json.has("instead")) {
      json.retain("errorCode");
    }
    if (json.path("sessionLifetimeMs").asLong() > 60_000) {
      json.put("sessionLifetimeMs", "until the token expires");
    }
    Reply kept = new Reply(reply.step(), reply.api(), reply.version(), json);
    replies.add(new Normaliser(new Ids(), "\0", login).apply(kept));
    return reply;
  }

  private static void require(boolean holds, String fault) {
    if (!holds) {
      throw new IllegalStateException(fault);
    }
  }
}
