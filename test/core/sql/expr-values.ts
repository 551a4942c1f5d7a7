import fc from "fast-check";
import type { Value } from "../../../core/base/live/values.ts";
import type { DataType, Schema } from "../../../core/base/schema/data-type.ts";
import { timestampRange } from "../../../core/base/time/instant.ts";

// The columns on which the two forms of an expression are compared, and their values.

const scalar = (kind: "string" | "int" | "bigint" | "float" | "boolean" | "timestamp" | "json"): DataType => ({
  kind,
  nullable: true,
});
const decimal = (precision: number, scale: number): DataType => ({ kind: "decimal", precision, scale, nullable: true });

/** DuckDB stores these decimals in 16, 32, 64 and 128 bits. */
const types = {
  int: scalar("int"),
  bigint: scalar("bigint"),
  float: scalar("float"),
  money: decimal(12, 2),
  fraction: decimal(3, 3),
  count: decimal(9, 0),
  wide: decimal(38, 2),
  fine: decimal(38, 20),
  huge: decimal(38, 0),
  tiny: decimal(30, 25),
  string: scalar("string"),
  boolean: scalar("boolean"),
  timestamp: scalar("timestamp"),
  json: scalar("json"),
  list: { kind: "list", item: scalar("int"), nullable: true },
  struct: { kind: "struct", fields: { name: scalar("string"), size: scalar("int") }, nullable: true },
  prices: { kind: "list", item: decimal(12, 2), nullable: true },
  words: { kind: "list", item: scalar("string"), nullable: true },
  floats: { kind: "list", item: scalar("float"), nullable: true },
  lines: {
    kind: "list",
    item: { kind: "struct", fields: { at: scalar("timestamp"), length: scalar("int") }, nullable: true },
    nullable: true,
  },
  document: scalar("json"),
  numeral: scalar("string"),
} satisfies Schema;

export type TypeName = keyof typeof types;

/** Two columns of each type, such as `int` and `int2`. */
export const columns: Schema = Object.fromEntries(
  Object.entries(types).flatMap(([name, type]) => [
    [name, type],
    [`${name}2`, type],
  ]),
);

const signed = (sizes: readonly bigint[]): bigint[] => sizes.flatMap((size) => [size, -size]);
const around = (size: bigint): bigint[] => [size - 1n, size, size + 1n];
const wholeEdges = signed([
  ...[0n, 1n, 2n, 5n, 15n, 25n, 50n, 100n, 150n, 250n, 500n, 94_906_267n, 3_037_000_500n, 2n ** 63n - 4n],
  ...[2n ** 31n, 2n ** 53n, 2n ** 63n, 2n ** 63n * 100n, 2n ** 64n].flatMap(around),
  ...[3n, 9n, 12n, 18n, 20n, 36n, 38n].flatMap((digits) => [...around(10n ** digits), 10n ** digits / 2n]),
]);

/** Edges, and numbers of every length. */
function wholes(min: bigint, max: bigint): fc.Arbitrary<bigint> {
  const edges = [min, max, ...wholeEdges.filter((edge) => edge >= min && edge <= max)];
  const anyLength = fc.tuple(fc.bigInt({ min, max }), fc.nat(max.toString(2).length));
  return fc.oneof(
    fc.constantFrom(...edges),
    fc.bigInt({ min: -3n, max: 3n }),
    anyLength.map(([value, bits]) => value >> BigInt(bits)),
  );
}

const floatEdges = [0, 0.5, 1.5, 2.5, 1.005, 0.285, 0.49999999999999994, 25, 1e-4, 1e-6, 1e-7, 1e15, 1e16, 1e21, 1e23];
const floatLimits = [2 ** 53, 2 ** 53 + 2, 2 ** 63, Number.MIN_VALUE, Number.MAX_VALUE, Infinity, Number.NaN];

export const hostileFloats: fc.Arbitrary<number> = fc.oneof(
  fc.constantFrom(...[...floatEdges, ...floatLimits].flatMap((size) => [size, -size])),
  fc.double(),
  fc.integer({ min: -1074, max: 1023 }).map((exponent) => 2 ** exponent),
  fc.tuple(fc.integer(), fc.nat(6)).map(([units, places]) => units / 10 ** places),
  // Some of these lie exactly between their two shortest texts.
  fc.tuple(fc.maxSafeInteger(), fc.nat(70)).map(([units, bits]) => units / 2 ** bits),
  fc.integer({ min: -3, max: 3 }),
);

const pieces = [
  ...["a", "b", "ab", "Z", " ", "'", '"', "\\", "\\u001f", "$&", "%", "\0", "\t", "\n", "\v", "\x1f", "\x7f", "\x85"],
  ...["\xa0", "\u1680", "\u180e", "\u2003", "\u200b", "\u2028", "\u3000", "\ufeff", "\ue000", "\uffff"],
  ...["é", "e\u0301", "ß", "İ", "Σ", "中", "😀", "👨‍👩‍👧", "\u{10ffff}"],
];
const numberPieces = ["0", "1", "25", "-", "+", ".", ".0", "e", "E3", "e-400", "_", " ", "\n", "inf", "NaN", "0x", "٣"];
const joined = (from: string[]) => fc.array(fc.constantFrom(...from), { maxLength: 5 }).map((some) => some.join(""));

export const hostileTexts: fc.Arbitrary<string> = fc.oneof(
  { weight: 3, arbitrary: joined(pieces) },
  joined(numberPieces),
  fc.string({ unit: "binary" }),
  fc.oneof(fc.constantFrom(...wholeEdges), hostileFloats).map(String),
);

