import java.io.File;
import java.util.List;
import java.util.Map;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectMapper;

/** What the benchmark asks a router to do. Rule {@code n} writes to output {@code n % size}. */
record Job(
    String source,
    String destination,
    String group,
    String input,
    int partitions,
    List<String> outputs,
    List<JsonNode> patterns) {

  static final String READY = "the peer is ready";
  static final String ID_HEADER = "databus-id";

  /** The guarantees of Databus, and what Kafka's documentation advises for throughput. */
  static final Map<String, Object> CONSUMER =
      Map.of(
          "isolation.level", "read_committed",
          "auto.offset.reset", "earliest",
          "fetch.min.bytes", 100_000,
          "fetch.max.wait.ms", 100,
          "max.poll.records", 5000,
          "receive.buffer.bytes", -1);

  static final Map<String, Object> PRODUCER =
      Map.of(
          "enable.idempotence", true,
          "acks", "all",
          "batch.size", 200_000,
          "linger.ms", 100,
          "send.buffer.bytes", -1);

  static Job read(String path) {
    return new ObjectMapper().readValue(new File(path), Job.class);
  }

  /** As long as the id that Databus writes, and cheaper to make. */
  static byte[] deliveryId(int partition, long offset, int rule) {
    byte[] digits = new byte[32];
    long place = (long) partition << 32 | rule;
    for (int i = 0; i < 16; i++) {
      digits[i] = (byte) ('a' + (offset >>> 4 * i & 15));
      digits[i + 16] = (byte) ('a' + (place >>> 4 * i & 15));
    }
    return digits;
  }
}
