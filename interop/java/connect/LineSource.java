package connect;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Sends each line of {@code file} to {@code topic}. Connect keeps its place in the file. */
public final class LineSource extends SourceConnector {
  private Map<String, String> settings;

  @Override
  public String version() {
    return "1";
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> settings) {
    return ExactlyOnceSupport.SUPPORTED;
  }

  @Override
  public void start(Map<String, String> settings) {
    this.settings = settings;
  }

  @Override
  public Class<Reader> taskClass() {
    return Reader.class;
  }

  @Override
  public List<Map<String, String>> taskConfigs(int most) {
    return List.of(settings);
  }

  @Override
  public void stop() {}

  /** The one task. */
  public static final class Reader extends SourceTask {
    private Map<String, String> file;
    private String topic;
    private int sent;

    @Override
    public String version() {
      return "1";
    }

    @Override
    public void start(Map<String, String> settings) {
      file = Map.of("file", settings.get("file"));
      topic = settings.get("topic");
      Map<String, Object> place = context.offsetStorageReader().offset(file);
      sent = place == null ? 0 : ((Number) place.get("lines")).intValue();
    }

    @Override
    public List<SourceRecord> poll() throws InterruptedException {
      Thread.sleep(100);
      List<String> lines;
      try {
        lines = Files.readAllLines(Path.of(file.get("file")));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      List<SourceRecord> records = new ArrayList<>();
      for (String line : lines.subList(sent, lines.size())) {
        sent++;
        records.add(
            new SourceRecord(file, Map.of("lines", sent), topic, Schema.STRING_SCHEMA, line));
      }
      return records;
    }

    @Override
    public void stop() {}
  }
}
