import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.quota.*;
import org.apache.kafka.common.serialization.StringSerializer;

/** What the tests need of Kafka's own client: BROKERS produce TOPIC COUNT CODEC..., or BROKERS limit CLIENT BYTES. */
public class JavaClient {
  public static void main(String[] args) throws Exception {
    int number = Integer.parseInt(args[3]);
    if (args[1].equals("limit")) limit(args[0], args[2], number);
    else for (int at = 4; at < args.length; at++) produce(args[0], args[2] + "-" + args[at], number, args[at]);
  }

  static void produce(String brokers, String topic, int count, String codec) {
    Map<String, Object> config =
        Map.of("bootstrap.servers", brokers, "compression.type", codec, "batch.size", 500_000, "linger.ms", 1000);
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      for (int index = 0; index < count; index++) {
        producer.send(new ProducerRecord<>(topic, "\u00e9".repeat(index % 3) + index, ("value " + index).repeat(20)));
      }
    }
  }

  static void limit(String brokers, String clientId, double bytesPerSecond) throws Exception {
    try (var admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
      var rates = List.of(
          new ClientQuotaAlteration.Op("consumer_byte_rate", bytesPerSecond),
          new ClientQuotaAlteration.Op("producer_byte_rate", bytesPerSecond));
      var client = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, clientId));
      admin.alterClientQuotas(List.of(new ClientQuotaAlteration(client, rates))).all().get();
    }
  }
}
