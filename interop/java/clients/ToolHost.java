package clients;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's tools one after another in one JVM, which saves seconds for each.
 *
 * <p>It reads lines of a file for standard output, one for standard error, a main class and its
 * arguments, with tabs between them. It answers each with the tool's exit status.
 */
public final class ToolHost {
  private ToolHost() {}

  /** Unwinds a tool that wanted to end the process. */
  private static final class Exited extends Error {
    private static final long serialVersionUID = 1;
  }

  public static void main(String[] args) throws IOException, ReflectiveOperationException {
    PrintStream answers = System.out;
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      String[] fields = line.split("\t", -1);
      int status;
      try (var out = new PrintStream(fields[0], UTF_8);
          var err = new PrintStream(fields[1], UTF_8)) {
        System.setOut(out);
        System.setErr(err);
        status = run(fields[2], Arrays.copyOfRange(fields, 3, fields.length));
      }
      answers.println(status);
    }
  }

  private static int run(String tool, String[] args) throws ReflectiveOperationException {
    AtomicReference<Integer> status = new AtomicReference<>();
    Exit.setExitProcedure(
        (code, message) -> {
          // A tool that catches everything exits a second time, with a failure.
          status.compareAndSet(null, code);
          throw new Exited();
        });
    try {
      Class.forName(tool).getMethod("main", String[].class).invoke(null, (Object) args);
    } catch (InvocationTargetException e) {
      if (status.compareAndSet(null, 1)) {
        e.getCause().printStackTrace();
      }
    }
    return status.get() == null ? 0 : status.get();
  }
}
