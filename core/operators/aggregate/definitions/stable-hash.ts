import { hash as digest } from "node:crypto";
import type { Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";
import { decimalWriter } from "../../../sql/expressions/number-text.ts";
import { ident } from "../../../sql/text.ts";
import { bitsOf } from "./binary-floats.ts";

// A hash of 64 bits that is the same in SQL and in JavaScript. Sketches are saved and sent to other sites, so it must
// never change, and DuckDB's own `hash` does change between releases.
//
// A value that fits in 64 bits goes through SplitMix64's mixer. Text goes through MD5, which is several times slower, but
// is the quickest hash that both sides have. A list or a struct is hashed as the text of its parts' hashes.

const seed = 0x9e3779b97f4a7c15n;
const rounds = [
  { shift: 30n, factor: 0xbf58476d1ce4e5b9n },
  { shift: 27n, factor: 0x94d049bb133111ebn },
];
const lastShift = 31n;
const lowBits = 2n ** 64n - 1n;
/** NaN has many bit patterns, which are all one value. */
const nanBits = 0x7ff8000000000000n;

/** SQL for a UBIGINT, which is null for a null. */
export function stableHashSql(value: string, type: DataType, depth = 0): string {
  switch (type.kind) {
    case "int":
    case "bigint":
    case "boolean":
      return mixSql(`(${value})::BIGINT::BIT::UBIGINT`);
    case "timestamp":
      return mixSql(`(epoch_us(${value}) // 1000)::BIT::UBIGINT`);
    case "float":
      // The sum turns minus zero into zero.
      return mixSql(`CASE WHEN isnan(${value}) THEN ${nanBits}::UBIGINT ELSE (${value} + 0.0)::BIT::UBIGINT END`);
    case "string":
    case "json":
    case "decimal":
      return md5Sql(`(${value})::VARCHAR`);
    case "list": {
      const item = `_h${depth}`;
      const parts = `list_transform(${value}, lambda ${item}: ${partSql(item, type.item, depth + 1)})`;
      return md5Sql(`CASE WHEN ${value} IS NOT NULL THEN coalesce(list_aggregate(${parts}, 'string_agg', ''), '') END`);
    }
    case "struct": {
      const parts = Object.entries(type.fields).map(([name, field]) =>
        partSql(`(${value}).${ident(name)}`, field, depth),
      );
      return md5Sql(`CASE WHEN ${value} IS NOT NULL THEN concat(${parts}) END`);
    }
  }
}

/** The live form, for a value that is not null. */
export function stableHasher(type: DataType): (value: Value) => bigint {
  switch (type.kind) {
    case "int":
    case "bigint":
    case "boolean":
    case "timestamp":
      return (value) => mix(BigInt(value as number | bigint | boolean) & lowBits);
    case "float":
      return (value) => mix(Number.isNaN(value) ? nanBits : bitsOf((value as number) + 0));
    case "string":
    case "json":
      return (value) => md5(value as string);
    case "decimal": {
      const write = decimalWriter(type);
      return (value) => md5(write(value as bigint));
    }
    case "list": {
      const write = partWriter(type.item);
      return (value) => md5((value as Value[]).map(write).join(""));
    }
    case "struct": {
      const writers = Object.values(type.fields).map(partWriter);
      return (value) => md5(writers.map((write, at) => write((value as Value[])[at] ?? null)).join(""));
    }
  }
}

/** Each shift repeats the text before it. DuckDB computes that once, which is quicker than naming it in a lambda. */
function mixSql(bits: string): string {
  const shifted = (value: string, shift: bigint): string => `xor(${value}, ${value} >> ${shift})`;
  let value = `xor(${bits}, ${seed}::UBIGINT)`;
  for (const { shift, factor } of rounds)
    value = lowBitsSql(`${shifted(value, shift)}::UHUGEINT * ${factor}::UHUGEINT`);
  return shifted(value, lastShift);
}

function mix(bits: bigint): bigint {
  let value = bits ^ seed;
  for (const { shift, factor } of rounds) value = ((value ^ (value >> shift)) * factor) & lowBits;
  return value ^ (value >> lastShift);
}

/** DuckDB's `md5_number_lower` takes five times as long. */
function md5Sql(text: string): string {
  return lowBitsSql(`md5_number(${text})`);
}

function md5(text: string): bigint {
  return digest("md5", text, "buffer").readBigUInt64LE();
}

function lowBitsSql(wide: string): string {
  return `((${wide}) & ${lowBits}::UHUGEINT)::UBIGINT`;
}

function partSql(value: string, type: DataType, depth: number): string {
  return `concat(${stableHashSql(value, type, depth)}, ',')`;
}

function partWriter(type: DataType): (value: Value) => string {
  const hash = stableHasher(type);
  return (value) => (value === null ? "," : `${hash(value)},`);
}
