import java.nio.ByteBuffer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Rollup and Reconcile over topics with no keys. A backlog comes out of a repartition topic in no order of time, so
 * windows would drop records or never close. The minute is part of the key instead, and the join is one of tables.
 */
final class KafkaStreamsBacklog {
  /** Between its steps Kafka Streams writes every row to a topic, so rows are kept as small and as plain as can be. */
  record Pair(long first, long second) {}
  /** The amount is Rollup's cents, or Reconcile's paid orders. */
  record Result(String job, long windowStart, long region, long orders, long amount) {}

  private static final long minuteMs = KafkaStreamsDriver.minute.toMillis();
  private static final Serde<Long> number = Serdes.Long();
  private static final Serde<Pair> pair = Serdes.serdeFrom(
      (topic, row) -> row == null ? null : ByteBuffer.allocate(16).putLong(row.first()).putLong(row.second()).array(),
      (topic, bytes) -> {
        if (bytes == null) return null;
        ByteBuffer buffer = ByteBuffer.wrap(bytes);
        return new Pair(buffer.getLong(), buffer.getLong());
      });

  private record Order(long id, long at, long region, long cents) {}

  static void bothJobs(StreamsBuilder builder, String ordersTopic, String paymentsTopic, String resultsTopic) {
    KStream<Long, Order> orders = read(builder, ordersTopic, KafkaStreamsDriver.Order.class)
        .mapValues(order -> new Order(order.id(), KafkaStreamsDriver.millis(order.at()), order.region(), order.cents()));
    write("rollup", rollup(orders), resultsTopic);
    write("reconcile", reconcile(orders, read(builder, paymentsTopic, KafkaStreamsDriver.Payment.class)), resultsTopic);
  }

  private static KTable<Pair, Pair> rollup(KStream<Long, Order> orders) {
    return orders
        .map((key, order) -> KeyValue.pair(groupOf(order.at(), order.region()), new Pair(1, order.cents())))
        .groupByKey(Grouped.with(pair, pair))
        .reduce((total, row) -> add(total, row, 1));
  }

  private static KTable<Pair, Pair> reconcile(
      KStream<Long, Order> orders, KStream<Long, KafkaStreamsDriver.Payment> payments) {
    KTable<Long, Pair> ordered = orders
        .map((key, order) -> KeyValue.pair(order.id(), new Pair(order.at(), order.region())))
        .toTable(uncached(pair));
    KTable<Long, Long> paidAt = payments
        .map((key, payment) -> KeyValue.pair(payment.orderId(), KafkaStreamsDriver.millis(payment.at())))
        .toTable(uncached(number));
    return ordered
        .leftJoin(paidAt, KafkaStreamsBacklog::counted)
        .groupBy((id, row) -> row, Grouped.with(pair, pair))
        .reduce((total, row) -> add(total, row, 1), (total, row) -> add(total, row, -1));
  }

  /** If both sides of a pair waited in caches, each would find the other when it left, and the payment would count twice. */
  private static <Row> Materialized<Long, Row, KeyValueStore<Bytes, byte[]>> uncached(Serde<Row> rows) {
    return Materialized.<Long, Row, KeyValueStore<Bytes, byte[]>>with(number, rows).withCachingDisabled();
  }

  /** An order's group, and what it adds to that group's two counts. */
  private static KeyValue<Pair, Pair> counted(Pair order, Long paidAt) {
    long waited = paidAt == null ? -1 : paidAt - order.first();
    boolean isPaid = waited >= 0 && waited <= KafkaStreamsDriver.paidWithin.toMillis();
    return KeyValue.pair(groupOf(order.first(), order.second()), new Pair(1, isPaid ? 1 : 0));
  }

  private static Pair groupOf(long at, long region) {
    return new Pair(at - at % minuteMs, region);
  }

  private static Pair add(Pair total, Pair row, int sign) {
    return new Pair(total.first() + sign * row.first(), total.second() + sign * row.second());
  }

  private static <Row> KStream<Long, Row> read(StreamsBuilder builder, String topic, Class<Row> type) {
    return builder.stream(topic, Consumed.with(number, KafkaStreamsDriver.json(type)));
  }

  private static void write(String job, KTable<Pair, Pair> totals, String topic) {
    totals.toStream()
        .mapValues((group, total) -> new Result(job, group.first(), group.second(), total.first(), total.second()))
        .to(topic, Produced.with(pair, KafkaStreamsDriver.json(Result.class)));
  }
}
