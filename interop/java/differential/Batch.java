package differential;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.function.Consumer;
import java.util.zip.CRC32C;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.protocol.MessageUtil;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.SimpleRecord;

/** The bytes of a record batch, sound or damaged. Its text is what a request's JSON takes. */
public final class Batch {
  static final long STARTED_MS = ManagementFactory.getRuntimeMXBean().getStartTime();

  /** A time that is neither the broker's own nor old enough for retention. */
  public static final long T0 = STARTED_MS - 86_400_000;

  // Where the header's fields are.
  public static final int BASE_OFFSET = 0;
  public static final int LENGTH = 8;
  public static final int LEADER_EPOCH = 12;
  public static final int MAGIC = 16;
  public static final int CRC = 17;
  public static final int ATTRIBUTES = 21;
  public static final int LAST_OFFSET_DELTA = 23;
  public static final int MAX_TIMESTAMP = 35;
  public static final int PRODUCER_ID = 43;
  public static final int PRODUCER_EPOCH = 51;
  public static final int BASE_SEQUENCE = 53;
  public static final int COUNT = 57;
  public static final int RECORDS = 61;

  private final byte[] bytes;

  private Batch(byte[] bytes) {
    this.bytes = bytes;
  }

  /** An uncompressed batch of these values, each with a key, at the time {@link #T0}. */
  public static Batch of(String... values) {
    var records = Arrays.stream(values).map(value -> record(T0, "key", value));
    return build("none", records.toArray(SimpleRecord[]::new));
  }

  public static Batch of(String codec, SimpleRecord first, SimpleRecord... rest) {
    SimpleRecord[] records = new SimpleRecord[1 + rest.length];
    records[0] = first;
    System.arraycopy(rest, 0, records, 1, rest.length);
    return build(codec, records);
  }

  private static Batch build(String codec, SimpleRecord[] records) {
    return of(MemoryRecords.withRecords(Compression.of(codec).build(), records));
  }

  public static Batch of(MemoryRecords records) {
    return new Batch(MessageUtil.byteBufferToArray(records.buffer()));
  }

  public static SimpleRecord record(long timestamp, String key, String value) {
    return new SimpleRecord(timestamp, utf8(key), utf8(value));
  }

  private static byte[] utf8(String text) {
    return text == null ? null : text.getBytes(UTF_8);
  }

  public int size() {
    return bytes.length;
  }

  public Batch from(long producerId, int epoch, int sequence) {
    return edit(
        b ->
            b.putLong(PRODUCER_ID, producerId)
                .putShort(PRODUCER_EPOCH, (short) epoch)
                .putInt(BASE_SEQUENCE, sequence));
  }

  public Batch attributes(int bits) {
    return edit(b -> b.putShort(ATTRIBUTES, (short) bits));
  }

  /** A changed copy with a CRC to match. */
  public Batch edit(Consumer<ByteBuffer> change) {
    Batch copy = damage(change);
    CRC32C crc = new CRC32C();
    crc.update(copy.bytes, ATTRIBUTES, bytes.length - ATTRIBUTES);
    ByteBuffer.wrap(copy.bytes).putInt(CRC, (int) crc.getValue());
    return copy;
  }

  /** A changed copy with the old CRC. */
  public Batch damage(Consumer<ByteBuffer> change) {
    byte[] copy = bytes.clone();
    change.accept(ByteBuffer.wrap(copy));
    return new Batch(copy);
  }

  /** A copy that is cut short, or padded with zeros, under the old header. */
  public Batch resize(int size) {
    return new Batch(Arrays.copyOf(bytes, size));
  }

  public Batch then(Batch next) {
    return new Batch(ByteBuffer.allocate(size() + next.size()).put(bytes).put(next.bytes).array());
  }

  @Override
  public String toString() {
    return Base64.getEncoder().encodeToString(bytes);
  }
}
