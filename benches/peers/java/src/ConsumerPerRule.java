import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A thread, a consumer and a producer for each rule, like the tasks of a Kafka Connect worker. */
record ConsumerPerRule(Job job, int rule, CountDownLatch starting) implements Runnable {
  private static final Duration WAIT = Duration.ofMillis(100);
  private static final long COMMIT_MILLISECONDS = 60_000;

  static void main(String[] arguments) throws InterruptedException {
    Job job = Job.read(arguments[0]);
    CountDownLatch starting = new CountDownLatch(job.patterns().size());
    for (int rule = 0; rule < job.patterns().size(); rule++) {
      new Thread(new ConsumerPerRule(job, rule, starting)).start();
    }
    starting.await();
    System.out.println(Job.READY);
  }

  @Override
  public void run() {
    Rules condition = new Rules(List.of(job.patterns().get(rule)));
    try (var consumer = consumer();
        var producer = producer()) {
      consumer.subscribe(List.of(job.input()));
      while (consumer.assignment().size() < job.partitions()) {
        consumer.poll(WAIT);
      }
      starting.countDown();
      while (true) {
        long commitAt = System.currentTimeMillis() + COMMIT_MILLISECONDS;
        while (System.currentTimeMillis() < commitAt) {
          for (ConsumerRecord<byte[], byte[]> event : consumer.poll(WAIT)) {
            condition.match(event.value(), _ -> producer.send(delivery(event)));
          }
        }
        producer.flush();
        consumer.commitAsync();
      }
    }
  }

  private ProducerRecord<byte[], byte[]> delivery(ConsumerRecord<byte[], byte[]> event) {
    String topic = job.outputs().get(rule % job.outputs().size());
    var delivery = new ProducerRecord<>(topic, null, event.timestamp(), event.key(), event.value());
    delivery.headers().add(Job.ID_HEADER, Job.deliveryId(event.partition(), event.offset(), rule));
    return delivery;
  }

  private KafkaConsumer<byte[], byte[]> consumer() {
    Map<String, Object> settings = new HashMap<>(Job.CONSUMER);
    settings.put("bootstrap.servers", job.source());
    settings.put("group.id", job.group() + "-" + rule);
    settings.put("enable.auto.commit", false);
    return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  private KafkaProducer<byte[], byte[]> producer() {
    Map<String, Object> settings = new HashMap<>(Job.PRODUCER);
    settings.put("bootstrap.servers", job.destination());
    return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
  }
}
