import { rmSync } from "node:fs";
import { join } from "node:path";
import { type Continuum, count, embeddedLog, job, stream, sum, t, table, tumbling } from "continuum-pipeline";
import { VirtualClock } from "continuum-pipeline/testing";
import { beforeEach, expect, test } from "vitest";
import { confirmAtOnce } from "../confirm-at-once.ts";
import { Deployment } from "../deployment.ts";
import { hour, hourOf } from "../readings.ts";

beforeEach(confirmAtOnce);

const columns = { sku: t.string(), cents: t.int(), at: t.timestamp() };
const options = { columns, time: "at", lateness: "0s", archive: { keep: "2h", segmentAge: "0s" } } as const;
const prices = table("prices", { ...options, key: "sku" });
const sales = stream("sales", options);
const freshness = [{ every: "0ms" }] as const;
const perHour = (flow: typeof sales) => flow.window(tumbling("1h")).aggregate(() => ({ n: count() }));
const priced = sales
  .join("price", prices, { on: { sku: "sku" }, type: "left" })
  .window(tumbling("1h"))
  .aggregate((sale) => ({ cents: sum(sale.price.cents) }));
const jobs = [
  job("priced", priced, { freshness }),
  job("hourly", perHour(sales), { freshness }),
  job(
    "sold",
    sales.groupBy().aggregate(() => ({ n: count() })),
    { freshness },
  ),
  job(
    "current",
    prices.groupBy().aggregate((price) => ({ cents: sum(price.cents) })),
    { freshness },
  ),
];
const config = { log: embeddedLog({ partitions: 1 }), jobs };

const hours = (from: number, to: number, sku = "a") =>
  Array.from({ length: to - from }, (_, n) => ({ sku, cents: from + n, at: hour(from + n) }));

/** A backup after hour 2, and then a sale and a new price in each hour up to 11, of which all but the last few expire. */
async function history({ keep = "7d", trim = true, cuts = [3, 12], prices: more = hours(0, 0) } = {}) {
  const clock = new VirtualClock(hour(1000));
  const deployment = new Deployment(clock);
  const backup = join(deployment.root, "backup");
  const app = await deployment.open(config);
  for (const [at, to] of cuts.entries()) {
    const rows = hours(cuts[at - 1] ?? 0, to);
    await app.append("prices", at === 1 ? [...more, ...rows] : rows);
    await app.append("sales", rows);
    await app.run({ once: true });
    await app.archive({ trim });
    await app.run({ once: true });
    if (at === 0) await app.backup(backup, { keep });
  }
  clock.advance("1h");
  await app.run({ once: true });
  const files = (await app.catalog("prices", { files: true })).files ?? [];
  const restore = async (from: string) => {
    await deployment.closeAll();
    deployment.remove("catalog.sqlite");
    const restored = await deployment.open(config);
    expect(await restored.restore(from === "its segments" ? undefined : backup)).toMatchObject({ missing: [] });
    await restored.run({ once: true });
    return restored;
  };
  return { deployment, files, restore };
}

const lossesIn = ({ complaints }: Deployment) => complaints.filter((line) => line.startsWith("error"));

/** The first letter of each hour's status, whether or not it has a row. */
async function byHour(app: Continuum, name: string): Promise<string> {
  const { ranges } = (await app.status()).jobs.find((each) => each.name === name) ?? { ranges: [] };
  const statusAt = (at: number) =>
    ranges.find(({ from, to }) => (!from || hourOf(from) <= at) && (!to || hourOf(to) > at))?.status[0] ?? "-";
  return Array.from({ length: 12 }, (_, at) => statusAt(at)).join("");
}

test.each([
  { from: "a backup", keep: "7d", cuts: [3, 12], statuses: "ccgggggggccp" },
  { from: "a backup, past segments that went whole", keep: "7d", cuts: [3, 5, 7, 12], statuses: "ccgggggccccp" },
  { from: "a backup whose own segments have gone", keep: "1m", cuts: [3, 12], statuses: "ccgggggggccp" },
  { from: "its segments", keep: "1m", cuts: [3, 12], statuses: "gggggggggccp" },
])("after a restore from $from, what expired is a gap over its own times only", async ({ from, statuses, ...how }) => {
  const { deployment, restore } = await history(how);
  const app = await restore(from);
  expect(lossesIn(deployment)).toEqual([]);
  expect(await byHour(app, "priced")).toBe(statuses);
  expect(await byHour(app, "hourly")).toBe(statuses);
  for (const { windowStart, cents, _status } of await app.query("priced"))
    if (_status !== "gap") expect(cents).toBe(hourOf(windowStart as Date));
  expect(await app.query("sold")).toMatchObject([{ _status: "gap" }]);
  expect(await app.query("current")).toMatchObject([{ cents: 11, _status: "provisional" }]);
  expect(await app.query("prices", { at: hour(9) })).toMatchObject([{ cents: 9, _status: "complete" }]);
  await expect(app.query("prices", { at: hour(5) })).rejects.toThrow("have expired");
  expect((await app.verify()).faults).toEqual([]);
});

test("what expired is read again if the log still has it", async () => {
  const app = await (await history({ trim: false })).restore("a backup");
  expect(await byHour(app, "priced")).toBe("cccccccccccp");
  expect(await app.query("sold")).toMatchObject([{ n: 12, _status: "provisional" }]);
});

test("a segment that is missing beside expired ones is still a loss, which can be accepted", async () => {
  const { deployment, files, restore } = await history({ keep: "1m", cuts: [3, 7, 12], prices: hours(3, 4, "b") });
  // The oldest that is left has only the one price of "b".
  for (const path of [files[0]?.path ?? "", ...deployment.files("store/streams/prices/raw")]) rmSync(path);
  const app = await restore("its segments");
  expect(lossesIn(deployment)).toEqual([expect.stringMatching(/^error: Offsets 2 to 8 .* catalog prices --accept/)]);
  expect(await app.query("current")).toMatchObject([{ cents: 11, _status: "gap" }]);
  await app.catalog("prices", { accept: true });
  await app.run({ once: true });
  expect(await app.query("current")).toMatchObject([{ cents: 11, _status: "provisional" }]);
  expect(await byHour(app, "priced")).toBe("gggggggccccp");
});
