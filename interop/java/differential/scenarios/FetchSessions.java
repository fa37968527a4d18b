package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.List;

/** Incremental fetches. */
final class FetchSessions {
  private FetchSessions() {}

  private static final String NOTHING = "topics: []";

  static void run(Session s) {
    if (s.version(FETCH) < 7) {
      return;
    }
    createTopic(s, "$t", 3);
    Batch batch = Batch.of("a");
    produce(s, "fill", "$t", 0, batch).ok();
    int id = next(s, "open", 0, 0, wants(at(0, 0), at(1, 0))).ok().get("sessionId").asInt();
    int epoch = 1;
    next(s, "records come again until the offset moves", id, epoch++, NOTHING);
    next(s, "the offset moves", id, epoch++, wants(at(0, 1)));
    next(s, "no news", id, epoch++, NOTHING);
    produce(s, "fill", "$t", 1, batch).ok();
    next(s, "news on one partition", id, epoch++, NOTHING);
    next(s, "add an empty partition", id, epoch++, wants(at(1, 1), at(2, 0)));
    deleteRecords(s, "move a log's start", "$t", 0, 1).ok();
    next(s, "a new start is news", id, epoch++, NOTHING);
    next(s, "forget a partition", id, epoch++, forgets("[1]"));
    produce(s, "fill", "$t", 1, batch).ok();
    next(s, "no news of what is forgotten", id, epoch++, NOTHING);
    next(s, "add an unknown partition", id, epoch++, wants(at(7, 0)));
    next(s, "its error comes again", id, epoch++, NOTHING);
    next(s, "an old epoch", id, epoch - 1, NOTHING);
    next(s, "a future epoch", id, epoch + 1, NOTHING);
    next(s, "forget everything", id, epoch++, forgets("[0, 2, 7]"));
    next(s, "an empty session has ended", id, epoch, NOTHING);
    next(s, "an unknown session", 12345, 1, wants(at(0, 1)));
    next(s, "an epoch without a session", 0, 1, wants(at(0, 1)));
    next(s, "open with nothing", 0, 0, NOTHING);

    id = next(s, "open another", 0, 0, wants(at(0, 1))).get("sessionId").asInt();
    int successor = next(s, "replace it", id, 0, wants(at(2, 0))).get("sessionId").asInt();
    next(s, "the replaced one has ended", id, 1, NOTHING);
    next(s, "close", successor, -1, wants(at(2, 0)));
    next(s, "the closed one has ended", successor, 1, NOTHING);

    produce(s, "fill", "$t", 2, batch).ok();
    String oneBatch = "maxBytes: " + batch.size() + ", ";
    id = next(s, "open with room for one", 0, 0, oneBatch + wants(at(1, 1), at(2, 0)))
        .get("sessionId").asInt();
    for (epoch = 1; epoch <= 3; epoch++) {
      next(s, "partitions take turns, " + epoch, id, epoch, oneBatch + NOTHING);
    }
    s.send("delete the topic", DELETE_TOPICS, "{timeoutMs: 30000, topics: [{name: '$t'}]}").ok();
    next(s, "its topic is gone", id, epoch, NOTHING);
  }

  private static Reply next(Session s, String step, int id, int epoch, String fields) {
    return s.send(step, FETCH, "{sessionId: %d, sessionEpoch: %d, %s}", id, epoch, fields);
  }

  private static String at(int partition, int offset) {
    return "{partition: %d, fetchOffset: %d, partitionMaxBytes: 9000}".formatted(partition, offset);
  }

  private static String wants(String... partitions) {
    return "topics: [{topic: '$t', partitions: " + List.of(partitions) + "}]";
  }

  private static String forgets(String partitions) {
    return "forgottenTopicsData: [{topic: '$t', partitions: " + partitions + "}]";
  }
}
