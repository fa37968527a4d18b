package differential;

import differential.scenarios.Authorization;
import differential.scenarios.Scenarios;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.kafka.common.protocol.ApiKeys;

/**
 * Runs the scenarios against Apache Kafka and Klamm, and compares the replies.
 *
 * <p>Arguments: Kafka's address, Klamm's, the start of the names of the cases to run, and then any
 * of {@code --twins} (both are Kafka, so nothing may differ), {@code --acls} (both have an
 * authorizer and users, and run the scenarios for that) and {@code --transcript} (print Kafka's
 * replies). For each case it prints "ok" or "FAILED", the name, and indented details.
 */
public final class Differential {
  private record Outcome(List<Reply> transcript, String failure) {}

  private final String runName = "diff" + Long.toString(System.currentTimeMillis(), 36);
  private final Map<ApiKeys, SortedSet<Integer>> exercised = new EnumMap<>(ApiKeys.class);
  private final Broker kafka;
  private final Broker klamm;
  private final boolean twins;
  private final boolean acls;
  private final boolean printTranscript;

  private Differential(List<String> args) {
    acls = args.contains("--acls");
    kafka = new Broker(args.get(0), acls ? "admin" : null, runName);
    klamm = new Broker(args.get(1), acls ? "admin" : null, runName);
    twins = args.contains("--twins");
    printTranscript = args.contains("--transcript");
  }

  public static void main(String[] args) {
    Differential test = new Differential(List.of(args));
    String filter = args[2];
    for (Scenario scenario : test.acls ? Authorization.SCENARIOS : Scenarios.ALL) {
      if (("differential/" + scenario.name()).startsWith(filter)) {
        report(scenario.name(), test.compare(scenario));
      }
    }
    if (test.acls && "differential/acls/".startsWith(filter)) {
      report("acls/every-version", test.unprobed());
    } else if ("differential/".startsWith(filter)) {
      report("every-version", test.gaps());
    }
  }

  private static void report(String name, List<String> faults) {
    System.out.println((faults.isEmpty() ? "ok" : "FAILED") + " differential/" + name);
    faults.forEach(fault -> System.out.println("    " + fault));
  }

  private List<String> compare(Scenario scenario) {
    List<CompletableFuture<Outcome>> ofKafka = new ArrayList<>();
    List<CompletableFuture<Outcome>> ofKlamm = new ArrayList<>();
    String name = scenario.name().replace('/', '-');
    for (Map<ApiKeys, Short> versions : scenario.runs()) {
      String prefix = "%s-%s-%d-".formatted(runName, name, ofKafka.size());
      ofKafka.add(start(scenario, new Session(kafka, prefix, versions)));
      ofKlamm.add(start(scenario, new Session(klamm, prefix, versions)));
    }

    Mismatches mismatches = new Mismatches();
    Set<String> faults = new LinkedHashSet<>();
    for (int run = 0; run < ofKafka.size(); run++) {
      Outcome expected = ofKafka.get(run).join();
      Outcome actual = ofKlamm.get(run).join();
      mismatches.compare(expected.transcript, actual.transcript);
      for (Reply reply : expected.transcript) {
        // Silence, or a reply that cannot be read, is nothing to hold Klamm to.
        if (!reply.json().path("instead").asText("closed").equals("closed")) {
          faults.add("on Kafka, %s got %s".formatted(reply.step(), reply.json()));
        }
      }
      if (expected.failure != null) {
        faults.add("on Kafka, the script stopped: " + expected.failure);
      }
      if (actual.failure != null) {
        faults.add("on Klamm, the script stopped: " + actual.failure);
      }
      for (Reply reply : actual.transcript) {
        if (!acls || reply.step().endsWith(Authorization.UNAUTHORISED)) {
          exercised.computeIfAbsent(reply.api(), api -> new TreeSet<>()).add((int) reply.version());
        }
      }
      for (Reply r : printTranscript ? expected.transcript : List.<Reply>of()) {
        System.out.printf("    %s | %s v%d | %s%n", r.step(), r.api().name, r.version(), r.json());
      }
    }
    for (Deliberate difference : twins ? List.<Deliberate>of() : Deliberate.ALL) {
      if (difference.scenario().equals(scenario.name()) && !mismatches.excuse(difference)) {
        faults.add("a listed difference does not occur: " + difference);
      }
    }
    faults.addAll(mismatches.lines());
    return List.copyOf(faults);
  }

  private static CompletableFuture<Outcome> start(Scenario scenario, Session session) {
    return CompletableFuture.supplyAsync(
        () -> {
          String failure = null;
          try (session) {
            scenario.script().accept(session);
          } catch (RuntimeException e) {
            failure = e + (e.getCause() == null ? "" : ": " + e.getCause());
            failure = failure.replace(session.name("$"), "");
          }
          return new Outcome(session.transcript(), failure);
        },
        scenario.alone() ? Runnable::run : task -> new Thread(task).start());
  }

  /** Checks that a caller without rights has tried all that Klamm serves, beyond logging in. */
  private List<String> unprobed() {
    List<String> faults = new ArrayList<>();
    klamm.advertised.forEach(
        (api, range) -> {
          boolean logsIn = api == ApiKeys.SASL_HANDSHAKE || api == ApiKeys.SASL_AUTHENTICATE;
          Set<Integer> tried = exercised.getOrDefault(api, new TreeSet<>());
          for (int version = api.oldestVersion(); version <= range.max(); version++) {
            if (!tried.contains(version) && !logsIn && !(twins && tried.isEmpty())) {
              faults.add("%s v%d: not tried without rights".formatted(api.name, version));
            }
          }
        });
    return faults;
  }

  /** Checks that what Klamm advertises, what Kafka does and what was exercised all agree. */
  private List<String> gaps() {
    List<String> faults = new ArrayList<>();
    for (ApiKeys api : ApiKeys.values()) {
      // A second Kafka advertises APIs that Klamm does not, and that therefore have no scenario.
      if (!exercised.containsKey(api) && (twins || !klamm.advertised.containsKey(api))) {
        continue;
      }
      Broker.Range range = klamm.advertised.get(api);
      Broker.Range expected = kafka.advertised.get(api);
      if (range == null || !range.equals(expected)) {
        faults.add("%s: Kafka advertises %s, Klamm %s".formatted(api.name, expected, range));
        continue;
      }
      SortedSet<Integer> missed = new TreeSet<>();
      for (int version = range.min(); version <= range.max(); version++) {
        missed.add(version);
      }
      missed.removeAll(exercised.getOrDefault(api, new TreeSet<>()));
      if (!missed.isEmpty()) {
        faults.add("%s v%s: not exercised".formatted(api.name, Mismatches.ranges(missed)));
      }
    }
    for (Deliberate difference : Deliberate.ALL) {
      var all = Stream.concat(Scenarios.ALL.stream(), Authorization.SCENARIOS.stream());
      if (all.noneMatch(s -> s.name().equals(difference.scenario()))) {
        faults.add("a listed difference names no scenario: " + difference);
      }
    }
    return faults;
  }
}
