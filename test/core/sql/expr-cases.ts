import fc from "fast-check";
import { t } from "../../../core/base/schema/column.ts";
import { Expr } from "../../../core/plan/expressions/expr.ts";
import { and, literal, or, when } from "../../../core/plan/expressions/expr-functions.ts";
import { call, type ExprNode, node, type Operator, toNode } from "../../../core/plan/expressions/expr-node.ts";
import { columnNode, columnOf } from "../../../core/plan/expressions/row-ref.ts";
import { widenNode, widerType } from "../../../core/plan/expressions/widening.ts";
import { zoneNode } from "../../../core/plan/expressions/zone.ts";
import { columns, hostileFloats, hostileKeys, hostileTexts, type TypeName } from "./expr-values.ts";

// Expressions are made with the builders that users call, so that they have the types that plans have.

/** The builders check types as they run, which is all that expressions over chosen columns can rely on. */
type Untyped = Expr<never>;
const untyped = (expr: Expr<unknown>): Untyped => expr as Untyped;
const bare = (value: unknown): never => value as never;

export const column = (name: string): Untyped => new Expr(columnNode(columns, name));

const numbers: TypeName[] = ["int", "bigint", "float", "money", "fraction", "count", "wide", "fine"];
const scalars: TypeName[] = [...numbers, "string", "boolean", "timestamp"];
const nested: TypeName[] = ["json", "list", "struct"];
const second = (name: TypeName): Untyped => column(`${name}2`);
const text = column("string");
const time = column("timestamp");
const flag = column("boolean");
/** It fails for many hostile rows. */
const overflowing = untyped(column("bigint").mul(second("bigint")));

type Built = Expr<unknown>;
type Pair = readonly [Untyped, never];

const numberPairs: Pair[] = numbers
  .flatMap(
    (name) => [...numbers.map(second), -1, 2.5, 0.125].map((other): Pair => [column(name), bare(other)]),
    // A product of these two would have too many places.
  )
  .filter(([a, b]) => a[node].type !== columns.fine || toNode(b).type !== columns.fine);
const samePairs = (names: TypeName[]): Pair[] => names.map((name) => [column(name), bare(second(name))]);
const otherPairs: Pair[] = [
  ...samePairs(["fine", "string", "boolean", "timestamp"]),
  [text, bare("a\0'")],
  [flag, bare(true)],
  [time, bare("1969-12-31T23:59:59.999Z")],
  [column("bigint"), bare(2 ** 53)],
  [column("float"), bare(Number.NaN)],
  [column("float"), bare(2n ** 53n + 1n)],
];
const pairs = [...numberPairs, ...otherPairs];

const withPairs = (some: Pair[], method: "eq" | "ne" | "gt" | "gte" | "lt" | "lte" | "orElse" | Arithmetic): Built[] =>
  some.map(([a, b]) => a[method](b));
type Arithmetic = "add" | "sub" | "mul" | "div" | "mod";
const withEach = (names: TypeName[], build: (value: Untyped) => Built | Built[]): Built[] =>
  names.map(column).flatMap(build);
const field = (name: string): Untyped => {
  const struct = columnNode(columns, "struct");
  const fields = struct.type.kind === "struct" ? struct.type.fields : {};
  return new Expr(call("field", columnOf(fields, name), [struct, toNode(name)]));
};
const thousand = Array.from({ length: 1000 }, (_, at) => at - 500);
const parts = ["year", "month", "day", "weekday", "hour", "minute", "second"] as const;
const searches = (method: "contains" | "startsWith" | "endsWith"): Built[] =>
  [second("string"), "", "a", "e", "\0", "😀"].map((part) => text[method](part));
const connectives = (join: typeof and): Built[] => [
  join(flag),
  join(flag, second("boolean")),
  join(flag, overflowing.gt(bare(0))),
  join(overflowing.gt(bare(0)), flag),
  join(flag, overflowing.isIn(bare([0, 1, 2, 3, 4, 6]))),
  join(join(flag, overflowing.gt(bare(0))), second("boolean"), overflowing.lt(bare(9))),
];

