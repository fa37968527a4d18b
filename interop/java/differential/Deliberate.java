package differential;

import differential.Mismatches.Mismatch;
import java.util.List;

/**
 * A way in which Klamm differs from Kafka on purpose. One that does not occur fails the test.
 *
 * @param step a pattern for the steps of the scenario in which it shows
 * @param path a pattern for the places in their replies
 * @param klamm a pattern for what Klamm has there
 */
record Deliberate(String scenario, String step, String path, String klamm, String reason) {
  private static final String MIN_IN_SYNC =
      ".*configs\\[min\\.insync\\.replicas]\\.(configSource|synonyms.*)";
  private static final String NO_CLUSTER_DEFAULT =
      "Kafka's eligible leader replicas give min.insync.replicas a cluster-wide default";

  private static final String SHORTER_TIMEOUTS =
      "broker.heartbeat.interval|broker.session.timeout|controller.quorum.election.timeout"
          + "|log.dir.failure.timeout|replica.fetch.backoff|replica.socket.timeout";

  static final List<Deliberate> ALL =
      List.of(
          new Deliberate(
              "api-versions",
              ".*",
              "apiKeys\\[\\w+]",
              Mismatches.ABSENT,
              "Klamm advertises only the APIs that it serves"),
          new Deliberate(
              "api-versions",
              ".*",
              "supportedFeatures|(supported|finalized)Features\\[(kraft|metadata|share|streams)\\.version]",
              Mismatches.ABSENT,
              "Klamm advertises only the features that it has"),
          new Deliberate(
              "transaction-find", "find a share.*", ".*", ".*", "Klamm has no share groups"),
          new Deliberate(
              "idempotence",
              "a new log's first sequence is not 0",
              ".*\\.(errorCode|baseOffset|logStartOffset)",
              "'UNKNOWN_PRODUCER_ID'|-1",
              "Kafka accepts it, and so loses a first batch that it refused a moment before"),
          new Deliberate(
              "metadata",
              "an unknown topic is created",
              "topics\\[auto]\\.(errorCode|topicId|partitions.*)",
              ".*",
              "Klamm gives at once the reply that Kafka gives when asked again"),
          new Deliberate(
              "incremental-configs",
              "an unknown operation",
              ".*errorCode",
              "'INVALID_REQUEST'",
              "Kafka's controller throws, and reports that as its own fault"),
          new Deliberate(
              "quotas",
              "a share of the threads",
              ".*errorCode",
              "'INVALID_REQUEST'",
              "a quota that would not be enforced is refused"),
          new Deliberate(
              "describe-quorum",
              "the metadata log",
              "nodes.*listeners.*",
              Mismatches.ABSENT,
              "a lone node needs no controller listener"),
          new Deliberate(
              "acls/fetch-session",
              "another principal goes on",
              ".*",
              "'FETCH_SESSION_ID_NOT_FOUND'|0|absent",
              "Kafka shows a session's partitions to whoever has its id"),
          new Deliberate(
              "acls/every-api",
              "ask for a new topic, with just enough",
              "topics\\[auto]\\.(errorCode|topicId|partitions.*)",
              "(?!'TOPIC_AUTHORIZATION_FAILED').*",
              "Klamm gives at once the reply that Kafka gives when asked again"),
          new Deliberate("create-topics", ".*", MIN_IN_SYNC, "5", NO_CLUSTER_DEFAULT),
          new Deliberate("describe-configs", ".*", MIN_IN_SYNC, "5|absent", NO_CLUSTER_DEFAULT),
          new Deliberate("config-values", ".*", MIN_IN_SYNC, "5|absent", NO_CLUSTER_DEFAULT),
          new Deliberate("broker-configs", ".*", MIN_IN_SYNC, "5|absent", NO_CLUSTER_DEFAULT),
          new Deliberate(
              "broker-configs",
              "all of a broker's settings",
              ".*configs\\[(listener\\..*|num\\..*threads.*)]\\.readOnly",
              "true",
              "listeners and thread counts are fixed at the start"),
          new Deliberate(
              "broker-configs",
              "all of a broker's settings",
              ".*configs\\[group\\.consumer\\.assignment\\.interval\\.ms]\\.readOnly",
              "true",
              "it is fixed at the start, and each group's own can be changed"),
          new Deliberate(
              "broker-configs",
              "all of a broker's settings",
              ".*configs\\[(" + SHORTER_TIMEOUTS + ")\\.ms](\\.synonyms\\[.*])?\\.value",
              "'\\d+'",
              "shorter timeouts let writes resume sooner after a failure"),
          new Deliberate(
              "broker-configs",
              "all of a broker's settings",
              ".*configs\\[(leader|follower)\\.replication\\.throttled\\.rate]",
              ".*'value':null.*",
              "a broker lists the settings that act even while they have no value"),
          new Deliberate(
              "broker-configs",
              "all of a broker's settings",
              ".*configs\\[[^]]*]",
              Mismatches.ABSENT,
              "a broker lists only the settings that act"));

  boolean explains(Mismatch mismatch) {
    return mismatch.step().matches(step)
        && mismatch.path().matches(path)
        && mismatch.klamm().matches(klamm);
  }
}
