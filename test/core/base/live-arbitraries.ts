import fc from "fast-check";
import type { Value } from "../../../core/base/live/values.ts";
import type { DataType, Schema } from "../../../core/base/schema/data-type.ts";
import { timestampRange } from "../../../core/base/time/instant.ts";

// Random nested schemas, and live values at the edges of each type.

const names = fc.constantFrom(
  ...["a", "B", "7", "list", "element", "array", "constructor", "toString", "rowid", "select", "a.b", "a b"],
  ...['"', "'", "é😀", "*", "read_parquet"],
);
const fieldNames = fc.oneof(names, fc.constantFrom("_0", "_1", "_id", "_w0"));

const scalars: fc.Arbitrary<DataType> = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({
      kind: fc.constantFrom("string", "int", "bigint", "float", "boolean", "json", "timestamp"),
      nullable: fc.boolean(),
    }),
  },
  fc
    .tuple(fc.constantFrom([1, 0], [2, 2], [9, 2], [18, 18], [19, 4], [38, 0], [38, 10], [38, 38]), fc.boolean())
    .map(([[precision, scale], nullable]): DataType => ({ kind: "decimal", precision, scale, nullable })),
);

function schemasOf(name: fc.Arbitrary<string>, depth: number): fc.Arbitrary<Schema> {
  return fc
    .uniqueArray(fc.tuple(name, types(depth)), { minLength: 1, maxLength: 3, selector: ([key]) => key })
    .map((entries) => Object.fromEntries(entries));
}

function types(depth: number): fc.Arbitrary<DataType> {
  if (depth === 0) return scalars;
  return fc.oneof(
    scalars,
    fc.record({ kind: fc.constant("list"), item: types(depth - 1), nullable: fc.boolean() }),
    fc.record({ kind: fc.constant("struct"), fields: schemasOf(fieldNames, depth - 1), nullable: fc.boolean() }),
  );
}

export const schemas = fc.oneof(schemasOf(names, 0), schemasOf(names, 2), schemasOf(names, 4));

export const texts = fc.oneof(
  // DuckDB's client drops a byte order mark from the start of text that it reads, so it is no reference for one.
  fc.string({ unit: "binary" }).filter((text) => !text.startsWith("\ufeff")),
  fc.string({ minLength: 35, maxLength: 45 }),
  fc.constantFrom("", "\0", "a\0b", "\x7f", "\x80", "Ā", "a\ufeff", "null", '"\\', "😀".repeat(700)),
);

export const times = fc.oneof(
  fc.integer({ min: timestampRange.from, max: timestampRange.to - 1 }),
  fc.constantFrom(0, -1, timestampRange.from, timestampRange.to - 1),
);

function nonNullValues(type: DataType): fc.Arbitrary<Value> {
  switch (type.kind) {
    case "string":
      return texts;
    case "int":
      return fc.oneof(fc.maxSafeInteger(), fc.constantFrom(0, -1, 2 ** 31, -(2 ** 32)));
    case "bigint":
      return fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);
    case "float":
      return fc.oneof(fc.double(), fc.constantFrom(Number.NaN, -0, Infinity, -Infinity, 0.1));
    case "boolean":
      return fc.boolean();
    case "timestamp":
      return times;
    case "decimal":
      return fc.bigInt(1n - 10n ** BigInt(type.precision), 10n ** BigInt(type.precision) - 1n);
    case "json":
      return fc.oneof(
        fc.json({ maxDepth: 2 }),
        fc.constantFrom("null", ' { "a" : 1.50 } ', "12345678901234567890", '"\\u0000"', '"é"'),
      );
    case "list":
      return fc.array(valuesOf(type.item), { maxLength: 3 });
    case "struct":
      return rowValues(type.fields);
  }
}

/** The live path holds a null anywhere, whatever `nullable` says. */
function valuesOf(type: DataType): fc.Arbitrary<Value> {
  return fc.option(nonNullValues(type));
}

export function rowValues(schema: Schema): fc.Arbitrary<Value[]> {
  return fc.tuple(...Object.values(schema).map(valuesOf));
}