const exact: TypeName[] = ["int", "bigint", "money", "fraction", "count", "wide"];
const json = column("json");
const document = column("document");
const pairColumns = { sku: t.string(), n: t.int().nullable() };
const widenedTo = (name: TypeName, other: TypeName): Built =>
  new Expr(widenNode(column(name)[node], widerType(columns[name], columns[other])));

/** For each operator, calls that must be computed live for ordinary values. */
export const liveCases: Record<Exclude<Operator, "matches">, Built[]> = {
  eq: withPairs(pairs, "eq"),
  ne: withPairs(pairs, "ne"),
  gt: withPairs(pairs, "gt"),
  gte: withPairs(pairs, "gte"),
  lt: withPairs(pairs, "lt"),
  lte: withPairs(pairs, "lte"),
  isIn: [
    ...pairs.map(([a, b]) => a.isIn([b, b])),
    ...withEach(numbers, (value) =>
      [[], [0, 1, 2, 3, 5, 0.5, 0.015], [1, Number.NaN, 1e21], [1, second("int"), second("money")]].map((items) =>
        value.isIn(bare(items)),
      ),
    ),
    column("int").isIn(bare(thousand)),
    column("bigint").isIn(bare([1n, 2 ** 53])),
    text.isIn(bare(["", "a", "b", "ab", "é", "\0", "😀"])),
  ],
  and: connectives(and),
  or: connectives(or),
  not: [flag.not()],
  isNull: [...withEach([...scalars, ...nested], (value) => value.isNull()), overflowing.isNull()],
  coalesce: [
    ...withPairs([...pairs, ...samePairs(nested)], "orElse"),
    column("int").orElse(bare(overflowing.sub(overflowing))),
  ],
  when: [
    ...[...pairs, ...samePairs(nested)].map(([a, b]) => when(flag, a, b)),
    when(flag, literal(null), column("int")),
    when(flag, overflowing.sub(overflowing)),
    ...[column("json"), column("lines"), time].map((value) => when(overflowing.gt(bare(0)), value)),
  ],
  add: withPairs(numberPairs, "add"),
  sub: withPairs(numberPairs, "sub"),
  mul: withPairs(numberPairs, "mul"),
  div: withPairs(numberPairs, "div"),
  mod: withPairs(numberPairs, "mod"),
  abs: withEach(numbers, (value) => value.abs()),
  round: [
    ...withEach(numbers, (value) => [0, 1, 2, 7, 18].map((places) => value.round(places))),
    ...withEach(["int", "bigint", "float", "wide", "fine"], (value) =>
      [-18, -3, -1].map((places) => value.round(places)),
    ),
    ...withEach(["money", "count"], (value) => [-9, -1].map((places) => value.round(places))),
    column("money").round(-10),
  ],
  floor: withEach(numbers, (value) => value.floor()),
  ceil: withEach(numbers, (value) => value.ceil()),
  convert: [
    ...withEach([...numbers, "huge", "tiny", "string"], (value) => [value.toInt(), value.toBigint(), value.toFloat()]),
    ...withEach([...scalars, "huge", "tiny", "json"], (value) => value.toText()),
  ],
  lower: [text.lower()],
  upper: [text.upper()],
  trim: [text.trim()],
  length: [text.length()],
  concat: [text.concat(), text.concat("\u0301", second("string"))],
  contains: searches("contains"),
  startsWith: searches("startsWith"),
  endsWith: searches("endsWith"),
  substring: [0, 1, 3, 2 ** 32 - 2].flatMap((start) => [0, 1, 2, 2 ** 32 - 2].map((n) => text.substring(start, n))),
  replace: ["", "a", "e", "\0", "😀"].flatMap((part) => ["", "$&a"].map((by) => text.replace(part, by))),
  epochMs: [time.epochMs()],
  shift: [time.plus("1ms"), time.minus("400d")],
  datePart: [...parts.map((part) => time.part(part)), time.part("hour", { zone: "Etc/UTC" })],
  zone: [new Expr(zoneNode(when(flag, "Asia/KOLKATA", "+0530"), "calendar"))],
  field: [field("name"), field("size"), column("lines").at(0).length, column("lines").at(-1).at],
  neg: withEach([...numbers, "huge"], (value) => value.neg()),
  divExactly: withEach(exact, (value) =>
    [second("int"), second("money"), second("wide"), 2, "-0.03", 1e-7].map((by) => value.div(by, { scale: 2 })),
  ),
  toDecimal: withEach([...numbers, "huge", "tiny", "string", "numeral"], (value) =>
    [0, 2, 20].map((scale) => value.toDecimal(38, scale)),
  ),
  widen: [
    ...(["bigint", "float", "money", "fine"] as const).map((other) => widenedTo("int", other)),
    ...(["fraction", "wide", "fine"] as const).map((other) => widenedTo("money", other)),
    widenedTo("list", "prices"),
    widenedTo("list", "floats"),
  ],
  since: [time.since(second("timestamp")), time.since("1969-12-31T23:59:59.999Z")],
  get: [
    ...[...hostileKeys, 0, 1, -1, -2, 2 ** 53 - 1, 1 - 2 ** 53].map((part) => json.get(part)),
    ...["a", "*", 0, -1].flatMap((part) => [json.get("a", part), json.get(part).get("a", 0), json.get("", part)]),
    json.get(),
    json.get(text),
    json.get(column("int").mod(3), text.substring(0, 1)),
    document.get("lines", -1, "sku"),
  ],
  as: [
    document.get("id").as(t.bigint()),
    document.get("n").as(t.int()),
    document.get("price").as(t.decimal(12, 2)),
    document.get("price").as(t.float()),
    document.get("name").as(t.string()),
    document.get("ok").as(t.boolean()),
    document.get("at").as(t.timestamp()),
    document.get("tags").as(t.list(t.string())),
    document.get("lines").as(t.list(t.struct(pairColumns))),
    document.get("lines").as(t.list(t.json())),
  ],
  asOrNull: [json, json.get("a"), json.get(0)].flatMap((value) => [
    value.toInt(),
    value.toBigint(),
    value.toFloat(),
    value.eq(true),
    value.gt(new Date(0)),
    value.gt(1),
  ]),
  unquote: [json.get().toText(), json.get("a").toText(), json.eq("a"), document.get("price").gt(column("money"))],
  listLength: [column("list").length(), column("lines").length(), json.length()],
  listContains: [
    ...[column("int"), column("bigint"), column("float"), column("money"), 1].flatMap((value) =>
      (["list", "prices", "floats"] as const).map((name) => column(name).contains(value)),
    ),
    column("floats").contains(column("floats").at(0).neg()),
    column("words").contains("a"),
    column("words").contains(column("words").at(-1)),
  ],
  at: withEach(["list", "prices", "words", "lines"], (list) =>
    [0, 1, -1, -3, 2 ** 53 - 1, column("int")].map((index) => list.at(index)),
  ),
};

