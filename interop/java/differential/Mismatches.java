package differential;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedSet;
import java.util.StringJoiner;
import java.util.TreeSet;

/** Where one scenario's transcripts differ, each place once with all its versions. */
final class Mismatches {
  /** The field in which {@link Normaliser} keeps the order of an array. */
  static final String ORDER = "(order)";

  static final String ABSENT = "absent";

  record Mismatch(String step, String api, String path, String kafka, String klamm) {}

  private final Map<Mismatch, SortedSet<Integer>> versions = new LinkedHashMap<>();

  void compare(List<Reply> kafka, List<Reply> klamm) {
    for (int i = 0; i < Math.min(kafka.size(), klamm.size()); i++) {
      Reply reply = kafka.get(i);
      if (!reply.step().equals(klamm.get(i).step())) {
        add(reply, "(step)", reply.step(), klamm.get(i).step());
        return;
      } else if (reply.json().has("instead") != klamm.get(i).json().has("instead")) {
        add(reply, "(reply)", show(reply.json()), show(klamm.get(i).json()));
      } else {
        compare(reply, "", reply.json(), klamm.get(i).json());
      }
    }
    if (kafka.size() < klamm.size()) {
      add(klamm.get(kafka.size()), "(step)", ABSENT, "taken");
    } else if (klamm.size() < kafka.size()) {
      add(kafka.get(klamm.size()), "(step)", "taken", ABSENT);
    }
  }

  private void compare(Reply reply, String path, JsonNode kafka, JsonNode klamm) {
    if (kafka.isObject() && klamm.isObject()) {
      Set<String> fields = new LinkedHashSet<>();
      kafka.fieldNames().forEachRemaining(fields::add);
      klamm.fieldNames().forEachRemaining(fields::add);
      if (fields.size() != kafka.size() || fields.size() != klamm.size()) {
        // The elements differ, which is reported. That their order does is no news.
        fields.remove(ORDER);
      }
      for (String field : fields) {
        String dot = path.isEmpty() || field.startsWith("[") ? "" : ".";
        compare(reply, path + dot + field, kafka.path(field), klamm.path(field));
      }
    } else if (!kafka.equals(klamm)) {
      add(reply, path, show(kafka), show(klamm));
    }
  }

  private void add(Reply reply, String path, String kafka, String klamm) {
    Mismatch mismatch = new Mismatch(reply.step(), reply.api().name, path, kafka, klamm);
    versions.computeIfAbsent(mismatch, key -> new TreeSet<>()).add((int) reply.version());
  }

  /** Takes out the mismatches that a deliberate difference explains, and says if there were any. */
  boolean excuse(Deliberate difference) {
    return versions.keySet().removeIf(difference::explains);
  }

  List<String> lines() {
    List<String> lines = new ArrayList<>();
    versions.forEach(
        (m, at) ->
            lines.add(
                "%s | %s v%s | %s | Kafka %s | Klamm %s"
                    .formatted(m.step, m.api, ranges(at), brief(m.path), m.kafka, m.klamm)));
    return lines;
  }

  static String ranges(SortedSet<Integer> versions) {
    StringJoiner text = new StringJoiner(",");
    for (int first : versions) {
      if (!versions.contains(first - 1)) {
        int last = first;
        while (versions.contains(last + 1)) {
          last++;
        }
        text.add(first == last ? "" + first : first + "-" + last);
      }
    }
    return text.toString();
  }

  private static String show(JsonNode json) {
    return json.isMissingNode() ? ABSENT : brief(json.toString().replace("\"", "'"));
  }

  private static String brief(String text) {
    return text.length() <= 200 ? text : text.substring(0, 200) + "...";
  }
}
