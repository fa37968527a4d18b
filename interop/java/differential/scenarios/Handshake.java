package differential.scenarios;

import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Session;

/** The first bytes on a connection. */
final class Handshake {
  private Handshake() {}

  static void apiVersions(Session s) {
    String json = "{clientSoftwareName: '%s', clientSoftwareVersion: '%s', %s}";
    s.send("a client asks", API_VERSIONS, json, "test", "1.0", "nodeId: -1").ok();
    s.send("an illegal software name", API_VERSIONS, json, "a b!", "1.0", "nodeId: -1");
    s.send("no software version", API_VERSIONS, json, "test", "", "nodeId: -1");
    if (s.version(API_VERSIONS) >= 5) {
      String cluster = s.send("the cluster", DESCRIBE_CLUSTER, "{}").get("clusterId").asText();
      String meant = "clusterId: '%s', nodeId: %d";
      s.send("the node that was meant", API_VERSIONS, json, "t", "1", meant.formatted(cluster, 1));
      s.send("another node", API_VERSIONS, json, "t", "1", meant.formatted(cluster, 2));
      s.send("another cluster", API_VERSIONS, json, "t", "1", meant.formatted("other", 1));
      s.send("a node without a cluster", API_VERSIONS, json, "t", "1", "nodeId: 1");
      s.send("a cluster without a node", API_VERSIONS, json, "t", "1", "clusterId: 'other'");
    }
  }

  static void badFrames(Session s) {
    s.sendBody("ApiVersions from the future", API_VERSIONS, 99, new byte[] {1, 1, 0});
    s.sendBody("Metadata from the future", METADATA, 99, new byte[] {0, 0, 0, 0});
    byte[] acksTimeoutAndNoTopics = {0, 1, 0, 0, 1, 0, 0, 0, 0, 0};
    for (int version = 0; version < PRODUCE.oldestVersion(); version++) {
      s.sendBody("a Produce that is only advertised", PRODUCE, version, acksTimeoutAndNoTopics);
    }
    s.sendBody("a retired Fetch", FETCH, 3, new byte[20]);
    s.sendBody("no body", METADATA, 1, new byte[0]);
    s.sendBody("a huge count", METADATA, 1, new byte[] {127, -1, -1, -1});
    s.sendBody("a string past the end", METADATA, 1, new byte[] {0, 0, 0, 1, 0, 9, 'a'});
    s.sendBody("null for a string", FIND_COORDINATOR, 0, new byte[] {-1, -1});
    s.sendBody("bytes after the body", LIST_GROUPS, 0, new byte[] {1, 2, 3})
        .json()
        .remove("groups");
    s.sendBytes("an unknown API", "\0\0\0\12\177\0\0\0\0\0\0\0\377\377");
    s.sendBytes("half a header", "\0\0\0\3\0\22\0");
    s.sendBytes("an empty frame", "\0\0\0\0");
    s.sendBytes("a negative size", "\377\377\377\377");
    s.sendBytes("an oversized frame", "\177\377\377\377");
    s.sendBytes("HTTP", "GET / HTTP/1.1\r\n\r\n");
    s.sendBytes("TLS", "\26\3\1\2\0\1\0\1\374\3\3");
    s.send("the broker still answers", DESCRIBE_CLUSTER, "{}").ok();
  }
}
