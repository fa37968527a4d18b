package clients;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.HexFormat;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;

/** Kafka's built-in serializers and deserializers, as interop/README.md describes. */
public final class Serdes {
  private static final HexFormat HEX = HexFormat.of();

  private record Type<T>(Class<T> type, Function<String, T> parse) {
    String convert(String[] fields) {
      T item = parse.apply(fields[1]);
      try (Serde<T> serde = org.apache.kafka.common.serialization.Serdes.serdeFrom(type)) {
        if (fields.length == 2) {
          return HEX.formatHex(serde.serializer().serialize("topic", item));
        }
        T read = serde.deserializer().deserialize("topic", HEX.parseHex(fields[2]));
        return Objects.deepEquals(read, item) ? "same" : "read " + read;
      }
    }
  }

  private static final Map<String, Type<?>> TYPES =
      Map.of(
          "string", new Type<>(String.class, text -> text),
          "bytes", new Type<>(byte[].class, HEX::parseHex),
          "short", new Type<>(Short.class, Short::valueOf),
          "int", new Type<>(Integer.class, Integer::valueOf),
          "long", new Type<>(Long.class, Long::valueOf),
          "float", new Type<>(Float.class, Float::valueOf),
          "double", new Type<>(Double.class, Double::valueOf),
          "uuid", new Type<>(UUID.class, UUID::fromString));

  private Serdes() {}

  public static void main(String[] args) {
    var out = new PrintStream(System.out, true, UTF_8);
    new BufferedReader(new InputStreamReader(System.in, UTF_8))
        .lines()
        .map(line -> line.split("\t", -1))
        .forEach(fields -> out.println(TYPES.get(fields[0]).convert(fields)));
  }
}
