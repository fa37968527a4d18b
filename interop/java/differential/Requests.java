package differential;

import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.IOException;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Message;
import org.apache.kafka.common.protocol.MessageUtil;
import org.apache.kafka.common.protocol.types.BoundField;
import org.apache.kafka.common.protocol.types.Field;
import org.apache.kafka.common.protocol.types.Schema;
import org.apache.kafka.common.protocol.types.TaggedFields;
import org.apache.kafka.common.record.internal.BaseRecords;
import org.apache.kafka.common.record.internal.MemoryRecords;

/**
 * Encodes a request that is written once, in relaxed JSON, at any version.
 *
 * <p>Fields that are left out take Kafka's defaults, and fields that the version lacks are dropped.
 * Where a version has replaced a topic's name with its id, the id is sent. Bytes are in base64.
 */
final class Requests {
  private static final JsonMapper JSON =
      JsonMapper.builder()
          .enable(JsonReadFeature.ALLOW_UNQUOTED_FIELD_NAMES, JsonReadFeature.ALLOW_SINGLE_QUOTES)
          .build();

  private final Function<String, Uuid> topicIds;

  Requests(Function<String, Uuid> topicIds) {
    this.topicIds = topicIds;
  }

  byte[] encode(ApiKeys api, short version, String json) {
    try {
      Message message = api.messageType.newRequest();
      fill(message, JSON.readTree(json), api.messageType.requestSchemas()[version]);
      ByteBuffer bytes = MessageUtil.toByteBufferAccessor(message, version).buffer();
      return MessageUtil.byteBufferToArray(bytes);
    } catch (IOException | ReflectiveOperationException e) {
      throw new IllegalArgumentException("cannot encode " + api.name + " " + json, e);
    }
  }

  private void fill(Object struct, JsonNode json, Schema schema)
      throws IOException, ReflectiveOperationException {
    Map<String, Field> fields = fields(schema);
    for (Map.Entry<String, JsonNode> entry : json.properties()) {
      String name = entry.getKey();
      Method setter = setter(struct, name);
      Field field = fields.get(name.toLowerCase());
      if (field != null) {
        Type type = setter.getGenericParameterTypes()[0];
        setter.invoke(struct, value(entry.getValue(), type, field));
      } else if (List.of("name", "topic").contains(name) && fields.containsKey("topicid")) {
        setter(struct, "topicId").invoke(struct, topicIds.apply(entry.getValue().asText()));
      }
    }
  }

  private Object value(JsonNode json, Type type, Field field)
      throws IOException, ReflectiveOperationException {
    if (json.isNull()) {
      return null;
    } else if (type == Uuid.class) {
      return Uuid.fromString(json.asText());
    } else if (type == BaseRecords.class) {
      return MemoryRecords.readableRecords(ByteBuffer.wrap(json.binaryValue()));
    } else if (json.isArray()) {
      return collection(json, type, field);
    } else if (json.isObject()) {
      Object struct = ((Class<?>) type).getConstructor().newInstance();
      fill(struct, json, (Schema) field.type.arrayElementType().orElse(field.type));
      return struct;
    }
    return JSON.treeToValue(json, (Class<?>) type);
  }

  /** Kafka's arrays are lists, or else keyed collections with a class of their own. */
  private Object collection(JsonNode json, Type type, Field field)
      throws IOException, ReflectiveOperationException {
    Type generic = type instanceof Class<?> keyed ? keyed.getGenericSuperclass() : type;
    Type elementType = ((ParameterizedType) generic).getActualTypeArguments()[0];
    Object elements =
        type instanceof Class<?> keyed ? keyed.getConstructor().newInstance() : new ArrayList<>();
    Method add = Collection.class.getMethod("add", Object.class);
    for (JsonNode element : json) {
      add.invoke(elements, value(element, elementType, field));
    }
    return elements;
  }

  private static Method setter(Object struct, String name) throws NoSuchMethodException {
    for (Method method : struct.getClass().getMethods()) {
      if (method.getName().equalsIgnoreCase("set" + name)) {
        return method;
      }
    }
    throw new NoSuchMethodException(struct.getClass().getSimpleName() + " has no field " + name);
  }

  /** A version's fields, by their names in lower case without underscores. */
  private static Map<String, Field> fields(Schema schema) {
    Map<String, Field> byName = new HashMap<>();
    for (BoundField bound : schema.fields()) {
      Collection<Field> fields =
          bound.def.type instanceof TaggedFields tags ? tags.fields().values() : List.of(bound.def);
      fields.forEach(field -> byName.put(field.name.replace("_", ""), field));
    }
    return byName;
  }
}
