package differential;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Errors;

/** Takes out of a reply what two equal brokers differ in: ids, addresses, times and texts. */
record Normaliser(Ids ids, String prefix, InetSocketAddress address) {
  private static final Set<String> TEXTS =
      Set.of("errorMessage", "batchIndexErrorMessage", "documentation");

  /** Arrays whose order Kafka takes from a hash map, or shuffles. */
  private static final Set<String> UNORDERED =
      Set.of(
          "AddPartitionsToTxn.resultsByPartition",
          "AddPartitionsToTxn.resultsByTopicV3AndBelow",
          "AlterClientQuotas.entity",
          "ApiVersions.apiKeys",
          "ApiVersions.supportedFeatures",
          "ApiVersions.finalizedFeatures",
          "ConsumerGroupDescribe.groups",
          "ConsumerGroupDescribe.members",
          "ConsumerGroupDescribe.subscribedTopicNames",
          "ConsumerGroupDescribe.topicPartitions",
          "ConsumerGroupHeartbeat.topicPartitions",
          "AlterUserScramCredentials.results",
          "CreateTopics.topics",
          "DeleteAcls.matchingAcls",
          "DeleteGroups.results",
          "DeleteRecords.topics",
          "DeleteRecords.partitions",
          "DeleteTopics.responses",
          "DescribeAcls.resources",
          "DescribeAcls.acls",
          "DescribeClientQuotas.entries",
          "DescribeClientQuotas.entity",
          "DescribeClientQuotas.values",
          "DescribeConfigs.configs",
          "DescribeGroups.groups",
          "DescribeGroups.members",
          "DescribeLogDirs.topics",
          "DescribeLogDirs.partitions",
          "DescribeTransactions.topics",
          "DescribeTransactions.partitions",
          "DescribeUserScramCredentials.results",
          "DescribeUserScramCredentials.credentialInfos",
          "ElectLeaders.replicaElectionResults",
          "ElectLeaders.partitionResult",
          "JoinGroup.members",
          "ListConfigResources.configResources",
          "ListGroups.groups",
          "ListOffsets.topics",
          "ListOffsets.partitions",
          "ListTransactions.transactionStates",
          "ListTransactions.unknownStateFilters",
          "Metadata.topics",
          "Metadata.partitions",
          "OffsetFetch.topics",
          "OffsetFetch.partitions",
          "SaslHandshake.mechanisms",
          "Produce.responses",
          "Produce.partitionResponses");

  /** The first of these that an array's element has names it in paths. */
  private static final List<String> KEYS =
      List.of(
          "name", "topic", "topicId", "groupId", "key", "resourceName", "apiKey", "memberId",
          "transactionalId", "partitionIndex", "partitionId", "partition", "index");

  Reply apply(Reply reply) {
    ObjectNode json = (ObjectNode) value(reply.api(), "", reply.json());
    return new Reply(reply.step(), reply.api(), reply.version(), json);
  }

  private JsonNode value(ApiKeys api, String field, JsonNode json) {
    if (json.isObject()) {
      ObjectNode object = JsonNodeFactory.instance.objectNode();
      for (var entry : json.properties()) {
        if (!TEXTS.contains(entry.getKey())) {
          object.set(entry.getKey(), value(api, entry.getKey(), entry.getValue()));
        }
      }
      return object;
    } else if (json.isArray()) {
      List<JsonNode> elements = new ArrayList<>();
      json.forEach(element -> elements.add(value(api, field, element)));
      boolean ordered = !UNORDERED.contains(api.name + "." + field);
      boolean ofNumbers = json.path(0).isNumber();
      if (ofNumbers && !ordered) {
        elements.sort(Comparator.comparing(JsonNode::asLong));
        return JsonNodeFactory.instance.arrayNode().addAll(elements);
      }
      return ofNumbers ? json : byKey(elements, ordered);
    }
    String text = json.isNull() ? null : standIn(field, json);
    return text == null ? json : new TextNode(text.replace(prefix, ""));
  }

  /** What a plain value is compared as, or null if that is the value itself. */
  private String standIn(String field, JsonNode json) {
    String alias = ids.alias(field, json.asText());
    String text = json.isTextual() ? json.asText() : null;
    long number = json.asLong();
    return switch (field) {
      case "errorCode", "partitionErrorCode", "topicConfigErrorCode" -> errorName((short) number);
      case "apiKey" -> ApiKeys.forId((int) number).name;
      case "throttleTimeMs" -> number > 0 ? "some" : null;
      case "port" -> number == address.getPort() ? "its port" : null;
      case "clusterId", "logDir" -> text.isEmpty() ? text : "its own";
      case "totalBytes", "usableBytes", "finalizedFeaturesEpoch" -> number >= 0 ? "known" : null;
      case "timestamp", "maxTimestamp", "logAppendTimeMs", "transactionStartTimeMs" -> time(number);
      default -> alias != null ? alias : text;
    };
  }

  private static String errorName(short code) {
    Errors error = Errors.forCode(code);
    return error.code() == code ? error.name() : null;
  }

  private static String time(long ms) {
    if (Batch.STARTED_MS <= ms && ms <= System.currentTimeMillis()) {
      return "now";
    }
    return Math.abs(ms - Batch.T0) < 1_000_000 ? "T0%+d".formatted(ms - Batch.T0) : null;
  }

  /** An array as an object, so that one missing element is one mismatch. */
  private static JsonNode byKey(List<JsonNode> elements, boolean ordered) {
    if (!ordered) {
      elements.sort(Comparator.comparing(JsonNode::toString));
    }
    ObjectNode object = JsonNodeFactory.instance.objectNode();
    ArrayNode order = JsonNodeFactory.instance.arrayNode();
    boolean named = false;
    for (JsonNode element : elements) {
      var name = KEYS.stream().filter(element::hasNonNull).findFirst().map(element::get);
      named |= name.isPresent();
      String key = name.map(JsonNode::asText).orElse(String.valueOf(order.size()));
      while (object.has("[" + key + "]")) {
        key += "'";
      }
      object.set("[" + key + "]", element);
      order.add(key);
    }
    return ordered && named ? object.set(Mismatches.ORDER, order) : object;
  }
}
