package differential;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.Uuid;

/**
 * The ids that a broker has handed out. Each gets an alias from the order in which they came, so
 * two transcripts agree only if they use the same id in the same places.
 */
final class Ids {
  private final Map<String, Uuid> topics = new HashMap<>();
  private final Map<String, String> aliases = new HashMap<>();
  private final Map<String, Integer> counts = new HashMap<>();

  /** A topic's id when last seen, or else one that no topic has. */
  Uuid topic(String name) {
    Uuid madeUp = new Uuid(1, name.hashCode());
    aliases.put("topicId" + madeUp, name + "?");
    return topics.getOrDefault(name, madeUp);
  }

  void learn(Reply reply) {
    JsonNode json = reply.json();
    switch (reply.api()) {
      case CREATE_TOPICS, METADATA, DESCRIBE_TOPIC_PARTITIONS ->
          json.path("topics").forEach(this::learnTopic);
      case JOIN_GROUP -> learn("memberId", "member", json.path("memberId").asText(), "");
      case CONSUMER_GROUP_HEARTBEAT ->
          learn("memberId", "member", json.path("memberId").asText(""), "");
      case FETCH -> learn("sessionId", "session", json.path("sessionId").asText("0"), "0");
      case INIT_PRODUCER_ID ->
          learn("producerId", "producer", json.path("producerId").asText("-1"), "-1");
      default -> {}
    }
  }

  private void learnTopic(JsonNode topic) {
    String none = Uuid.ZERO_UUID.toString();
    String id = topic.path("topicId").asText(none);
    if (topic.path("errorCode").asInt() == 0 && !id.equals(none)) {
      String name = topic.path("name").asText();
      topics.put(name, Uuid.fromString(id));
      learn("topicId", name, id, none);
    }
  }

  private void learn(String field, String kind, String id, String none) {
    if (!id.equals(none) && !aliases.containsKey(field + id)) {
      int count = counts.merge(kind, 1, Integer::sum);
      aliases.put(field + id, count == 1 ? kind : kind + "#" + count);
    }
  }

  /** The alias of a field's value, or null if that is no id which the broker handed out. */
  String alias(String field, String value) {
    return aliases.get((field.equals("leader") ? "memberId" : field) + value);
  }
}
