import { count, job, stream, sum, t, tumbling } from "../../../app/index.ts";
import { start } from "../workload.ts";

export const records = 1000;
export const width = 500;

/** The types that the columns take in turn, each with SQL that makes a value from a number. */
const kinds = [
  { type: t.int(), sql: (n) => n },
  { type: t.string(), sql: (n) => `'text ' || ${n}` },
  { type: t.float(), sql: (n) => `${n} / 100` },
  { type: t.boolean(), sql: (n) => `${n} % 2 = 0` },
  { type: t.timestamp(), sql: (n) => `make_timestamptz((${start} + ${n}) * 1000)` },
  { type: t.decimal(12, 2), sql: (n) => `(${n} * 0.01)::DECIMAL(12, 2)` },
  { type: t.bigint(), sql: (n) => `${n} * 1000000007` },
  { type: t.string().nullable(), sql: (n) => `CASE WHEN ${n} % 4 > 0 THEN 'note ' || ${n} END` },
];
/** All but the time and the sensor. */
const values = Array.from({ length: width - 2 }, (_, at) => ({ name: `value${at}`, ...kinds[at % kinds.length] }));

/** Ten readings for each second of event time, from ten sensors. */
export function readingsSql(from, to) {
  const columns = values.map(
    ({ name, sql }, at) => `${sql(`(hash(i * ${width} + ${at}) % 1000000)::BIGINT`)} AS ${name}`,
  );
  return `(SELECT make_timestamptz((${start} + i * 101) * 1000) AS "at", i % 10 AS sensor, ${columns}
    FROM range(${from}, ${to}) r(i))`;
}

/** A small job on a stream of that many columns. */
export function totalsJob(topic) {
  const columns = Object.fromEntries(values.map(({ name, type }) => [name, type]));
  const readings = stream("readings", {
    columns: { at: t.timestamp(), sensor: t.int(), ...columns },
    time: "at",
    topic,
  });
  const totals = readings
    .window(tumbling("1m"))
    .groupBy("sensor")
    .aggregate((reading) => ({ readings: count(), total: sum(reading.value0) }));
  return job("totals", totals);
}

export const totalsSql = `SELECT time_bucket(INTERVAL 1 MINUTE, "at"), sensor, count(*), sum(value0)::BIGINT
  FROM ${readingsSql(0, records)} GROUP BY ALL`;
