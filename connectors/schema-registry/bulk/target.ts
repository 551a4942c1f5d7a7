import { remembered } from "../../../core/base/remembered.ts";
import { type DataType, originOf } from "../../../core/base/schema/data-type.ts";
import type { StreamLayout } from "../../../core/ports/format.ts";
import { type Wanted, wantedBy, wantedFields, wantedItems } from "../wanted.ts";

/** Thrown at a schema, or a way of reading it, for which there is no plan. Its messages go through JSON. */
export class Unusual extends Error {}

export function unusual(): never {
  throw new Unusual();
}

/** A place in a row, in a struct, or for a list's item. */
export interface Column {
  readonly slot: number;
  readonly type: DataType;
}

/** Where one value of a message goes: to one column, or field by field to several. */
export interface Target {
  readonly wanted: Wanted;
  readonly readers: readonly (Column & { readonly path: readonly string[] })[];
}

export const targetOf = remembered(
  (stream: StreamLayout): Target => ({
    wanted: wantedBy(stream).value,
    readers: Object.entries(stream.columns).flatMap(([name, type], slot) => {
      const origin = originOf(name, type);
      return origin.part === "value" ? [{ slot, type, path: origin.path }] : [];
    }),
  }),
);

/** The column that reads the whole value. Undefined if columns read only its fields. No plan reads a value twice. */
export function columnOf({ readers }: Target): Column | undefined {
  const whole = readers.find(({ path }) => path.length === 0);
  return whole && (readers.length === 1 ? { slot: whole.slot, type: whole.type } : unusual());
}

/** The targets of a record's fields, and the struct column whose slots they fill, unless they fill the record's own row. */
export function fieldsOf(target: Target): { fields: Map<string, Target>; struct: Struct | undefined } {
  const column = columnOf(target);
  const readers = column ? readersOfStruct(column.type) : target.readers;
  const fields = new Map<string, Target>();
  for (const [name, wanted] of wantedFields(target.wanted)) {
    const own = readers.filter(({ path }) => path[0] === name);
    fields.set(name, { wanted, readers: own.map((reader) => ({ ...reader, path: reader.path.slice(1) })) });
  }
  return { fields, struct: column && { slot: column.slot, width: readers.length } };
}

export interface Struct {
  readonly slot: number;
  readonly width: number;
}

function readersOfStruct(type: DataType): Target["readers"] {
  if (type.kind !== "struct") unusual();
  return Object.entries(type.fields).map(([name, field], slot) => ({ slot, type: field, path: [name] }));
}

/** A list column's slot, and the target of each item, which is slot 0 of a row of its own. */
export function itemsOf(target: Target): { slot: number; items: Target } {
  const { slot, type } = columnOf(target) ?? unusual();
  if (type.kind !== "list") unusual();
  return { slot, items: { wanted: wantedItems(target.wanted), readers: [{ slot: 0, type: type.item, path: [] }] } };
}

/** The column that reads a value with no parts. Only SQL can try a time's pattern. */
export function scalarColumnOf(target: Target): Column {
  const column = columnOf(target) ?? unusual();
  return column.type.kind === "timestamp" && column.type.format ? unusual() : column;
}

/** The column that reads a float. Only SQL can say whether an exact type takes one. */
export function floatColumnOf(target: Target): Column {
  const column = scalarColumnOf(target);
  return ["int", "bigint", "decimal"].includes(column.type.kind) ? unusual() : column;
}

/** What a target gets in place of a value that is null, or is not in the message. */
export type Absence =
  { readonly kind: "nulls" | "doubt" } | { readonly kind: "default"; readonly column: Column; readonly json: string };

export function absenceOf(target: Target, json?: string): Absence {
  if (json !== undefined && json !== "null") return { kind: "default", column: scalarColumnOf(target), json };
  // A JSON column tells a null from a field that is missing.
  if (target.readers.some(({ type }) => type.kind === "json")) unusual();
  return { kind: target.readers.every(({ type }) => type.nullable) ? "nulls" : "doubt" };
}
