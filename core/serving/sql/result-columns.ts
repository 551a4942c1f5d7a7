import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import { limits } from "../../base/limits.ts";
import { type DataType, mapValues, type Schema, typeIn } from "../../base/schema/data-type.ts";
import { timestampRange } from "../../base/time/instant.ts";
import { portableType } from "../../sql/portable.ts";
import type { Session } from "../../sql/session.ts";
import { ident, inRanges, type Relation, sqlType, timestampOf } from "../../sql/text.ts";
import { SqlError } from "./statement.ts";

/** A column of a query's answer, as the sandbox stores it. */
export interface ResultColumn {
  readonly name: string;
  readonly type: DataType;
  /** Whether it is a decimal only because it is an integer that may not fit in 64 bits, as a sum is. */
  readonly isWideInteger: boolean;
}

/** A query can give a column any name, and Parquet can't. */
export function storedName(index: number): string {
  return `c${index}`;
}

export function resultColumns(names: readonly string[], types: readonly DuckDBType[]): ResultColumn[] {
  const columns = types.map((duckType, index) => {
    const type = portableType(duckType, { kind: "bigint", nullable: true });
    const isWideInteger = type.kind === "decimal" && duckType.typeId !== DuckDBTypeId.DECIMAL;
    return { name: names[index] ?? "", type, isWideInteger };
  });
  const described = JSON.stringify(columns);
  if (described.includes('"__proto__"'))
    throw new SqlError('A column or a field is called "__proto__".', "Give it another name.");
  if (described.length <= limits.sqlColumnsBytesMax) return columns;
  throw new SqlError("The answer has too many columns, or fields in them.", "Select fewer.");
}

/**
 * A stored answer under its own names. SQL doesn't tell an int from a bigint, and a count should be a number. So integers
 * are ints, unless one is past 2^53, or a table that was `read` declares a bigint of that name.
 */
export async function typedResult(
  sql: Session,
  stored: Relation,
  columns: readonly ResultColumn[],
  read: readonly Schema[],
): Promise<{ columns: Schema; rows: Relation }> {
  const checks = columns.flatMap((column, index) => [
    anyLeaf(storedName(index), narrowType(column, read), isLargeInt),
    anyLeaf(storedName(index), column.type, isUnreadable),
  ]);
  const [found = []] = await sql.rows(`SELECT ${checks.map((check) => `bool_or(${check})`)} FROM ${stored}`);
  const typed = columns.map((column, index) => {
    const [hasLargeInteger, hasUnreadable] = found.slice(2 * index);
    if (hasUnreadable) {
      const problem = `Column "${column.name}" has a time outside the years 1 to 9999, or JSON that only DuckDB reads, such as NaN.`;
      throw new SqlError(problem, "Cast it to VARCHAR.");
    }
    const type = hasLargeInteger ? column.type : narrowType(column, read);
    return [column.name, { type, value: `${storedName(index)}::${sqlType(type)} AS ${ident(column.name)}` }] as const;
  });
  const byName = Object.fromEntries(typed);
  return {
    columns: mapValues(byName, ({ type }) => type),
    rows: `(SELECT ${Object.values(byName).map(({ value }) => value)} FROM ${stored})`,
  };
}

function narrowType({ name, type, isWideInteger }: ResultColumn, read: readonly Schema[]): DataType {
  const declared = read.map((columns) => typeIn(columns, name)).find((each) => each && sqlType(each) === sqlType(type));
  return isWideInteger ? { kind: "int", nullable: true } : withInts(type, declared);
}

function withInts(type: DataType, declared: DataType | undefined): DataType {
  if (type.kind === "list")
    return { ...type, item: withInts(type.item, declared?.kind === "list" ? declared.item : undefined) };
  if (type.kind === "struct") {
    const fields = declared?.kind === "struct" ? declared.fields : {};
    return { ...type, fields: mapValues(type.fields, (field, name) => withInts(field, typeIn(fields, name))) };
  }
  return type.kind === "bigint" && declared?.kind !== "bigint" ? { kind: "int", nullable: true } : type;
}

/** A condition on a value that is no list or struct. */
type LeafTest = (value: string, type: DataType) => string;

const isLargeInt: LeafTest = (value, { kind }) =>
  kind === "int" ? `${value} NOT BETWEEN ${Number.MIN_SAFE_INTEGER} AND ${Number.MAX_SAFE_INTEGER}` : "false";

const isUnreadable: LeafTest = (value, { kind }) => {
  if (kind === "timestamp") return `NOT ${inRanges(value, [timestampRange], timestampOf)}`;
  const withoutStrings = String.raw`regexp_replace(${value}, '"(?:[^"\\]|\\.)*"', '0', 'g')`;
  return kind === "json" ? String.raw`regexp_matches(${withoutStrings}, '(?i)nan|inf|,\s*[\]}]')` : "false";
};

/** A condition that a value, or any inside it, passes a test. */
function anyLeaf(value: string, type: DataType, test: LeafTest): string {
  if (type.kind === "list") return `list_bool_or([${anyLeaf("_item", type.item, test)} FOR _item IN ${value}])`;
  if (type.kind !== "struct") return test(value, type);
  const fields = Object.entries(type.fields);
  return `(${fields.map(([name, field]) => anyLeaf(`(${value}).${ident(name)}`, field, test)).join(" OR ")})`;
}
