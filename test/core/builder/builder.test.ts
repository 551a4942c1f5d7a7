import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { count, type Flow, hopping, job, stream, sum, t, tumbling, when } from "continuum-pipeline";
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
        orders.where((row) => "a" === row.id),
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

test.each([
  [(row) => row.id.eq("a") && row.cents.gt(0), /'s &&.*\.and\(\)/],
  [({ id, cents: price }) => price.gt(1).or(id.isIn(["a", "b"]) || id.isNull()), /'s \|\|.*\.or\(\)/],
  [(row) => (row.cents ?? 0).gt(1), /'s \?\?.*orElse/],
  [(row) => (row.id.eq("a") ? row.cents.gt(1) : row.cents.gt(2)), /'s \?.*when\(/],
  [(row) => when(row.id === "a", true, false), /'s ===.*\.eq\(\)/],
  [(row) => when("a" === row.id, true, false), /condition of when is a plain boolean/],
  [(row) => row.cents.gt(1).and(!row.id.eq("a")), /'s !.*\.not\(\)/],
])("an operator that would quietly drop part of a condition is refused (%#)", (condition, message) => {
  expect(() => job("j", orders.where(condition))).toThrow(message);
});

test("those operators may still choose among a job's own settings", () => {
  const options = { row: undefined, strict: true, column: "cents" };
  const versionOf = (condition) => job("j", orders.where(condition)).spec.version;
  const expected = versionOf((row) => row.cents.gt(5));
  expect(versionOf((row) => row.cents.gt(options.row ?? 5))).toBe(expected);
  expect(versionOf((row) => (options.strict && !options.row ? row.cents.gt(5) : row.cents.gte(5)))).toBe(expected);
  expect(versionOf((row) => (row[options.column] ?? row.cents).gt(5))).toBe(expected);
  expect(versionOf((row) => row.cents.gt([0].map((row) => row || 5)[0]))).toBe(expected);
});
