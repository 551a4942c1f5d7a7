import type { DataType } from "../base/schema/data-type.ts";
import { timestampRange } from "../base/time/instant.ts";
import { isReadableJson } from "./json-sql.ts";
import { ident, micros, quote, type Relation } from "./text.ts";

/** One column that a step computes from each row of its input. */
export interface ComputedColumn {
  readonly name: string;
  readonly sql: string;
  /** Left out if no value can make it fail. */
  readonly check?: Check | undefined;
}

export interface Check {
  /** The value must be within this type's range. */
  readonly type: DataType;
  /** SQL, over the input row, for the reason to give when it fails. */
  readonly reason: string;
  /** Whether it has a `sql` template, which can fail in ways that DuckDB's `try` doesn't catch. */
  readonly hasTemplate: boolean;
  /** Set if DuckDB refuses to `try` the template at all. The rows that fail have then been removed beforehand. */
  readonly isUntried?: boolean;
}

/**
 * The fast form, for clean data: it fails if any row has a bad value. Its filter drops nothing. It is there because
 * DuckDB would not compute a column that no later step reads, and whether a record is a reject must not depend on that.
 */
export function strictSql(columns: readonly ComputedColumn[], input: Relation, carried: readonly string[]): Relation {
  const values = columns.map(({ name, sql }) => `${sql} AS ${ident(name)}`);
  const computed = `(SELECT ${[...values, ...carried]} FROM ${input})`;
  const tests = columns.flatMap(({ name, check }) => {
    if (!check) return [];
    const isOutside = outOfRange(ident(name), check.type);
    const error = `error(${quote(`A value of "${name}" is out of the range of its type`)})`;
    // With no range to check, the test only has to use the value. It is always true, but DuckDB can't know that.
    return isOutside
      ? `CASE WHEN ${isOutside} THEN ${error} ELSE true END`
      : `CASE WHEN hash(${ident(name)}) = 0 THEN random() < 2 ELSE true END`;
  });
  return tests.length === 0 ? computed : `(FROM ${computed} WHERE ${tests.join(" AND ")})`;
}

/**
 * A column's value in a struct, which is null if computing it failed. DuckDB computes a repeated part of a statement once,
 * beforehand, and so outside the `try`. It takes nothing out of a CASE, so there is one here that every row passes.
 */
export function attemptSql({ sql, check }: ComputedColumn): string {
  const value = `struct_pack(v := ${sql})`;
  return check?.isUntried ? value : `CASE WHEN _time IS NOT NULL THEN try(${value}) END`;
}

/** The careful form: the rows that have no bad value, and the input rows that have one, with the reason as `_thrown`. */
export function guardedSql(
  columns: readonly ComputedColumn[],
  input: Relation,
  carried: readonly string[],
): { readonly good: Relation; readonly bad: Relation } {
  const attempts = columns.flatMap((column, at) => (column.check ? `${attemptSql(column)} AS _attempt${at}` : []));
  const attempted = `(SELECT *, ${attempts} FROM ${input})`;
  const failures = columns.flatMap(({ check }, at) => {
    if (!check) return [];
    const isOutside = outOfRange(`_attempt${at}.v`, check.type) ?? "false";
    return { test: `(_attempt${at} IS NULL OR coalesce(${isOutside}, false))`, reason: check.reason };
  });
  const isBad = failures.map(({ test }) => test).join(" OR ");
  const reason = `CASE ${failures.map(({ test, reason }) => `WHEN ${test} THEN ${reason}`).join(" ")} END`;
  const values = columns.map(({ name, sql, check }, at) => `${check ? `_attempt${at}.v` : sql} AS ${ident(name)}`);
  return {
    good: `(SELECT ${[...values, ...carried]} FROM ${attempted} WHERE NOT (${isBad}))`,
    bad: `(SELECT *, ${reason} AS _thrown FROM ${attempted} WHERE ${isBad})`,
  };
}

/** A condition for a value that DuckDB can hold and a column of this type can't. Undefined if there is no such value. */
function outOfRange(value: string, type: DataType, depth = 0): string | undefined {
  switch (type.kind) {
    case "int":
      return `${value} NOT BETWEEN -${Number.MAX_SAFE_INTEGER} AND ${Number.MAX_SAFE_INTEGER}`;
    case "timestamp":
      return `epoch_us(${value}) NOT BETWEEN ${micros(timestampRange.from)} AND ${micros(timestampRange.to - 1)}`;
    case "json":
      return `CASE WHEN ${value} IS NOT NULL THEN NOT ${isReadableJson(value)} END`;
    case "list": {
      const isOutside = outOfRange(`_item${depth}`, type.item, depth + 1);
      return isOutside && `len(list_filter(${value}, lambda _item${depth}: ${isOutside})) > 0`;
    }
    case "struct": {
      const fields = Object.entries(type.fields).flatMap(
        ([name, field]) => outOfRange(`(${value}).${ident(name)}`, field, depth) ?? [],
      );
      return fields.length > 0 ? `(${fields.join(" OR ")})` : undefined;
    }
    case "string":
    case "bigint":
    case "float":
    case "decimal":
    case "boolean":
      return undefined;
  }
}

/**
 * The same condition, in a form that DuckDB applies where it stands. Otherwise it would move the filter ahead of an
 * earlier step's checks, and a bad value in a row that is dropped later would be a reject only some of the time.
 */
export function inPlace(condition: string): string {
  return `CASE WHEN ${condition} THEN true WHEN _time IS NULL THEN error('A row has no time') ELSE false END`;
}
