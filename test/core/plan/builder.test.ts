import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { count, type Flow, hopping, job, stream, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";

test("the type checker refuses each mistake, and follows a row's type through thirty steps", () => {
  const tsc = fileURLToPath(new URL("../../../node_modules/.bin/tsc", import.meta.url));
  const checked = spawnSync(tsc, ["-p", fileURLToPath(new URL("tsconfig.json", import.meta.url))], {
    encoding: "utf8",
  });
  expect({ status: checked.status, errors: checked.stdout + checked.stderr }).toEqual({ status: 0, errors: "" });
});

const orders = stream("orders", { columns: { id: t.string(), at: t.timestamp(), cents: t.int() }, time: "at" });
const large = orders.where((row) => row.cents.gt(100));
const hourly = large.window(tumbling("1h"));
const byId = { on: { id: "id" }, within: { after: "1h" } } as const;

// These are what the type checker refuses, as a JavaScript user would write them.
test.each<[string, Flow<never>, string]>([
  ["where", large.where((row) => row.cnets.gt(0)), "cnets"],
  ["where", large.where((row) => row.cents.eq("5")), "cents"],
  ["select", large.select((row) => ({ loud: row.cents.upper() })), "cents"],
  ["extend", large.extend((row) => ({ CENTS: row.cents })), "CENTS"],
  ["extend", large.extend((row) => ({ _id: row.id })), "_id"],
  ["aggregate", hourly.aggregate((row) => ({ total: sum(row.id) })), "id"],
  ["aggregate", hourly.aggregate((row) => ({ total: row.cents })), "total"],
  ["aggregate", hourly.groupBy("di").aggregate(() => ({ n: count() })), "di"],
  ["aggregate", hourly.aggregate(() => ({ windowStart: count() })), "windowStart"],
  ["top", hourly.top(3, { by: "cnets" }), "cnets"],
  ["distinct", large.distinct({ by: "di", within: "1m" }), "di"],
  ["union", large.union(orders.extend((row) => ({ cents: row.id }))), "cents"],
  ['join "other"', large.join("other", orders, { ...byId, on: { id: "di" } }), "di"],
  ['join "other"', large.join("other", orders, { ...byId, on: { id: "cents" } }), "cents"],
  ['process "tally"', large.process("tally", { key: "di", columns: { n: t.int() }, onEvent() {} }), "di"],
])("a mistake in %s is refused with its job, step and column (%#)", (step, flow, column) => {
  const message = expect.stringMatching(new RegExp(`^Job "sales": step 2 \\(${step}\\): .*"${column}"`));
  expect(() => job("sales", flow)).toThrow(expect.objectContaining({ kind: "invalid", message }));
});

test.each<[string, () => unknown, RegExp]>([
  [
    "a JavaScript operator on a column",
    () =>
      job(
        "j",
        orders.where((row) => row.cents > 5),
      ),
    /JavaScript operator/,
  ],
  [
    "=== on a column",
    () =>
      job(
        "j",
        orders.where((row) => row.id === "a"),
      ),
    /plain boolean/,
  ],
  [
    "a comparison with null",
    () =>
      job(
        "j",
        orders.where((row) => row.id.eq(null)),
      ),
    /isNull/,
  ],
  [
    "a misspelt field",
    () =>
      job(
        "j",
        orders.join("o", orders, byId).where((row) => row.o.di.eq("a")),
      ),
    /"di" in "o"/,
  ],
  ["a misspelt option", () => job("j", orders, { freshnes: [] }), /freshnes/],
  ["windows with no aggregate", () => job("j", hourly), /aggregate or top/],
  ["two joins of one name", () => job("j", orders.join("o", orders.join("o", orders, byId), byId)), /both "o"/],
  [
    "a window over rows that cover all time",
    () =>
      job(
        "j",
        orders
          .groupBy("id")
          .aggregate(() => ({ n: count() }))
          .window(tumbling("1h"))
          .top(1, { by: "n" }),
      ),
    /cover all time/,
  ],
  ["a name that is a path", () => job("../j", orders), /can't name a job/],
  ["a window of no width", () => tumbling("0s"), /longer than zero/],
  ["a record in too many windows", () => hopping("1d", "1ms"), /longer step/],
])("%s is refused", (_, build, message) => expect(build).toThrow(message));

test("a version follows the plan and the text of its functions, and not the freshness", () => {
  const version = (flow: typeof large, options = {}): string => job("j", flow, options).spec.version;
  expect(version(large, { freshness: [{ every: "1s" }] })).toBe(version(orders.where((order) => order.cents.gt(100))));
  const others = [
    orders.where((row) => row.cents.gt(101)),
    orders.filter((row) => row.cents > 1),
    orders.filter((row) => row.cents > 2),
  ];
  expect(new Set([version(large), version(large, { version: 2 }), ...others.map((flow) => version(flow))]).size).toBe(
    5,
  );
});
