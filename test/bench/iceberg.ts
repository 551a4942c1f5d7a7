import { t, table } from "../../app/index.ts";
import { benchProject, seedArchive } from "./bench-project.ts";
import { continuumEngine, publishingEngine } from "./live/engines.ts";
import { latencyRate } from "./live/latency.ts";
import { latencyPlan } from "./live/plan.ts";
import { compareP99s, reportLatency, timeLatency } from "./live/time-latency.ts";
import { report } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { ordersSql, start, workload } from "./workload.ts";

const dayMs = 86_400_000;

/** A `run --once` that publishes a small change, with much behind it and with a tenth of that. */
export async function icebergCost({ scale, runs }) {
  await compare("A late record, repaired and published, by orders", 20e6 * scale, runs, (records) =>
    lateRecord(records, (40 * dayMs) / (20e6 * scale)),
  );
  await compare("100 changed rows of a table, published, by rows", 5e6 * scale, runs, changedRows);
}

async function compare(title, most, runs, sideOf) {
  const sizes = [most, most / 10].map(Math.ceil);
  const sides = [];
  for (const size of sizes) sides.push(await sideOf(size));
  const [large, small] = await inTurns(
    3 * runs,
    sides.map(({ turn }) => turn),
  );
  for (const { remove } of sides) await remove();
  report(title, [millions(sizes[0]), large], [millions(sizes[1]), small], 1.5);
}

/** Times a run, which must publish a new snapshot of `name`. */
async function timePublishing(continuum, name) {
  const snapshotId = async () => (await continuum.catalog(name)).iceberg.snapshotId;
  const before = await snapshotId();
  const time = await seconds(() => continuum.run({ once: true }));
  if ((await snapshotId()) === before) throw new Error(`The change to ${name} was not published.`);
  return time;
}

async function lateRecord(records, everyMs) {
  const { orders, rollup } = workload();
  const { continuum, runtime, remove } = await benchProject({ jobs: [rollup], iceberg: true });
  await seedArchive(runtime, orders, records, (from, to) => ordersSql(from, to, everyMs));
  await continuum.run({ once: true });
  let repairs = 0;
  const turn = async () => {
    const at = start + dayMs + ++repairs * 3_600_000;
    await continuum.append(orders, [{ id: -repairs, customer: 0, region: 0, cents: 1, at }]);
    return timePublishing(continuum, "rollup");
  };
  return { turn, remove };
}

/** The keys that change are spread over the whole table. */
async function changedRows(rows) {
  const columns = { id: t.int(), tier: t.int(), at: t.timestamp() };
  const customers = table("customers", { columns, key: "id", time: "at" });
  const { continuum, runtime, remove } = await benchProject({ streams: [customers], iceberg: true });
  const versions = (from, to) => `(SELECT i AS id, 0::BIGINT AS tier, make_timestamptz((${start} + i) * 1000) AS "at",
    NULL::VARCHAR AS _change FROM range(${from}, ${to}) r(i))`;
  await seedArchive(runtime, customers, rows, versions);
  await continuum.run({ once: true });
  let tier = 0;
  const turn = async () => {
    const at = start + dayMs + ++tier;
    await continuum.append(
      customers,
      Array.from({ length: 100 }, (_, n) => ({ id: Math.floor((n * rows) / 100) + tier, tier, at })),
    );
    return timePublishing(continuum, "customers");
  };
  return { turn, remove };
}

/** The live aggregate's latency while its tables are published each second, against that with none. */
export async function icebergLive(options) {
  const plan = latencyPlan(options, latencyRate);
  const title = `Latency of aggregate at ${plan.rate} records a second, with Iceberg`;
  const side = async (name, engine) => reportLatency(title, name, await timeLatency(engine, "aggregate", plan));
  const alone = await side("publishing nothing", continuumEngine);
  compareP99s(title, await side("publishing each second", publishingEngine), alone, 1.5);
}
