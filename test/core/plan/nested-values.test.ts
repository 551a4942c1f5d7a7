import { job, stream, t, when } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { expressionsOnBothPaths } from "./both-paths.ts";

const events = stream("events", {
  columns: {
    at: t.timestamp(),
    began: t.timestamp(),
    key: t.string(),
    index: t.int(),
    tags: t.list(t.string().nullable()),
    none: t.list(t.int()).nullable(),
    prices: t.list(t.decimal(6, 2)),
    lines: t.list(t.struct({ sku: t.string(), at: t.timestamp(), length: t.int() })),
    box: t.struct({ length: t.int(), at: t.string(), get: t.int(), contains: t.list(t.int()), as: t.int() }),
    extra: t.json(),
  },
  time: "at",
});
const at = new Date("2026-05-01T00:00:00Z");
const oddKeys = ["a.b", "*", "", "$", "[0]", "it's", '"', "\\", "/", "~0", "0"];
const event = {
  at,
  began: "2026-04-30T23:58:59.750Z",
  key: "EUR",
  index: -2,
  tags: ["a", null, "c"],
  prices: ["1.50"],
  lines: [{ sku: "x", at, length: 4 }],
  box: { length: 7, at: "home", get: 8, contains: [1], as: 9 },
  extra: {
    user: { name: 'A "n"', id: "9007199254740993", age: 41.5, isNew: true, left: null, seen: 1777593600 },
    sizes: [1.5, null, 2],
    rates: { EUR: 1.005 },
    exact: "12345678901234567890.123456789",
    rounded: 0.1 + 0.2,
    items: [{ sku: "x", n: 2 }, { sku: "y" }],
    a: { b: "nested" },
    ...Object.fromEntries(oddKeys.map((key) => [key, `under ${key}`])),
  },
};
const item = t.struct({ sku: t.string(), n: t.int().nullable() });
const user = (row, name: string) => row.extra.get("user", name);

describe("in a tick and in bulk", () => {
  expressionsOnBothPaths(events, event, {
    values: [
      ["since", (row) => row.at.since(row.began), 60_250],
      ["since a later time", (row) => row.began.since(at), -60_250],
      ["length", (row) => row.tags.length(), 3],
      ["length of a null", (row) => row.none.length(), null],
      ["contains", (row) => row.tags.contains("c"), true],
      ["contains passes over nulls", (row) => row.tags.contains("b"), false],
      ["contains a decimal of another scale", (row) => row.prices.contains("1.500"), true],
      ["contains rounds nothing", (row) => row.prices.contains("1.504"), false],
      ["at counts from 0", (row) => row.tags.at(0), "a"],
      ["at counts back from -1", (row) => row.tags.at(-1), "c"],
      ["at past the end", (row) => row.tags.at(3), null],
      ["at before the start", (row) => row.tags.at(-4), null],
      ["at a computed index", (row) => row.tags.at(row.index.neg()), "c"],
      ["an item's fields", (row) => row.lines.at(0).length, 4],
      ["a field of no item", (row) => row.lines.at(1).at, null],
      ["fields named as methods", ({ box }) => box.length.add(box.get).add(box.as).add(box.contains.at(0)), 25],
      ["a part as JSON", (row) => row.extra.get("items", -1), { sku: "y" }],
      ["a path in two steps", (row) => row.extra.get("items").get(0, "n").as(t.int()), 2],
      ["a key from the row", (row) => row.extra.get("rates", row.key).toDecimal(5, 2), "1.01"],
      ["an index from the row", (row) => row.extra.get("items", row.index, "sku").toText(), "x"],
      ...oddKeys.map((key, n) => [`odd key ${n}`, (row) => row.extra.get(key).toText(), `under ${key}`]),
      ["length of an array", (row) => row.extra.get("items").length(), 2],
      ["length of an object", (row) => row.extra.length(), null],
      ["an array's item", (row) => row.extra.get("items").at(-1).get("sku").toText(), "y"],
      ["an array contains a number", (row) => row.extra.get("sizes").contains(2), true],
      ["a time is compared", (row) => user(row, "seen").gte(row.at), true],
      ["a key is no index", (row) => row.extra.get("items", "0"), null],
      ["an index is no key", (row) => row.extra.get(0), null],
      ["a missing path", (row) => row.extra.get("user", "name", "first").as(t.int()), null],
      ["JSON's null", (row) => user(row, "left").isNull(), true],
      ["as a bigint", (row) => user(row, "id").as(t.bigint()), 9007199254740993n],
      ["as a decimal", (row) => row.extra.get("exact").as(t.decimal(38, 9)), event.extra.exact],
      ["as a time", (row) => user(row, "seen").as(t.timestamp({ unit: "s" })), at],
      ["as a list of structs", (row) => row.extra.get("items").as(t.list(item)).at(1), { sku: "y", n: null }],
      ["as a struct", (row) => row.extra.get("items", 0).as(item).sku, "x"],
      ["toText has no quotes", (row) => user(row, "name").toText(), 'A "n"'],
      ["toText of either path", (row) => when(row.index.gt(0), row.extra, row.extra.get("a", "b")).toText(), "nested"],
      ["toText of an object", (row) => row.extra.get("a").toText(), '{"b":"nested"}'],
      ["toInt of a fraction", (row) => user(row, "age").toInt(), null],
      ["toFloat", (row) => user(row, "age").toFloat(), 41.5],
      ["eq text", (row) => user(row, "name").eq('A "n"'), true],
      ["eq a boolean", (row) => user(row, "isNew").eq(true), true],
      ["a fraction compared with an int", (row) => user(row, "age").gt(41), true],
      ["a bigint is compared exactly", (row) => user(row, "id").isIn([1, 9007199254740992n]), false],
      ["text compared with a number", (row) => user(row, "name").ne(1), null],
      ["orElse text", (row) => user(row, "left").orElse("never"), "never"],
      ["orElse a number", (row) => user(row, "age").orElse(0), 41.5],
    ],
    rejects: [
      [
        "a fraction as an int",
        (row) => user(row, "age").as(t.int()),
        /another type where extra.get\("user", "age"\) is 41.5/,
      ],
      [
        "a number that parsing may have rounded",
        (row) => row.extra.get("rounded").as(t.decimal(38, 20)),
        /another type/,
      ],
      [
        "a list with a wrong item",
        (row) => row.extra.get("items").as(t.list(t.struct({ n: t.int() }))),
        /another type/,
      ],
    ],
  });
});

test.each([
  [(row) => row.key.get("a"), /get needs JSON, and column "key" is string/],
  [(row) => row.extra.get(1.5), /get needs keys and indexes/],
  [(row) => row.extra.get("n").as("int"), /The JSON has no type/],
  [(row) => row.extra.get("n").add(1), /add needs a number.*\.as\(t\.int\(\)\)/s],
  [(row) => row.extra.get("items").upper(), /Give the JSON a type first/],
  [(row) => row.tags.at(0.5), /at needs an int/],
  [(row) => row.tags.contains(1), /contains can't mix/],
  [(row) => row.tags.contains(null), /contains\(null\) is never true/],
  [(row) => row.lines.at(0).sky, /no column "sky" in "lines.at\(0\)"/],
  [(row) => row.at.since(row.index), /since needs a timestamp/],
])("%s is refused as the job is built", (make, problem) => {
  const flow = events.select((row) => ({ value: make(row) }));
  expect(() => job("refused", flow)).toThrow(problem);
});
