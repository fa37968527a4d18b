package differential;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.StringJoiner;
import org.apache.kafka.common.message.FetchResponseData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.ApiMessage;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.Record;
import org.apache.kafka.common.record.internal.RecordBatch;

/** Decodes replies into JSON, with Kafka's own classes. */
final class Replies {
  private Replies() {}

  /** Stands for a reply that did not come, or that cannot be read. */
  static ObjectNode instead(String what) {
    return JsonNodeFactory.instance.objectNode().put("instead", what);
  }

  static ObjectNode decode(ApiKeys api, short version, ByteBuffer body) {
    try {
      ApiMessage message = api.messageType.newResponse();
      message.read(new ByteBufferAccessor(body), version);
      Class<?> type = message.getClass();
      ObjectNode json =
          (ObjectNode)
              Class.forName(type.getName() + "JsonConverter")
                  .getMethod("write", type, short.class)
                  .invoke(null, message, version);
      if (message instanceof FetchResponseData fetched) {
        addRecords(fetched, json);
      }
      return body.hasRemaining() ? json.put("bytesLeftOver", body.remaining()) : json;
    } catch (ReflectiveOperationException | RuntimeException e) {
      return instead("unreadable: " + e);
    }
  }

  /** Kafka's converter leaves the records out. */
  private static void addRecords(FetchResponseData fetched, JsonNode json) {
    for (int t = 0; t < fetched.responses().size(); t++) {
      var partitions = fetched.responses().get(t).partitions();
      for (int p = 0; p < partitions.size(); p++) {
        if (partitions.get(p).records() instanceof MemoryRecords records) {
          ObjectNode partition = (ObjectNode) json.at("/responses/" + t + "/partitions/" + p);
          var batches = partition.putArray("records");
          // Like any client, this passes over a last batch that a byte limit has cut short.
          records.batches().forEach(batch -> describe(batch, batches.addObject()));
        }
      }
    }
  }

  private static void describe(RecordBatch batch, ObjectNode json) {
    json.put("baseOffset", batch.baseOffset())
        .put("lastOffset", batch.lastOffset())
        .put("leaderEpoch", batch.partitionLeaderEpoch())
        .put("crcMatches", batch.isValid())
        .put("codec", batch.compressionType().name)
        .put("timestampType", batch.timestampType().name)
        .put("maxTimestamp", batch.maxTimestamp())
        .put("producerId", batch.producerId())
        .put("producerEpoch", batch.producerEpoch())
        .put("baseSequence", batch.baseSequence())
        .put("transactional", batch.isTransactional())
        .put("control", batch.isControlBatch());
    var records = json.putArray("records");
    for (Record record : batch) {
      StringJoiner headers = new StringJoiner(",");
      Arrays.stream(record.headers())
          .forEach(header -> headers.add(header.key() + "=" + Arrays.toString(header.value())));
      records
          .addObject()
          .put("offset", record.offset())
          .put("timestamp", record.timestamp())
          .put("recordKey", text(record.key()))
          .put("value", text(record.value()))
          .put("headers", headers.toString());
    }
  }

  private static String text(ByteBuffer bytes) {
    return bytes == null ? null : UTF_8.decode(bytes).toString();
  }
}
