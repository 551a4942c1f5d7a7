import { count, job, kafka, kafkaSink, postgresSink, s3, stream, sum, t, tumbling } from "continuum-pipeline";

/** Totals for each account and second, and each account's running balance, with every kind of sink. */
export function billingConfig(settings) {
  const { brokers, topic, store, url, every = "100ms", segmentAge = "500ms", segmentSize, cache, iceberg } = settings;
  const charges = stream("charges", {
    topic,
    columns: { id: t.int(), account: t.string(), cents: t.int(), at: t.timestamp() },
    time: "at",
    lateness: "5s",
    archive: { segmentAge, segmentSize },
  });
  const totals = charges
    .window(tumbling("1s"))
    .groupBy("account")
    .aggregate((charge) => ({ charges: count(), cents: sum(charge.cents) }));
  const balances = charges.process("balance", {
    key: "account",
    columns: { id: t.int(), balance: t.int() },
    onEvent({ id, cents }, state, emit) {
      const balance = (state.get("balance") ?? 0) + cents;
      state.set("balance", balance);
      emit({ id, balance });
    },
  });
  const options = (name) => ({
    freshness: [{ every }],
    sinks: [postgresSink({ url, table: name }), kafkaSink({ topic: `${topic}-${name}` })],
  });
  return {
    jobs: [job("totals", totals, options("totals")), job("balances", balances, options("balances"))],
    log: kafka({ brokers }),
    store: s3(store),
    cache,
    // The first release refuses this key, whatever its value.
    ...(iceberg && { iceberg }),
  };
}