const safe = BigInt(Number.MAX_SAFE_INTEGER);
const { from: firstMs, to: endMs } = timestampRange;

/** A shift or the end of a window can put a time that is out of range in a column. */
const hostileTimes = fc.oneof(
  fc.constantFrom(firstMs - 1, firstMs, endMs - 1, endMs, -1, 0, -999, Date.UTC(1582, 9, 10), Date.UTC(2000, 1, 29)),
  fc.integer({ min: firstMs, max: endMs - 1 }),
);

/** Text that is mostly a number, with many digits, halves and exponents. */
const hostileNumerals = fc.oneof(
  fc.stringMatching(/^[+-]?[0-9]{0,40}\.?[0-9]{0,45}$/, { size: "max" }),
  fc.stringMatching(/^-?[09]{0,12}\.[0459]{0,5}$/),
  fc.stringMatching(/^[+-]?[0-9]{0,3}\.?[059]{0,4}[eE][+-]?[0-9]{1,2}$/),
  fc.constantFrom("0e999", "1e-999", "1e999", "1e1000", ".", "-.5", "5.", `${"0".repeat(60)}1.5`, "9".repeat(38)),
);

/** Keys that mean something in a JSONPath or a JSON Pointer. */
export const hostileKeys = [
  "a",
  "b",
  "A",
  "",
  "*",
  "**",
  "0",
  "-",
  "a.b",
  "$",
  "[0]",
  '"',
  "'",
  "\\",
  "/",
  "~1",
  "\0",
  "é",
];

/** JSON's text, with repeated keys, spaces, and spellings that JSON.stringify never gives. */
const { json: hostileJson } = fc.letrec<{ json: string }>((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      fc.constantFrom(
        "null",
        "true",
        "false",
        "-0",
        "1.50",
        "2.0",
        "1E2",
        "1e-7",
        "0.12345678901234567",
        '"\\u00e9\\/"',
      ),
      fc.constantFrom('"true"', '"null"', '"2025-03-01T12:00:00+02:00"', '"2025-02-30"', "1740830400", "1740830400.5"),
      fc.oneof(fc.constantFrom(...wholeEdges), hostileFloats.filter(Number.isFinite)).map(String),
      hostileTexts.map((text) => JSON.stringify(text)),
    ),
    fc.array(tie("json"), { maxLength: 3 }).map((items) => `[${items.join(", ")}]`),
    fc
      .array(fc.tuple(fc.oneof(fc.constant("a"), fc.constantFrom(...hostileKeys)), tie("json")), { maxLength: 4 })
      .map((members) => `{${members.map(([key, value]) => `${JSON.stringify(key)}: ${value}`)}}`),
  ),
}));

const ordinaryDocuments = fc.constantFrom(
  '{"id":9007199254740993,"n":2,"price":19.99,"name":"Añ\\"n","ok":true,"at":"2025-03-01T12:00:00Z","tags":["a","b"]}',
  '{"id":"7","n":null,"price":"0.10","lines":[{"sku":"a","n":1},{"sku":"b"}],"tags":[]}',
  "{}",
);

function hostile(type: DataType): fc.Arbitrary<Value> {
  if (type === types.numeral) return hostileNumerals;
  if (type === types.json) return hostileJson;
  if (type.kind === "list") return fc.array(orNull(hostile(type.item)), { maxLength: 3 });
  if (type.kind === "int") return wholes(-safe, safe).map(Number);
  if (type.kind === "bigint") return wholes(-(2n ** 63n), 2n ** 63n - 1n);
  if (type.kind === "decimal") return wholes(1n - 10n ** BigInt(type.precision), 10n ** BigInt(type.precision) - 1n);
  if (type.kind === "float") return hostileFloats;
  if (type.kind === "string") return hostileTexts;
  return type.kind === "timestamp" ? hostileTimes : ordinary(type);
}

function ordinary(type: DataType): fc.Arbitrary<Value> {
  if (type === types.document) return ordinaryDocuments;
  switch (type.kind) {
    case "int":
      return fc.integer({ min: -1e6, max: 1e6 });
    case "bigint":
      return fc.bigInt({ min: -(10n ** 9n), max: 10n ** 9n });
    case "float":
      return fc.integer({ min: -1e6, max: 1e6 }).map((units) => units / 70);
    case "decimal": {
      const max = 10n ** BigInt(Math.min(type.precision, 9)) - 1n;
      return fc.bigInt({ min: -max, max });
    }
    case "string":
      return fc.constantFrom("", "a", "JFK", " New York ", "a,b", "12", "-3.50");
    case "boolean":
      return fc.boolean();
    case "timestamp":
      return fc.integer({ min: Date.UTC(1960, 0), max: Date.UTC(2100, 0) });
    case "json":
      return fc.constantFrom("1", '{"a": [1.50]}', '"é"', "null");
    case "list":
      return fc.array(ordinary(type.item), { maxLength: 2 });
    case "struct":
      return fc.tuple(...Object.values(type.fields).map((field) => orNull(ordinary(field))));
  }
}

const orNull = (values: fc.Arbitrary<Value>): fc.Arbitrary<Value> => fc.option(values, { freq: 10 });
const rowsOf = (valuesOf: (type: DataType) => fc.Arbitrary<Value>): fc.Arbitrary<Value[]> =>
  fc.tuple(...Object.values(columns).map((type) => orNull(valuesOf(type))));

export const hostileRows = rowsOf(hostile);
export const ordinaryRows = rowsOf(ordinary);
