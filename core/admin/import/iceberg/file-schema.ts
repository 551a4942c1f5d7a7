import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import { assert } from "../../../base/errors.ts";
import type { Session } from "../../../sql/session.ts";
import { literalPath } from "../read-lines.ts";
import type { NameMapping } from "./schema.ts";

/** A column of a Parquet file, or a part of one, with the field of the table that it holds. */
export interface FileColumn {
  readonly type: DuckDBType;
  /** The field id that the file has for it. */
  readonly id: number | undefined;
  /** Failing that, the one that the table's name mapping gives. */
  readonly mappedId: number | undefined;
  /** A struct's fields, a list's element, or a map's key and value. */
  readonly children: readonly FileColumn[];
}

/** An element of Parquet's own schema, which has more levels than DuckDB's types do. */
interface SchemaNode {
  readonly name: string;
  readonly id: number | undefined;
  readonly isList: boolean;
  readonly children: readonly SchemaNode[];
}

/** `types` are those that DuckDB reads the file's columns as. */
export async function fileColumns(
  sql: Session,
  path: string,
  types: readonly DuckDBType[],
  mapping: NameMapping | undefined,
): Promise<FileColumn[]> {
  const rows = await sql.rows(`SELECT name, field_id, converted_type = 'LIST' OR logical_type LIKE 'ListType%',
    coalesce(num_children, 0) FROM parquet_schema(${literalPath(path)})`);
  // The schema is a tree, listed depth first.
  const remaining = rows.values();
  const nextNode = (): SchemaNode => {
    const [name, id = null, isList, childCount] = remaining.next().value ?? [];
    const children = Array.from({ length: Number(childCount) }, nextNode);
    return { name: String(name), id: id === null ? undefined : Number(id), isList: isList === true, children };
  };
  return fieldsOf(nextNode(), types, mapping);
}

function fieldsOf(parent: SchemaNode, types: readonly DuckDBType[], mapping: NameMapping | undefined): FileColumn[] {
  return types.map((type, at) => columnOf(parent.children[at], type, mapping, parent.children[at]?.name));
}

function columnOf(
  node: SchemaNode | undefined,
  type: DuckDBType,
  mapping: NameMapping | undefined,
  name = "",
): FileColumn {
  assert(node, "a Parquet file's schema has an element for each of its columns");
  const mapped = mapping?.find(({ names }) => names.includes(name));
  const mappedId = node.id === undefined ? (mapped?.["field-id"] ?? undefined) : undefined;
  return { type, id: node.id, mappedId, children: childrenOf(node, type, mapped?.fields ?? undefined) };
}

function childrenOf(node: SchemaNode, type: DuckDBType, mapping: NameMapping | undefined): FileColumn[] {
  switch (type.typeId) {
    case DuckDBTypeId.STRUCT:
      return fieldsOf(node, type.entryTypes, mapping);
    case DuckDBTypeId.LIST:
      return [columnOf(elementOf(node), type.valueType, mapping, "element")];
    case DuckDBTypeId.MAP: {
      const [key, value] = node.children[0]?.children ?? [];
      return [columnOf(key, type.keyType, mapping, "key"), columnOf(value, type.valueType, mapping, "value")];
    }
    default:
      return [];
  }
}

/** A list has three levels. Older writers left out the innermost, or all but the repeated one. */
function elementOf(list: SchemaNode): SchemaNode | undefined {
  const [repeated] = list.children;
  if (!list.isList || !repeated) return list;
  const isElement = repeated.children.length !== 1 || ["array", `${list.name}_tuple`].includes(repeated.name);
  return isElement ? repeated : repeated.children[0];
}
