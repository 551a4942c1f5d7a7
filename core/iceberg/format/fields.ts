import type { DataType, Schema } from "../../base/schema/data-type.ts";
import { ident } from "../../sql/text.ts";

// Iceberg knows a column by a number that never changes, and Continuum knows it by its name. These functions keep a
// number for each name, for as long as the column's type stays the same.

/** A column, a field of a struct, or the item of a list, which is called `element`. */
export interface Field {
  readonly id: number;
  /** Its name in Parquet files. */
  readonly name: string;
  /** Iceberg's name of a primitive type, or `struct` or `list`. */
  readonly type: string;
  readonly children: readonly Field[];
  /** Its column has been removed. It is remembered, since old segments have it, and the column may come back. */
  readonly isDropped?: boolean | undefined;
}

export interface Fields {
  readonly columns: readonly Field[];
  readonly lastId: number;
}

export const noFields: Fields = { columns: [], lastId: 0 };

/** Spark has a column of its own called `_partition` in every Iceberg table, and can't read a table that has another. */
const publishedNames = new Map([["_partition", "_log_partition"]]);

export function icebergTypeOf(type: DataType): string {
  switch (type.kind) {
    case "string":
    case "json":
      return "string";
    case "int":
    case "bigint":
      return "long";
    case "float":
      return "double";
    case "decimal":
      return `decimal(${type.precision}, ${type.scale})`;
    case "timestamp":
      return "timestamptz";
    case "boolean":
    case "struct":
    case "list":
      return type.kind;
  }
}

export function childrenOf(type: DataType): Schema {
  if (type.kind === "struct") return type.fields;
  return type.kind === "list" ? { element: type.item } : {};
}

/** Numbers today's columns. `hasRetyped` says that a name now stands for a new field, of another type or case. */
export function evolveFields(before: Fields, columns: Schema): Fields & { readonly hasRetyped: boolean } {
  let { lastId } = before;
  let hasRetyped = false;
  const evolve = (known: readonly Field[], wanted: Schema): Field[] => {
    const current = Object.entries(wanted).map(([name, dataType]) => {
      const type = icebergTypeOf(dataType);
      const namesake = known.find((field) => isSameName(field.name, name));
      const same = namesake?.name === name && namesake.type === type ? namesake : undefined;
      if (namesake && !same) hasRetyped = true;
      return { id: same?.id ?? ++lastId, name, type, children: evolve(same?.children ?? [], childrenOf(dataType)) };
    });
    const dropped = known.filter(({ name }) => !current.some((field) => isSameName(field.name, name)));
    return [...current, ...dropped.map((field) => ({ ...field, isDropped: true }))];
  };
  return { columns: evolve(before.columns, columns), lastId, hasRetyped };
}

/** Some readers ignore case in the mapping of names, so it must never have two names that differ only in that. */
function isSameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export function currentFields(fields: readonly Field[]): Field[] {
  return fields.filter(({ isDropped }) => !isDropped);
}

/** The current columns that are neither structs nor lists. Only these have statistics. */
export function primitiveColumns({ columns }: Fields): Field[] {
  return currentFields(columns).filter(({ children }) => children.length === 0);
}

/** The `fields` of an Iceberg schema. All are optional, as they are in the Parquet files. */
export function schemaFieldsOf({ columns }: Fields): object[] {
  const typeOf = ({ type, children }: Field): string | object => {
    const [item] = children;
    if (type === "list" && item)
      return { type, "element-id": item.id, element: typeOf(item), "element-required": false };
    return type === "struct"
      ? { type, fields: currentFields(children).map((child) => fieldOf(child, child.name)) }
      : type;
  };
  const fieldOf = (field: Field, name: string): object => ({
    id: field.id,
    name,
    required: false,
    type: typeOf(field),
  });
  return currentFields(columns).map((column) => fieldOf(column, publishedNames.get(column.name) ?? column.name));
}

/** How a reader finds the fields of a file that has no ids, as a segment has none. */
export function nameMappingOf(fields: readonly Field[]): object[] {
  return fields.map(({ id, name, children }) => ({
    "field-id": id,
    names: [name],
    ...(children.length > 0 && { fields: nameMappingOf(children) }),
  }));
}

/** The value of the FIELD_IDS option, with which DuckDB writes the ids into a Parquet file. */
export function fieldIdsSql(fields: readonly Field[]): string {
  const entriesOf = (some: readonly Field[]): string[] =>
    currentFields(some).map(({ id, name, children }) => {
      const value = children.length > 0 ? `{__duckdb_field_id: ${id}, ${entriesOf(children)}}` : id;
      return `${ident(name)}: ${value}`;
    });
  return `{${entriesOf(fields)}}`;
}
