import { invalid } from "../../base/errors.ts";
import { type DataType, describeType, isScalar, type Schema, typeIn } from "../../base/schema/data-type.ts";
import { hasBounds, type KeyTest } from "../../catalog/stream/key-bounds.ts";
import { statuses } from "../../engine/status.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { decodeGiven, givenText } from "../../sql/decode/decode-given.ts";
import { fieldAt, jsonField } from "../../sql/decode/decode-value.ts";
import type { Session } from "../../sql/session.ts";
import { ident, quote, sqlType } from "../../sql/text.ts";

type WhereValue = string | number | bigint | boolean | Date | null;

/** By column, or by a field within one, as in `card.number`. A row must have one of the values of each. */
export type Where = Readonly<Record<string, WhereValue | readonly WhereValue[] | undefined>>;

/** A query's `where`, once its names and values have been checked. */
export interface RowFilter {
  /** SQL that is true of the rows that are wanted. */
  readonly condition: string;
  /** What lets a scan skip the segments that have none of them. */
  readonly keys: readonly KeyTest[];
}

/** SQL for a column, or for something within one. */
interface Member {
  readonly sql: string;
  readonly type: DataType;
}

const text: DataType = { kind: "string", nullable: true };
const listIndex = /^\d{1,9}$/;
const spellings: Partial<Record<DataType["kind"], string>> = {
  int: "a whole number",
  bigint: "a whole number",
  float: "a number",
  decimal: "a number with no more digits than the type has",
  boolean: "true or false",
  timestamp: 'a time such as "2013-02-08T22:00:00Z"',
};

/** Values are read as `erase` reads them, so both commands take the same spellings. */
export async function rowFilter(sql: Session, columns: Schema, where: Where = {}): Promise<RowFilter> {
  if (typeof where !== "object" || where === null || Array.isArray(where))
    throw invalid('"where" is not an object.', 'Give values by column, as in { region: "north" }.');
  const conditions: string[] = [];
  const keys: KeyTest[] = [];
  for (const [name, given] of Object.entries(where)) {
    if (given === undefined) continue;
    if (/[<>!]$/.test(name) && !typeIn(columns, name))
      throw invalid(
        `A filter can't compare with "${name.at(-1)}=".`,
        'It takes only "=". For other conditions, use "continuum sql".',
      );
    const member = memberNamed(columns, name);
    const all: readonly unknown[] = [given].flat();
    const values = await exactTexts(
      sql,
      name,
      member.type,
      all.filter((value) => value !== null),
    );
    const wantsNull = all.includes(null);
    if (name === "_status") checkStatuses(values);
    conditions.push(`(${hasOneOf(member, values)}${wantsNull ? ` OR ${isNull(member)}` : ""})`);
    // Bounds say nothing about nulls, or about what is within a column.
    if (!wantsNull && typeIn(columns, name) && hasBounds(member.type)) keys.push({ column: name, values });
  }
  return { condition: conditions.join(" AND ") || "true", keys };
}

/** A column whose own name has a dot comes before a field of that path. */
function memberNamed(columns: Schema, name: string): Member {
  const [top = "", ...path] = typeIn(columns, name) ? [name] : name.split(".");
  return memberAt({ sql: ident(top), type: columnOf(columns, top) }, top, path);
}

function memberAt(owner: Member, name: string, path: readonly string[]): Member {
  const { sql, type } = owner;
  const [next, ...rest] = path;
  if (next === undefined) return owner;
  const enter = (inner: Member): Member => memberAt(inner, `${name}.${next}`, rest);
  if (type.kind === "json") return { sql: fieldAt(sql, path).json, type };
  if (type.kind === "struct")
    return enter({ sql: `struct_extract(${sql}, ${quote(next)})`, type: columnOf(type.fields, next, name) });
  if (type.kind === "list" && listIndex.test(next))
    return enter({ sql: `list_extract(${sql}, ${Number(next) + 1})`, type: type.item });
  throw invalid(
    `Column "${name}" is of type ${describeType(type)}, so it has no field "${next}".`,
    type.kind === "list" ? `Name an item by its index, as in "${name}.0".` : `Use "${name}" itself.`,
  );
}

/** What a column's values are compared as. For a list that is its item, and JSON says no more than that it has text. */
function comparedType(type: DataType): DataType {
  return type.kind === "json" ? text : type.kind === "list" ? type.item : type;
}

/** Each value as DuckDB writes it, so that a cast gives it back. Only constants let DuckDB skip row groups. */
async function exactTexts(sql: Session, name: string, column: DataType, values: readonly unknown[]): Promise<string[]> {
  if (values.length === 0) return [];
  const type = comparedType(column);
  if (!isScalar(type)) {
    const inner = column.kind === "struct" ? Object.keys(column.fields)[0] : "0";
    throw invalid(
      `Column "${name}" is of type ${describeType(column)}, which can't be compared with a value.`,
      `Name something within it, as in "${name}.${inner}".`,
    );
  }
  const texts = values.map((value) => givenText(value) ?? refuseValue(name));
  if (type.kind === "string") return texts;
  const decoded = await decodeGiven(sql, { name, type }, texts, `Give ${spellings[type.kind]}, or null.`);
  return (await sql.rows(`SELECT ${ident(name)}::VARCHAR FROM ${decoded}`)).map(([value]) => String(value));
}

function refuseValue(name: string): never {
  throw invalid(
    `The value for column "${name}" is not a plain value.`,
    "Give text, a number, a boolean, a Date or null, or an array of those.",
  );
}

/** A misspelt status would otherwise say that no row has it. */
function checkStatuses(values: readonly string[]): void {
  const unknown = values.find((value) => !statuses.some((status) => status === value));
  if (unknown !== undefined)
    throw invalid(`There is no status ${JSON.stringify(unknown)}.`, `Use one of: ${statuses.join(", ")}.`);
}

/** A list matches if one of its items does, and so does an array in JSON. */
function hasOneOf({ sql, type }: Member, values: readonly string[]): string {
  if (values.length === 0) return "false";
  const literals = values.map((value) => `${quote(value)}::${sqlType(comparedType(type))}`);
  if (type.kind === "list") return `list_has_any(${sql}, [${literals}])`;
  if (type.kind !== "json") return `${sql} IN (${literals})`;
  return `${jsonField(sql).text} IN (${literals}) OR list_has_any(json_extract_string(${sql}, '$[*]'), [${literals}])`;
}

function isNull({ sql, type }: Member): string {
  return `${type.kind === "json" ? jsonField(sql).text : sql} IS NULL`;
}