/** Calls that fail for most rows, since they give one type to JSON of all kinds. */
export const typedJsonCases: Built[] = [
  ...[t.string(), t.int(), t.bigint(), t.float(), t.decimal(38, 2), t.boolean(), t.timestamp({ unit: "s" })].flatMap(
    (type) => [type, t.list(type.nullable())],
  ),
  t.struct({ a: t.json(), b: t.int().nullable() }),
].map((type) => json.as(type));

/** Calls that have no live form. */
export const sqlOnlyCases: Built[] = [
  text.matches("a"),
  text.substring(-2, 1),
  text.substring(0, 2 ** 32),
  text.concat("\ud83d"),
  time.part("hour", { zone: "America/New_York" }),
  column("float").round(400),
  when(flag, column("fine").add(2n ** 62n)),
  column("fraction").round(-1),
  column("list").toText(),
  ...withPairs(samePairs(nested), "eq"),
  document.get("at").as(t.timestamp({ format: "%d/%m/%Y" })),
  column("lines").contains(column("lines2").at(0)),
];

const leaves = (names: TypeName[]) => fc.constantFrom(...names.flatMap((name) => [column(name), second(name)]));
const bareNumbers = fc.oneof(fc.integer({ min: -3, max: 3 }), fc.constantFrom(0.5, 1.25, 2n ** 62n), hostileFloats);
const oneOf = <const T extends string>(...names: T[]) => fc.constantFrom(...names);

