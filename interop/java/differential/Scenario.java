package differential;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.kafka.common.protocol.ApiKeys;

/**
 * A script of requests. It is run as often as it takes to speak each of its subjects at every
 * version; other APIs are spoken at their latest.
 *
 * @param alone whether its runs would disturb each other if they went on at once
 */
public record Scenario(
    String name, Consumer<Session> script, List<ApiKeys> subjects, boolean alone) {
  public static Scenario of(String name, Consumer<Session> script, ApiKeys... subjects) {
    return new Scenario(name, script, List.of(subjects), false);
  }

  public Scenario oneRunAtATime() {
    return new Scenario(name, script, subjects, true);
  }

  /** The subjects' versions for each run. They rise together, as in real clients. */
  List<Map<ApiKeys, Short>> runs() {
    List<Map<ApiKeys, Short>> runs = new ArrayList<>();
    int last =
        subjects.stream().mapToInt(a -> a.latestVersion(false) - a.oldestVersion()).max().orElse(0);
    for (int run = 0; run <= last; run++) {
      Map<ApiKeys, Short> versions = new EnumMap<>(ApiKeys.class);
      for (ApiKeys api : subjects) {
        versions.put(api, (short) Math.min(api.oldestVersion() + run, api.latestVersion(false)));
      }
      runs.add(versions);
    }
    return runs;
  }
}
