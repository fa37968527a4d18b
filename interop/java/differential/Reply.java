package differential;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Errors;

/** What a broker answered to one step of a scenario. */
public record Reply(String step, ApiKeys api, short version, ObjectNode json) {
  /** The first field of this name, at any depth. */
  public JsonNode get(String field) {
    JsonNode value = json.findValue(field);
    if (value == null) {
      throw new IllegalStateException(step + ": no " + field + " in " + json);
    }
    return value;
  }

  public List<JsonNode> all(String field) {
    return json.findValues(field);
  }

  public boolean has(Errors error) {
    return codes().anyMatch(code -> code == error.code());
  }

  private IntStream codes() {
    return Stream.of("errorCode", "partitionErrorCode")
        .flatMap(field -> all(field).stream())
        .mapToInt(JsonNode::asInt);
  }

  public boolean isOk() {
    return !json.has("instead") && codes().allMatch(code -> code == 0);
  }

  /** Ends the scenario unless this step succeeded: what follows would show nothing without it. */
  public Reply ok() {
    if (!isOk()) {
      throw new IllegalStateException(step + " failed: " + json);
    }
    return this;
  }
}
