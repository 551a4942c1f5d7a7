import { count, countDistinct, debezium, defineConfig, job, kafka, max, sum, t, table } from "continuum-pipeline";

const time = t.timestamp().nullable();
const columns = {
  id: t.int(),
  region: t.string(),
  balance: t.decimal(12, 2),
  rate: t.decimal(16, 6).nullable(),
  serial: t.bigint(),
  born: time,
  t0: time,
  t3: time,
  t6: time,
  zoned: time,
  tags: t.json(),
  notes: t.string().nullable(),
  at: t.timestamp().fromTimestamp(),
};

/** The same table twice, from Debezium's JSON with its schemas and without, and `selectTotals` over each. */
export function accountsConfig(brokers: string[], topic: string) {
  const formats = { schemas: debezium(), plain: debezium({ decimals: "base64" }) };
  const jobs = Object.entries(formats).map(([name, format]) => {
    const accounts = table(name, {
      topic: `${topic}.${name}`,
      format,
      columns,
      key: "id",
      time: "at",
      archive: { segmentAge: "2s" },
    });
    const totals = accounts.groupBy("region").aggregate((account) => ({
      accounts: count(),
      balance: sum(account.balance),
      latest: max(account.t6),
      notes: countDistinct(account.notes),
    }));
    return job(`${name}-totals`, totals, { freshness: [{ every: "100ms" }] });
  });
  return defineConfig({ jobs, log: kafka({ brokers }) });
}