/** Undefined stands for a call that the builders refuse, as they do a product with too many places. */
type Attempts = fc.Arbitrary<Untyped | undefined>;

function built<T extends unknown[]>(
  parts: { [K in keyof T]: fc.Arbitrary<T[K] | undefined> },
  build: (...args: T) => Built,
): Attempts {
  return fc.tuple<unknown[]>(...parts).map((args) => {
    try {
      return args.includes(undefined) ? undefined : untyped(build(...(args as T)));
    } catch {
      return undefined;
    }
  });
}

type Family = "number" | "text" | "time" | "flag";

function expressionsOf(depth: number): Record<Family, Attempts> {
  if (depth === 0)
    return {
      number: leaves([...numbers, "int", "float", "huge", "tiny"]),
      text: leaves(["string"]),
      time: leaves(["timestamp"]),
      flag: leaves(["boolean"]),
    };
  const { number, text, time, flag } = expressionsOf(depth - 1);
  const operand = fc.oneof(number, number, bareNumbers).map(bare);
  const choices = (values: Attempts): Attempts[] => [
    values,
    built([flag, values, values], (condition, a, b) => when(condition, a, b)),
    built([values, values], (a, b) => a.orElse(b)),
  ];
  const comparison = oneOf("eq", "ne", "gt", "gte", "lt", "lte");
  const arithmetic = built([number, oneOf("add", "sub", "mul", "div", "mod"), operand], (a, name, b) => a[name](b));
  return {
    number: fc.oneof(
      ...choices(number),
      { weight: 4, arbitrary: arithmetic },
      built([number, oneOf("abs", "floor", "ceil", "toInt", "toBigint", "toFloat", "neg")], (a, name) => a[name]()),
      built([number, operand, fc.nat(37)], (a, b, scale) => a.div(b, { scale })),
      built([fc.oneof(number, text), fc.nat(12)], (a, scale) => a.toDecimal(scale + 10, scale)),
      built([time, time], (a, b) => a.since(b)),
      built([number], (index) => column("prices").at(index)),
      built([number], (a) => json.get("a").orElse(a)),
      built([number, fc.integer({ min: -4, max: 4 })], (a, places) => a.round(places)),
      built([text, oneOf("length", "toInt", "toFloat")], (a, name) => a[name]()),
      built([time, fc.constantFrom(...parts)], (a, part) => a.part(part)),
    ),
    text: fc.oneof(
      ...choices(text),
      built([fc.oneof(number, time, flag)], (a) => a.toText()),
      built([text, oneOf("lower", "upper", "trim")], (a, name) => a[name]()),
      built([text, fc.oneof(text, hostileTexts)], (a, b) => a.concat(b)),
      built([text, fc.nat(3), fc.nat(3)], (a, start, length) => a.substring(start, length)),
    ),
    time: fc.oneof(
      ...choices(time),
      built([time, oneOf("plus", "minus")], (a, name) => a[name]("36h")),
    ),
    flag: fc.oneof(
      ...choices(flag),
      { weight: 3, arbitrary: built([number, comparison, operand], (a, name, b) => a[name](b)) },
      { weight: 3, arbitrary: built([flag, oneOf("and", "or"), flag], (a, name, b) => a[name](b)) },
      built([text, comparison, text], (a, name, b) => a[name](b)),
      built([number, fc.array(operand, { maxLength: 7 })], (a, items) => a.isIn(items)),
      built([fc.oneof(number, text, flag)], (a) => a.isNotNull()),
    ),
  };
}

const { number: anyNumber, text: anyText, time: anyTime, flag: anyFlag } = expressionsOf(3);

export const nestedExpressions: fc.Arbitrary<ExprNode> = fc
  .oneof(anyNumber, anyNumber, anyFlag, anyFlag, anyText, anyTime)
  .filter((expr) => expr !== undefined)
  .map((expr) => expr[node]);
