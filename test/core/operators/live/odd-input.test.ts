import { count, last, max, session, stream, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { afterTicks } from "./batches.ts";

const within = { before: "1m", after: "1m" } as const;

/** Every stateful operator, each keyed by one column. `value` names a column of ints. */
function keyedSteps(source, key: string, value: string, canJoin = true) {
  return {
    aggregate: source.groupBy(key).aggregate((row) => ({ n: count(), last: last(row[value]) })),
    sessions: source
      .window(session("1m"))
      .groupBy(key)
      .aggregate((row) => ({ total: sum(row[value]) })),
    top: source
      .window(tumbling("1h"))
      .groupBy(key)
      .top(2, { by: (row) => row[value] }),
    distinct: source.distinct({ by: key, within: "1m" }),
    ...(canJoin && { join: source.join("0", source, { on: { [key]: key }, within, type: "left" }) }),
    process: source.process("calls", {
      key: [key],
      columns: { calls: t.int() },
      onEvent(_, state, emit) {
        state.set("calls", (state.get("calls") ?? 0) + 1);
        emit({ calls: state.get("calls") });
      },
    }),
  };
}

/** One job for all of them, whose rows are theirs as text. */
function asOneFlow(flows: Record<string, never>) {
  const text = (row: object): string =>
    JSON.stringify(row, (_, value) => (typeof value === "object" ? value : `${Object.is(value, -0) ? "-0" : value}`));
  const [first, ...others] = Object.entries(flows).map(([step, flow]) =>
    flow.map({ step: t.string(), row: t.string() }, (row) => ({ step, row: text(row) })),
  );
  return others.reduce((all, flow) => all.union(flow), first);
}

const texts = [
  "",
  "a",
  "a\tb",
  "a\nb",
  "\r\n",
  '"',
  '"]\t[',
  "\\",
  "\\u0000",
  "\0",
  "a\0b",
  "\x01",
  "\x1f",
  "\x7f",
  "\u2028",
  "😀",
  "é",
  "e\u0301",
  "null",
  " a",
];

test.each([
  ["text", t.string(), texts],
  ["floats", t.float(), [0, 0.1, 1, -1.5, 1e21, 1e-7, 2 ** 81, 5e-324, Number.MAX_VALUE, 123456789012345680]],
  ["decimals", t.decimal(20, 2), ["0.00", "-0.01", "123456789012345678.90"]],
  ["structs", t.struct({ a: t.string().nullable(), 7: t.float() }), [null, ...texts].map((a) => ({ a, 7: 0.1 }))],
  ["lists", t.list(t.string()), [[], [""], ["a", "b"], ["a,b"], ["\n", "\t"]]],
])("keys that are %s are found again in filled and spilled state", async (kind, type, keys) => {
  const canJoin = kind !== "structs" && kind !== "lists";
  const source = stream("source", { columns: { at: t.timestamp(), k: type.nullable(), v: t.int() }, time: "at" });
  const batches = [10, 30, 20].map((v) => [...keys, null].map((k) => ({ at: new Date(v * 1000), k, v })));
  const { rows } = await afterTicks(asOneFlow(keyedSteps(source, "k", "v", canJoin)), source, batches);
  expect(rows.filter(({ step }) => step === "aggregate")).toHaveLength(keys.length + 1);
});

test.each([
  ["floats that JSON has no text for", t.float(), [-0, 0, Number.NaN, Infinity, -Infinity]],
  ["halves of surrogate pairs", t.string(), ["\ud800", "\udc00", "\ufffd"]],
])("keys that are %s, from a function, group as they do in bulk", async (_, type, keys) => {
  const source = stream("source", { columns: { at: t.timestamp(), index: t.int(), v: t.int() }, time: "at" });
  const keyed = source.map({ k: type, v: t.int() }, ({ index, v }) => ({ k: keys[index], v }));
  const batches = [10, 30, 20].map((v) => keys.map((_, index) => ({ at: new Date(v * 1000), index, v })));
  await afterTicks(asOneFlow(keyedSteps(keyed, "k", "v")), source, batches);
});

test.each([
  ["7", "key"],
  ["key", "7"],
  ["line", "hash"],
  ['a "b"', "record"],
])("columns may be called %s and %s", async (key, value) => {
  const columns = { at: t.timestamp(), [key]: t.string(), [value]: t.int(), rows: t.int() };
  const source = stream("source", { columns, time: "at" });
  const batches = [10, 30, 20].map((v) =>
    ["x", "y"].map((k) => ({ at: new Date(v * 1000), [key]: k, [value]: v, rows: 1 })),
  );
  await afterTicks(asOneFlow(keyedSteps(source, key, value)), source, batches);
});

test("a stream's own windowStart is a column like any other", async () => {
  const columns = { at: t.timestamp(), windowStart: t.string(), v: t.int() };
  const source = stream("source", { columns, time: "at" });
  const flows = {
    aggregate: source.groupBy("windowStart").aggregate((row) => ({ 7: max(row.v), windowEnd: count() })),
    top: source.groupBy("windowStart").top(1, { by: (row) => row.v }),
    topInWindows: source
      .window(tumbling("1h"))
      .groupBy("windowStart")
      .top(1, { by: (row) => row.v }),
    topOfSessions: source.window(session("1m")).top(1, { by: (row) => row.windowStart }),
  };
  const batches = [10, 30, 20].map((v) =>
    ["x", "y"].map((windowStart) => ({ at: new Date(v * 1000), windowStart, v })),
  );
  await afterTicks(asOneFlow(flows), source, batches);
});

test("a join finds partners by an int on one side and a bigint on the other", async () => {
  const source = stream("source", { columns: { at: t.timestamp(), left: t.int(), right: t.bigint() }, time: "at" });
  const joined = source.join("other", source, { on: { left: "right" }, within });
  const batches = [1, 2, 3].map((second) => [{ at: new Date(second * 1000), left: 5, right: 5n }]);
  expect((await afterTicks(joined, source, batches)).rows).toHaveLength(9);
});
