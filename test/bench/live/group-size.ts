import { count, countDistinct, job, open, quantile, stddev, stream, t, tumbling } from "../../../app/index.ts";
import { bareDuckDb } from "../bench-project.ts";
import { report } from "../report.ts";
import { cpuSeconds, inTurns, millions } from "../timing.ts";
import { start } from "../workload.ts";
import { projectWithHistory } from "./history.ts";
import { scaledCount } from "./plan.ts";
import { watchingSink } from "./watching-sink.ts";

/** Each aggregate, and the same in DuckDB. */
export const groupAggregates = {
  count: { of: (value) => count(value), sql: "count(value)" },
  countDistinct: { of: (value) => countDistinct(value), sql: "count(DISTINCT value)" },
  quantile: { of: (value) => quantile(value, 0.9), sql: "quantile_cont(value, 0.9)" },
  stddev: { of: (value) => stddev(value), sql: "stddev_samp(value)" },
};

const readings = stream("readings", { columns: { sensor: t.int(), value: t.int(), at: t.timestamp() }, time: "at" });
const smallSize = 10;
const largeSensor = 0;
/** A reading's value is its number times the first of these, modulo the second, so all differ and come in no order. */
const [multiplier, modulus] = [48_271_003, 100_000_007];

/**
 * The processor time of one live record, from its append to a sink, in a large group and in a small one. Records go
 * one at a time, since a batch would share the cost of reading its group again.
 */
export async function groupSize({ scale, runs, only = Object.keys(groupAggregates) }) {
  const duck = await bareDuckDb();
  const plan = { largeSize: Math.ceil(1e6 * scale), perTurn: scaledCount(40, scale), runs };
  for (const name of only) {
    const [large, small] = await timeRecords(duck, groupAggregates[name], plan);
    const title = `Processor time of a live record in ${name}, by its group's size`;
    report(title, [millions(plan.largeSize), large], [String(smallSize), small], undefined, "ms");
  }
  duck.close();
}

/** One job has the large group and many small ones. Each small group takes one timed record, so that it stays small. */
async function timeRecords(duck, aggregate, { largeSize, perTurn, runs }) {
  const flow = readings
    .window(tumbling("1d"))
    .groupBy("sensor")
    .aggregate(({ value }) => ({ records: count(), result: aggregate.of(value) }));
  const readingsSql = (numbers, sensor) =>
    `SELECT ${sensor} AS sensor, i * ${multiplier} % ${modulus} AS value, make_timestamptz((${start} + i) * 1000) AS "at"
    FROM ${numbers} r(i)`;
  const history = readingsSql(`range(${largeSize})`, largeSensor);
  const root = await projectWithHistory(duck, { jobs: [job("groups", flow)] }, readings, `(${history})`);

  const seen = new Map();
  const sink = watchingSink(({ sensor, records }) => seen.set(sensor, records));
  const groups = job("groups", flow, sink.options);
  const continuum = await open({ jobs: [groups] }, { root });
  // The sink is given only what comes after this.
  await continuum.run({ once: true });
  const running = continuum.run();

  const sizes = new Map([[largeSensor, largeSize]]);
  const sensorsSent = [];
  const send = async (sensors) => {
    const rows = sensors.map((sensor) => {
      const number = largeSize + sensorsSent.length;
      sensorsSent.push(sensor);
      sizes.set(sensor, (sizes.get(sensor) ?? 0) + 1);
      return { sensor, value: (number * multiplier) % modulus, at: start + number };
    });
    await continuum.append(readings, rows);
    await sink.seen(() => sensors.every((sensor) => seen.get(sensor) === sizes.get(sensor)));
  };
  const msForEach = async (sensors) => {
    const before = cpuSeconds();
    for (const sensor of sensors) await send([sensor]);
    return (1000 * (cpuSeconds() - before)) / sensors.length;
  };
  const largeTurn = () => msForEach(Array(perTurn).fill(largeSensor));
  const smallTurn = async () => {
    const sensors = Array.from({ length: perTurn }, (_, at) => sizes.size + at);
    await send(sensors.flatMap((sensor) => Array(smallSize).fill(sensor)));
    return msForEach(sensors);
  };
  const times = await inTurns(runs, [largeTurn, smallTurn]);

  const numbers = `range(${largeSize}, ${largeSize + sensorsSent.length})`;
  const live = readingsSql(numbers, `[${sensorsSent}][i - ${largeSize} + 1]`);
  // Floats may differ in their last digits.
  const expected = `SELECT sensor, count(*), (${aggregate.sql})::FLOAT FROM (${history} UNION ALL ${live}) GROUP BY sensor`;
  await duck.check(continuum, groups, expected, "sensor, records, result::FLOAT");
  await continuum.close();
  await running;
  return times;
}
