import { type Config, job, kafka, kafkaSink, postgres, postgresSink, stream, t } from "continuum-pipeline";

export const opening = 1000;

/** A ledger over the topic `input`, whose catalog, table and topic of results all go by `name`. */
export function ledgerConfig(brokers: string[], url: string, input: string, name: string): Config {
  const transfers = stream("transfers", {
    topic: input,
    columns: { id: t.string(), from: t.string(), to: t.string(), cents: t.int(), at: t.timestamp() },
    time: "at",
    lateness: "0s",
  });
  const ledger = transfers.distinct({ by: "id", within: "1h" }).process("transfer", {
    columns: { id: t.string(), account: t.string(), balance: t.int() },
    onEvent({ id, from, to, cents }, state, emit) {
      for (const [account, change] of [
        [to, cents],
        [from, -cents],
      ] as const) {
        const balance = (state.get<number>(account) ?? opening) + change;
        if (balance < 0) throw new Error("overdrawn");
        state.set(account, balance);
        emit({ id, account, balance });
      }
    },
  });
  const sinks = [postgresSink({ url, table: name }), kafkaSink({ topic: name, partitions: 2 })];
  return {
    jobs: [job("ledger", ledger, { freshness: [{ every: "0ms" }], sinks })],
    log: kafka({ brokers }),
    catalog: postgres(url, { schema: name }),
    directory: name,
    threads: 1,
  };
}
