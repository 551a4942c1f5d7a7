import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import { assert } from "../base/errors.ts";
import type { DataType, Schema } from "../base/schema/data-type.ts";
import type { Session } from "./session.ts";
import { ident, type Relation, sqlType } from "./text.ts";

/**
 * A relation with only the types that a stream can have, and so that Parquet and Arrow carry exactly. An integer sum
 * is wider than any of them, and becomes a decimal.
 */
export async function portable(sql: Session, relation: Relation): Promise<{ rows: Relation; columns: Schema }> {
  const empty = await sql.run(`FROM ${relation} LIMIT 0`);
  const columns = empty.columnNames().map((name, at): [string, DataType] => [name, typeOf(empty.columnType(at))]);
  const casts = columns.map(([name, type]) => `${ident(name)}::${sqlType(type)} AS ${ident(name)}`);
  return { rows: `(SELECT ${casts} FROM ${relation})`, columns: Object.fromEntries(columns) };
}

function typeOf(type: DuckDBType): DataType {
  const nullable = true;
  switch (type.typeId) {
    case DuckDBTypeId.VARCHAR:
      return { kind: type.alias === "JSON" ? "json" : "string", nullable };
    case DuckDBTypeId.INTEGER:
    case DuckDBTypeId.BIGINT:
      return { kind: "bigint", nullable };
    case DuckDBTypeId.HUGEINT:
      return { kind: "decimal", precision: 38, scale: 0, nullable };
    case DuckDBTypeId.DECIMAL:
      return { kind: "decimal", precision: type.width, scale: type.scale, nullable };
    case DuckDBTypeId.DOUBLE:
      return { kind: "float", nullable };
    case DuckDBTypeId.BOOLEAN:
      return { kind: "boolean", nullable };
    case DuckDBTypeId.TIMESTAMP_TZ:
      return { kind: "timestamp", nullable };
    case DuckDBTypeId.LIST:
      return { kind: "list", item: typeOf(type.valueType), nullable };
    default:
      assert(type.typeId === DuckDBTypeId.STRUCT, "every value has a type that a column can have");
      return {
        kind: "struct",
        fields: Object.fromEntries(type.entryNames.map((name) => [name, typeOf(type.typeForEntry(name))])),
        nullable,
      };
  }
}
