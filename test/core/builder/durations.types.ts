import {
  type Config,
  type Continuum,
  type Duration,
  defineConfig,
  effect,
  type FreshnessLevel,
  hopping,
  type JobOptions,
  job,
  previous,
  remote,
  type StreamOptions,
  session,
  stream,
  t,
  table,
  tumbling,
} from "continuum-pipeline";
import { type Harness, harness } from "continuum-pipeline/testing";

const columns = { id: t.string(), at: t.timestamp() };
const base = { columns, time: "at" } as const;
const orders = stream("orders", base);
declare const continuum: Continuum;
declare const test: Harness;

// A literal that is no duration fails at that word.
stream("s", {
  columns,
  time: "at",
  lateness: "1m",
  // @ts-expect-error
  archive: { keep: "1 hour" },
});
// @ts-expect-error
stream("s", { columns, time: "at", lateness: "30" });
// @ts-expect-error
stream("s", { columns, time: "at", lateness: "" });
// @ts-expect-error
stream("s", { columns, time: "at", lateness: "1H" });
// @ts-expect-error
stream("s", { columns, time: "at", lateness: "5min" });
// @ts-expect-error
stream("s", { columns, time: "at", lateness: "1h 30m" });
// @ts-expect-error
stream("s", { columns, time: "at", lateness: "-1s" });
// @ts-expect-error
stream("s", { columns, time: "at", lateness: "forever" });
// @ts-expect-error
stream("s", { columns, time: "at", recovery: { skipOlderThan: "PT1H" } });
// @ts-expect-error
table("t", { columns, time: "at", key: "id", archive: { segmentAge: "1y" } });
// @ts-expect-error
remote("west/s", { columns, time: "at", archive: { keep: "30 days" } });
// @ts-expect-error
job("j", orders, { freshness: [{ age: "1h", every: "0ms" }, { every: "5 s" }] });
// @ts-expect-error
job("j", orders, { seal: { after: "2 days" } });
// @ts-expect-error
job("j", orders, { sinks: [effect("e", { skipOlderThan: "1 day" }, () => {})] });
// @ts-expect-error
defineConfig({ views: { budget: { time: "30sec" } } });
// @ts-expect-error
defineConfig({ site: { name: "west", timeout: "ten seconds" } });
// @ts-expect-error
continuum.backup("file", { keep: "1 week" });
// @ts-expect-error
continuum.readAll({ wait: "5" });
// @ts-expect-error
tumbling("1 hour");
// @ts-expect-error
hopping("1h", "10 minutes");
// @ts-expect-error
hopping("1 hour", "10m");
// @ts-expect-error
session("30min");
// @ts-expect-error
orders.select((order) => ({ due: order.at.plus("3 days") }));
// @ts-expect-error
orders.select((order) => ({ due: order.at.minus("-1h") }));
// @ts-expect-error
orders.distinct({ by: "id", within: "always" });
// @ts-expect-error
orders.over({ by: "id", within: "10 m" }, (order) => ({ before: previous(order.id) }));
// @ts-expect-error
orders.join("again", orders, { on: { id: "id" }, within: { before: "forever", after: "1 hour" } });
// @ts-expect-error
orders.join("again", orders, { on: { id: "id" }, within: { after: "-forever" }, type: "anti" });
// @ts-expect-error
test.tick("1 hour");
// @ts-expect-error
harness({ views: { idle: "a minute" } });

// Whatever runs still compiles.
declare const text: string;
declare const maybe: Duration | undefined;
declare const count: number;
declare const branded: string & { readonly brand: "duration" };
declare const either: "1h" | "1d";
enum Lateness {
  Short = "5s",
}
stream("s", { ...base, lateness: "250ms", archive: { keep: "1w2d3h4m5s6ms", segmentAge: "1.5h" } });
stream("s", { ...base, lateness: text, archive: { keep: "7d" } });
stream("s", { ...base, lateness: `${count}ms`, archive: { keep: `${count}${text}`, segmentAge: "5m" } });
stream("s", { ...base, lateness: branded, archive: { keep: "7d", segmentAge: either } });
stream("s", { ...base, lateness: Lateness.Short, archive: { keep: "7d" } });
stream("s", { ...base, lateness: count > 0 ? "1s" : "2s" });
stream<typeof columns>("s", { ...base, lateness: "1s" });
continuum.backup("file", { keep: maybe });
continuum.readAll({ wait: maybe });
["1h", "1d"].map(tumbling);
hopping(text, "10m");
hopping("1h", `${count}m`);
session(either);
orders.select((order) => ({ due: order.at.plus("3d"), opened: order.at.minus(text) }));
orders.distinct({ by: "id", within: count > 0 ? "forever" : "1h" });
orders.over({ within: "forever" }, (order) => ({ before: previous(order.id) }));
orders.join("again", orders, { on: { id: "id" }, within: { before: "forever", after: "-1ms" }, pick: "latest" });
orders.join("again", orders, { on: { id: "id" }, within: { before: text, after: "1h" }, type: "full" });
test.tick(text);

export function withAnyText<Text extends string>(lateness: Text) {
  return stream("s", { ...base, lateness, archive: { keep: "7d" } });
}
export function withSomeText<Text extends "1h" | "1d">(keep: Text) {
  return job("j", orders, { keep });
}
export function withAnyBound<Text extends string>(after: Text) {
  return orders.join("again", orders, { on: { id: "id" }, within: { after } }).window(tumbling(after));
}

const options: StreamOptions<typeof columns> = { ...base, lateness: text };
const levels: FreshnessLevel[] = [{ every: "1s" }];
const jobOptions: JobOptions<{ id: string; at: Date }> = { keep: "1d", freshness: levels };
const config: Config = defineConfig({ jobs: [job("j", stream("s", options), jobOptions)], views: { idle: "1m" } });
export const idle: string | undefined = config.views?.idle;
export const made = [config].map(defineConfig);
job("j", orders, { keep: "1d", sinks: [effect("e", { skipOlderThan: "1h" }, (row) => row.id.length)] });
