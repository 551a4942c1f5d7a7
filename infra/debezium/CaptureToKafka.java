import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Runs Debezium, and writes its records to Kafka as Kafka Connect would. Each goes to TOPIC.schemas with its schema,
 * and to TOPIC.plain without. The arguments are the brokers, then Debezium's settings as NAME=VALUE.
 */
public final class CaptureToKafka {
  private record Encoding(String suffix, JsonConverter keys, JsonConverter values) {
    Encoding(String suffix, boolean hasSchemas) {
      this(suffix, converter("key", hasSchemas), converter("value", hasSchemas));
    }

    ProducerRecord<byte[], byte[]> encode(SourceRecord record) {
      String topic = record.topic() + suffix;
      Headers headers = new RecordHeaders();
      record.headers().forEach(one -> headers.add(one.key(), keys.fromConnectData(topic, one.schema(), one.value())));
      byte[] key = keys.fromConnectData(topic, record.keySchema(), record.key());
      byte[] value = values.fromConnectData(topic, record.valueSchema(), record.value());
      return new ProducerRecord<>(topic, record.kafkaPartition(), record.timestamp(), key, value, headers);
    }
  }

  private static final List<Encoding> encodings =
      List.of(new Encoding(".schemas", true), new Encoding(".plain", false));

  public static void main(String[] args) throws Exception {
    var bytes = new ByteArraySerializer();
    var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", args[0]), bytes, bytes);
    var settings = new Properties();
    for (String pair : List.of(args).subList(1, args.length)) settings.put(pair.split("=")[0], pair.split("=", 2)[1]);
    var engine = DebeziumEngine.create(Connect.class)
        .using(settings)
        .using((succeeded, message, failure) -> fail(new IllegalStateException(message, failure)))
        .notifying((events, committer) -> {
          send(events, producer);
          for (var event : events) committer.markProcessed(event);
          committer.markBatchFinished();
        })
        .build();
    new Thread(engine).start();
    // The input ends when the test does, however that happens, so this process never outlives it.
    System.in.transferTo(OutputStream.nullOutputStream());
    Runtime.getRuntime().halt(0);
  }

  private static void send(List<ChangeEvent<SourceRecord, SourceRecord>> events, KafkaProducer<byte[], byte[]> producer)
      throws InterruptedException {
    List<Future<?>> sent = new ArrayList<>();
    for (var event : events) for (var encoding : encodings) sent.add(producer.send(encoding.encode(event.value())));
    try {
      for (var one : sent) one.get();
    } catch (ExecutionException failure) {
      fail(failure);
    }
  }

  private static JsonConverter converter(String part, boolean hasSchemas) {
    var converter = new JsonConverter();
    converter.configure(Map.of("converter.type", part, "schemas.enable", hasSchemas));
    return converter;
  }

  private static void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
