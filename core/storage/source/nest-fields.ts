import { invalid } from "../../base/errors.ts";
import { type Row, toJson } from "../../base/schema/values.ts";

/** A column, and the path of the field that it reads. */
export interface ColumnPath {
  readonly column: string;
  readonly path: readonly string[];
}

/**
 * Gives the function that makes the object with each of a row's values at its column's path. Columns may share a field, or
 * one may read inside another's. A null then gives way to a value, and values that no message could hold together are
 * refused. Where two columns have different values for the very same field, the later one wins unless they `mustAgree`.
 */
export function fieldNester(columns: readonly ColumnPath[], mustAgree: boolean): (row: Row) => Row {
  const outerFirst = columns.toSorted((a, b) => a.path.length - b.path.length);
  const overlaps = outerFirst.flatMap((inner, at) =>
    outerFirst.slice(0, at).flatMap((outer) => (isWithin(inner.path, outer.path) ? [{ inner, outer }] : [])),
  );
  return (row) => {
    for (const { inner, outer } of overlaps) checkBothFit(row, inner, outer, mustAgree);
    const object: Row = {};
    for (const { column, path } of outerFirst) place(object, path, row[column]);
    return object;
  };
}

function isWithin(path: readonly string[], outer: readonly string[]): boolean {
  return outer.every((name, at) => path[at] === name);
}

function checkBothFit(row: Row, inner: ColumnPath, outer: ColumnPath, mustAgree: boolean): void {
  const innerValue = row[inner.column];
  const outerValue = row[outer.column];
  if (innerValue === null || outerValue === null) return;
  const isSameField = inner.path.length === outer.path.length;
  if (isSameField ? !mustAgree || textOf(innerValue) === textOf(outerValue) : hasFields(outerValue)) return;
  throw invalid(
    `Columns "${outer.column}" and "${inner.column}" both read the field "${outer.path.join(".")}", and it can't hold both values.`,
    "Have only one column read that field, or have each read a field inside it.",
  );
}

function hasFields(value: unknown): value is Row {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

function place(target: Row, [name = "", ...rest]: readonly string[], value: unknown): void {
  const present = Object.hasOwn(target, name) ? target[name] : undefined;
  const isInside = rest.length > 0;
  if (value === null && present !== undefined && !(isInside && hasFields(present))) return;
  const inner = isInside ? (hasFields(present) ? present : {}) : value;
  // Plain assignment would mishandle a field called `__proto__`.
  Object.defineProperty(target, name, { value: inner, enumerable: true, configurable: true });
  if (isInside) place(inner as Row, rest, value);
}

/** A value as the text of a key or a header, where a string or a time has no quotes. */
export function textOf(value: unknown): string | null {
  if (value === null || typeof value === "string") return value;
  return toJson(value).replace(/^"|"$/g, "");
}
