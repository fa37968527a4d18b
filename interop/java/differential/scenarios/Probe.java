package differential.scenarios;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import differential.Reply;
import differential.Session;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.kafka.common.protocol.ApiKeys;

/** A request, and the rights that it takes, in the form that {@link Callers} reads. */
final class Probe {
  private static final String TOPIC_ID = "\"topicId\":\"[^\"]*\"";

  final String needs;
  private final String name;
  private final ApiKeys api;
  private final String json;
  private String alternative = "";
  private String besides = "";
  private List<String> ignored = List.of();
  private String listing;
  private String unordered;

  Probe(String name, ApiKeys api, String needs, String json) {
    this.name = name;
    this.api = api;
    this.needs = needs;
    this.json = json;
  }

  /** Names a right that would do as well, so that a caller who is to fail must lack it too. */
  Probe or(String right) {
    alternative = right;
    return this;
  }

  /** Names a right that the caller with just enough has too, though the reply is the same. */
  Probe given(String right) {
    besides = right;
    return this;
  }

  /** Names the fields in which two brokers differ when they serve the request. */
  Probe ignoring(String... fields) {
    ignored = List.of(fields);
    return this;
  }

  /** Names an array that also lists what other runs have created, in any order. */
  Probe listing(String array) {
    listing = array;
    return unordered(array);
  }

  /** Names an array whose order Kafka takes from a hash set. */
  Probe unordered(String array) {
    unordered = array;
    return this;
  }

  String justEnough() {
    return (needs + " " + besides).trim();
  }

  /** A caller who may do all but what this one right allows. */
  String allBut(String right) {
    List<String> denied = Callers.split(right + " " + alternative);
    return Callers.EVERYTHING + denied.stream().map(" -"::concat).collect(Collectors.joining());
  }

  Reply send(Session s, String caller) {
    Reply reply = s.send(name + ", " + caller, api, "%s", json);
    for (String field : ignored) {
      for (JsonNode parent : reply.json().findParents(field)) {
        // Whether anything was told still counts.
        JsonNode value = ((ObjectNode) parent).remove(field);
        if (value.isArray() && api != ApiKeys.API_VERSIONS) {
          ((ObjectNode) parent).put(field, value.isEmpty() ? "none" : "some");
        }
      }
    }
    if (unordered != null && reply.json().get(unordered) instanceof ArrayNode entries) {
      List<JsonNode> sorted = new ArrayList<>();
      entries.forEach(sorted::add);
      sorted.sort(Comparator.comparing(entry -> entry.toString().replaceAll(TOPIC_ID, "")));
      entries.removeAll().addAll(sorted);
    }
    if (listing != null && reply.json().get(listing) instanceof ArrayNode entries) {
      entries.removeIf(entry -> !entry.toString().contains(s.name("$")));
    }
    return reply;
  }

  @Override
  public String toString() {
    return name;
  }
}
