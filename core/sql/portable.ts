import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import type { DataType, Schema } from "../base/schema/data-type.ts";
import type { Session } from "./session.ts";
import { ident, type Relation, sqlType } from "./text.ts";

/**
 * A relation with only the types that a stream can have, and so that Parquet and Arrow carry exactly. An integer sum
 * is wider than any of them, and becomes a decimal.
 */
export async function portable(sql: Session, relation: Relation): Promise<{ rows: Relation; columns: Schema }> {
  const empty = await sql.run(`FROM ${relation} LIMIT 0`);
  const columns = empty.columnNames().map((name, at): [string, DataType] => [name, portableType(empty.columnType(at))]);
  const casts = columns.map(([name, type]) => `${ident(name)}::${sqlType(type)} AS ${ident(name)}`);
  return { rows: `(SELECT ${casts} FROM ${relation})`, columns: Object.fromEntries(columns) };
}

/**
 * The column type that holds the values of one of DuckDB's. A date, an interval and the like become text. `innerSum` is
 * the type of an integer sum that is inside a list or a struct, if that is not to be a decimal.
 */
export function portableType(type: DuckDBType, innerSum?: DataType): DataType {
  const nullable = true;
  const innerType = (inner: DuckDBType): DataType =>
    (inner.typeId === DuckDBTypeId.HUGEINT && innerSum) || portableType(inner, innerSum);
  switch (type.typeId) {
    case DuckDBTypeId.VARCHAR:
      return { kind: type.alias === "JSON" ? "json" : "string", nullable };
    case DuckDBTypeId.TINYINT:
    case DuckDBTypeId.UTINYINT:
    case DuckDBTypeId.SMALLINT:
    case DuckDBTypeId.USMALLINT:
    case DuckDBTypeId.INTEGER:
    case DuckDBTypeId.UINTEGER:
    case DuckDBTypeId.BIGINT:
      return { kind: "bigint", nullable };
    case DuckDBTypeId.UBIGINT:
    case DuckDBTypeId.HUGEINT:
      return { kind: "decimal", precision: 38, scale: 0, nullable };
    case DuckDBTypeId.DECIMAL:
      return { kind: "decimal", precision: type.width, scale: type.scale, nullable };
    case DuckDBTypeId.FLOAT:
    case DuckDBTypeId.DOUBLE:
      return { kind: "float", nullable };
    case DuckDBTypeId.BOOLEAN:
      return { kind: "boolean", nullable };
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_S:
    case DuckDBTypeId.TIMESTAMP_MS:
    case DuckDBTypeId.TIMESTAMP_NS:
    case DuckDBTypeId.TIMESTAMP_TZ_NS:
    case DuckDBTypeId.TIMESTAMP_TZ:
      return { kind: "timestamp", nullable };
    case DuckDBTypeId.ARRAY:
    case DuckDBTypeId.LIST:
      return { kind: "list", item: innerType(type.valueType), nullable };
    case DuckDBTypeId.MAP:
    case DuckDBTypeId.UNION:
    case DuckDBTypeId.VARIANT:
      return { kind: "json", nullable };
    case DuckDBTypeId.STRUCT:
      if (type.entryCount === 0 || type.entryNames.includes("")) return { kind: "json", nullable };
      return {
        kind: "struct",
        fields: Object.fromEntries(type.entryTypes.map((entry, at) => [type.entryNames[at], innerType(entry)])),
        nullable,
      };
    default:
      return { kind: "string", nullable };
  }
}
