import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;

/** Reads the source once, and forwards each event's bytes to the topics of its rules. */
final class StreamsRouter extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  private final Rules rules;
  private final List<String> outputs;

  private StreamsRouter(Rules rules, List<String> outputs) {
    this.rules = rules;
    this.outputs = outputs;
  }

  static void main(String[] arguments) {
    Job job = Job.read(arguments[0]);
    Rules rules = new Rules(job.patterns());
    List<String> outputs = job.outputs();
    Topology topology = new Topology().addSource("source", job.input());
    topology.addProcessor("route", () -> new StreamsRouter(rules, outputs), "source");
    outputs.forEach(topic -> topology.addSink(topic, topic, "route"));

    KafkaStreams streams = new KafkaStreams(topology, settings(job));
    streams.setStateListener(
        (state, _) -> {
          if (state == KafkaStreams.State.RUNNING) {
            System.out.println(Job.READY);
          }
        });
    streams.start();
  }

  @Override
  public void process(Record<byte[], byte[]> event) {
    rules.match(event.value(), rule -> deliver(event, rule));
  }

  private void deliver(Record<byte[], byte[]> event, int rule) {
    RecordMetadata origin = context().recordMetadata().orElseThrow();
    // The copy has headers of its own.
    Record<byte[], byte[]> delivery = event.withKey(event.key());
    delivery.headers().add(Job.ID_HEADER, Job.deliveryId(origin.partition(), origin.offset(), rule));
    context().forward(delivery, outputs.get(rule % outputs.size()));
  }

  private static Properties settings(Job job) {
    Properties settings = new Properties();
    settings.put("application.id", job.group());
    settings.put("bootstrap.servers", job.source());
    settings.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
    settings.put("default.key.serde", Serdes.ByteArraySerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    settings.put("buffered.records.per.partition", 10_000);
    settings.put("enable.metrics.push", false);
    Job.CONSUMER.forEach((name, value) -> settings.put(StreamsConfig.consumerPrefix(name), value));
    Job.PRODUCER.forEach((name, value) -> settings.put(StreamsConfig.producerPrefix(name), value));
    return settings;
  }
}
