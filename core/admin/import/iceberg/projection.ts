import { DuckDBTypeId } from "@duckdb/node-api";
import { invalid } from "../../../base/errors.ts";
import { ident } from "../../../sql/text.ts";
import type { FileColumn } from "./file-schema.ts";
import type { Field, IcebergType } from "./schema.ts";
import { defaultOf, partitionValue, sqlTypeOf } from "./values.ts";

/** The columns of a file, or the fields of a struct in it. */
export interface Source {
  readonly columns: readonly FileColumn[];
  /** SQL for the column at an index. */
  valueAt(index: number): string;
  /** The file's values of the table's identity partitions, by the ids of their fields. */
  readonly partition: ReadonlyMap<number, unknown>;
  /** How many lists and maps it is inside. */
  readonly depth: number;
}

/** SQL for a field of the table's current schema, by the specification's rules for column projection, in their order. */
export function projectField(field: Field, source: Source): string {
  const { columns, partition } = source;
  const { id, type } = field;
  const own = columns.findIndex((column) => column.id === id);
  if (own < 0 && partition.has(id) && typeof type === "string") return partitionValue(type, partition.get(id));
  const index = own < 0 ? columns.findIndex((column) => column.mappedId === id) : own;
  const column = columns[index];
  return column ? convert(source.valueAt(index), column, type, { ...source, name: field.name }) : defaultOf(field);
}

type Within = Pick<Source, "partition" | "depth"> & { readonly name: string };

/** SQL for a file's value as the table's type. */
function convert(value: string, column: FileColumn, type: IcebergType, within: Within): string {
  if (typeof type === "string") return convertPrimitive(value, column, type);
  const { typeId } = column.type;
  const [first, second] = column.children;
  const item = `_p${within.depth}`;
  const inner = { ...within, depth: within.depth + 1 };
  if (type.type === "list" && typeId === DuckDBTypeId.LIST && first)
    return `list_transform(${value}, lambda ${item}: ${convert(item, first, type.element, inner)})`;
  if (type.type === "map" && typeId === DuckDBTypeId.MAP && first && second) {
    const key = convert(`${item}.key`, first, type.key, inner);
    const entry = `struct_pack(key := ${key}, value := ${convert(`${item}.value`, second, type.value, inner)})`;
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`;
  }
  if (type.type === "struct" && typeId === DuckDBTypeId.STRUCT) {
    const valueAt = (index: number): string => `struct_extract_at(${value}, ${index + 1})`;
    const source = { ...within, columns: column.children, valueAt };
    const fields = type.fields.map((field) => `${ident(field.name)} := ${projectField(field, source)}`);
    return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${fields}) END`;
  }
  throw invalid(
    `It has ${column.type} in "${within.name}", where the table has a ${type.type}.`,
    "Check the table's name mapping, or export its current rows as plain Parquet.",
  );
}

function convertPrimitive(value: string, { type: stored }: FileColumn, type: string): string {
  const wanted = sqlTypeOf(type);
  // Iceberg has no type for JSON, so a table calls such a column a string.
  if (wanted === "VARCHAR" && stored.alias === "JSON") return value;
  // Some writers don't mark their text as text. A cast either way would take it for escapes.
  if (wanted === "VARCHAR" && stored.typeId === DuckDBTypeId.BLOB) return `decode(${value})`;
  if (wanted === "BLOB" && stored.typeId === DuckDBTypeId.VARCHAR) return `encode(${value})`;
  return `(${value})::${wanted}`;
}
