package differential.scenarios;

import static org.apache.kafka.common.protocol.ApiKeys.*;
import static org.apache.kafka.common.protocol.Errors.*;

import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.List;
import org.apache.kafka.common.protocol.Errors;

/** One life of a transactional producer. Its partitions are those of the topic "$t". */
record Transactor(Session s, String name, long id, int epoch) {
  /** What Kafka says while it starts a coordinator or writes markers, where Klamm waits. */
  private static final List<Errors> PASSING =
      List.of(
          CONCURRENT_TRANSACTIONS, COORDINATOR_LOAD_IN_PROGRESS, COORDINATOR_NOT_AVAILABLE,
          NOT_COORDINATOR, NOT_ENOUGH_REPLICAS);

  static boolean isSettled(Reply reply) {
    return PASSING.stream().noneMatch(reply::has);
  }

  static Transactor start(Session s, String name, int timeoutMs) {
    s.until("find its coordinator", Reply::isOk, FIND_COORDINATOR,
        "{keyType: 1, coordinatorKeys: ['%s']}", name);
    Transactor nobody = new Transactor(s, name, -1, -1);
    return nobody.as(nobody.init("start " + name, timeoutMs).ok());
  }

  /** The producer that a reply names, or this one if it names none. */
  Transactor as(Reply reply) {
    long given = reply.json().path("producerId").asLong(-1);
    return given < 0 ? this : new Transactor(s, name, given, reply.get("producerEpoch").asInt());
  }

  Transactor inEpoch(int other) {
    return new Transactor(s, name, id, other);
  }

  private String who() {
    return "transactionalId: '%s', producerId: %d, producerEpoch: %d".formatted(name, id, epoch);
  }

  Reply init(String step, int timeoutMs) {
    String json = "{%s, transactionTimeoutMs: %d}";
    return s.until(step, Transactor::isSettled, INIT_PRODUCER_ID, json, who(), timeoutMs);
  }

  Reply add(String step, String partitions) {
    return enlist(step, partitions, false);
  }

  /** In the form of whichever version is spoken. Only the brokers' form can merely verify. */
  Reply enlist(String step, String partitions, boolean verifyOnly) {
    String topics = "[{name: '$t', partitions: %s}]".formatted(partitions);
    String json = """
        {v3AndBelowTransactionalId: '%s', v3AndBelowProducerId: %d, v3AndBelowProducerEpoch: %d,
         v3AndBelowTopics: %s, transactions: [{%s, verifyOnly: %b, topics: %s}]}""";
    return s.until(step, Transactor::isSettled, ADD_PARTITIONS_TO_TXN, json,
        name, id, epoch, topics, who(), verifyOnly, topics);
  }

  Reply send(String step, int partition, int sequence, String value) {
    Batch batch = Batch.of(value).from(id, epoch, sequence).attributes(0x10);
    return s.until(step, Transactor::isSettled, PRODUCE, """
        {transactionalId: '%s', acks: -1, timeoutMs: 30000,
         topicData: [{name: '$t', partitionData: [{index: %d, records: '%s'}]}]}""",
        name, partition, batch);
  }

  Reply addOffsets(String step, String group) {
    String json = "{%s, groupId: '%s'}";
    return s.until(step, Transactor::isSettled, ADD_OFFSETS_TO_TXN, json, who(), group);
  }

  Reply commitOffset(String step, String member, String topic, long offset) {
    String json = "{%s, %s, topics: [{name: '%s', partitions: [{committedOffset: %d}]}]}";
    return s.until(step, Transactor::isSettled, TXN_OFFSET_COMMIT, json, who(), member, topic, offset);
  }

  /** Also waits for the markers. */
  Reply end(String step, boolean commit) {
    Reply reply = s.until(step, Transactor::isSettled, END_TXN, "{%s, committed: %b}", who(), commit);
    describe(step + ", and then");
    return reply;
  }

  Reply describe(String step) {
    return await(step, "(?!Prepare).*");
  }

  Reply await(String step, String state) {
    return s.until(step, r -> isSettled(r) && r.get("transactionState").asText().matches(state),
        DESCRIBE_TRANSACTIONS, "{transactionalIds: ['%s']}", name);
  }
}
