import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.state.Stores;

/**
 * Runs jobs in Kafka Streams, one at a time. The live jobs are here. Each of their input topics is already keyed as its
 * job needs, which spares Kafka Streams a repartition topic, and so a second transaction for each record.
 */
public final class KafkaStreamsDriver {
  record Order(long id, long customer, long region, long cents, String at) {}
  record Payment(long orderId, long cents, String at) {}
  record Counted(String windowStart, long region, long orders) {}
  record Spent(long id, long spent) {}
  record Reconciled(String windowStart, long region, long orders, long paid) {}

  static final Duration minute = Duration.ofMinutes(1);
  static final Duration paidWithin = Duration.ofMinutes(15);
  private static final Serde<String> text = Serdes.String();
  private static final ObjectMapper mapper = new ObjectMapper();
  private static KafkaStreams running;

  public static void main(String[] args) {
    Requests.serve(fields -> switch (fields.get(0)) {
      case "start" -> start(fields.get(1), fields.get(2), fields.get(3), fields.get(4), fields.subList(5, fields.size()));
      case "cancel" -> cancel();
      default -> throw new IllegalArgumentException(fields.get(0));
    });
  }

  /** Answers once the job runs. Each setting is name=value. */
  private static String start(String kind, String orders, String payments, String results, List<String> settings)
      throws InterruptedException {
    Properties properties = new Properties();
    for (String setting : settings) {
      String[] parts = setting.split("=", 2);
      properties.setProperty(parts[0], parts[1]);
    }
    StreamsBuilder builder = new StreamsBuilder(new TopologyConfig(new StreamsConfig(properties)));
    switch (kind) {
      case "aggregate" -> aggregate(builder, orders).to(results, Produced.with(text, json(Counted.class)));
      case "process" -> process(builder, orders).to(results, Produced.with(text, json(Spent.class)));
      case "join" -> join(builder, orders, payments).to(results, Produced.with(text, json(Reconciled.class)));
      case "both-jobs" -> KafkaStreamsBacklog.bothJobs(builder, orders, payments, results);
      default -> throw new IllegalArgumentException(kind);
    }
    // The last job's garbage is not this one's cost.
    System.gc();
    running = new KafkaStreams(builder.build(properties), properties);
    running.start();
    while (running.state() != KafkaStreams.State.RUNNING) {
      if (running.state().hasStartedOrFinishedShuttingDown()) throw new IllegalStateException("The job failed to start.");
      Thread.sleep(50);
    }
    return "started";
  }

  private static String cancel() {
    if (!running.state().isRunningOrRebalancing()) throw new IllegalStateException("The job has failed.");
    running.close();
    return "cancelled";
  }

  /** The cache is flushed by each commit, so it saves writes and adds no delay to a committed result. */
  private static KStream<String, Counted> aggregate(StreamsBuilder builder, String orders) {
    Consumed<String, Order> byEventTime = Consumed.with(text, json(Order.class))
        .withTimestampExtractor((record, previous) -> millis(((Order) record.value()).at()));
    return builder.stream(orders, byEventTime)
        .groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(minute, minute))
        .count()
        .toStream()
        .map((group, count) -> {
          Counted row = new Counted(group.window().startTime().toString(), Long.parseLong(group.key()), count);
          return KeyValue.pair(row.windowStart() + " " + row.region(), row);
        });
  }

  /** This one has no cache, since every order must give a row. */
  private static KStream<String, Spent> process(StreamsBuilder builder, String orders) {
    return builder.stream(orders, Consumed.with(text, json(Order.class)))
        .groupByKey()
        .aggregate(
            () -> new Spent(0, 0),
            (customer, order, before) -> new Spent(order.id(), before.spent() + order.cents()),
            Materialized.<String, Spent>as(Stores.inMemoryKeyValueStore("spent"))
                .withKeySerde(text)
                .withValueSerde(json(Spent.class))
                .withCachingDisabled())
        .toStream();
  }

  /** It joins tables, since a left join of streams would hold an unpaid order back until its 15 minutes were over. */
  private static KStream<String, Reconciled> join(StreamsBuilder builder, String orders, String payments) {
    return builder.table(orders, Consumed.with(text, json(Order.class)))
        .leftJoin(builder.table(payments, Consumed.with(text, json(Payment.class))), KafkaStreamsDriver::reconcile)
        .groupBy(
            (id, row) -> KeyValue.pair(row.windowStart() + " " + row.region(), row),
            Grouped.with(text, json(Reconciled.class)))
        .reduce((total, row) -> add(total, row, 1), (total, row) -> add(total, row, -1))
        .toStream();
  }

  private static Reconciled reconcile(Order order, Payment payment) {
    long orderedAt = millis(order.at());
    long waited = payment == null ? -1 : millis(payment.at()) - orderedAt;
    boolean isPaid = waited >= 0 && waited <= paidWithin.toMillis();
    Instant windowStart = Instant.ofEpochMilli(orderedAt - orderedAt % minute.toMillis());
    return new Reconciled(windowStart.toString(), order.region(), 1, isPaid ? 1 : 0);
  }

  private static Reconciled add(Reconciled total, Reconciled row, int sign) {
    return new Reconciled(
        total.windowStart(), total.region(), total.orders() + sign * row.orders(), total.paid() + sign * row.paid());
  }

  static long millis(String time) {
    return Instant.parse(time).toEpochMilli();
  }

  static <Row> Serde<Row> json(Class<Row> type) {
    return Serdes.serdeFrom(
        (topic, row) -> {
          try {
            return row == null ? null : mapper.writeValueAsBytes(row);
          } catch (IOException failure) {
            throw new UncheckedIOException(failure);
          }
        },
        (topic, bytes) -> {
          try {
            return bytes == null ? null : mapper.readValue(bytes, type);
          } catch (IOException failure) {
            throw new UncheckedIOException(failure);
          }
        });
  }
}
