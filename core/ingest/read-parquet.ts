import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import { ContinuumError, invalid } from "../errors.ts";
import { positions } from "../sql/decode-sql.ts";
import type { Session } from "../sql/session.ts";
import { ident, parquet } from "../sql/text.ts";
import { literalPath } from "./read-lines.ts";
import type { FileField, Records } from "./records.ts";

export async function readParquet(sql: Session, path: string): Promise<Records> {
  const file = literalPath(path);
  const shape = await sql.run(`FROM ${parquet([path])} LIMIT 0`).catch((error: unknown) => {
    if (!(error instanceof ContinuumError) || error.kind === "unavailable") throw error;
    throw invalid("It begins as Parquet, and is damaged or cut short.", "Copy or write it again.");
  });
  const [[count = 0, ours = 0] = []] = await sql.numbers(`SELECT (SELECT count(*) FROM ${parquet([path])}),
    (SELECT count(*) FROM parquet_kv_metadata(${file}) WHERE key = 'continuum'::BLOB)`);
  const names = shape.columnNames();
  if (ours > 0 && ["loggedAt", "headers", "reject"].every((name) => names.includes(name)))
    throw invalid("It holds a segment's raw messages.", 'Give the "segments" folder beside it.');
  // DuckDB gives INT96 and the older annotations no zone, though they are in UTC.
  const local = await sql.rows(
    `SELECT name FROM parquet_schema(${file}) WHERE logical_type LIKE '%isAdjustedToUTC=0%'`,
  );
  const wallClocks = new Set(local.map(([name]) => String(name)));
  const fields = names.map((name, at): FileField => {
    const type = shape.columnType(at);
    const value = exact(`_c${at}`, type, name, wallClocks);
    const isText = type.typeId === DuckDBTypeId.VARCHAR && type.alias !== "JSON";
    return {
      name,
      value,
      text: isText ? value : `json_extract_string(to_json(${value}), '$')`,
      kind: isText ? "text" : "typed",
      declared:
        type.typeId === DuckDBTypeId.DECIMAL
          ? { kind: "decimal", precision: type.width, scale: type.scale, nullable: true }
          : undefined,
    };
  });
  const columns = names.map((name, at) => `${ident(name)} AS _c${at}`);
  return {
    count,
    unit: "record",
    fields: fields.filter(({ name }) => ours === 0 || !positions.includes(name)),
    slice: (from, to) =>
      `(SELECT file_row_number AS _row, file_row_number + 1 AS _line, ${columns} FROM ${parquet([path])}
        WHERE file_row_number >= ${from} AND file_row_number < ${to})`,
    notes: [],
  };
}

/** A value in a form that JSON carries unchanged. */
function exact(value: string, type: DuckDBType, name: string, wallClocks: ReadonlySet<string>, depth = 0): string {
  switch (type.typeId) {
    case DuckDBTypeId.DECIMAL:
      return `${value}::VARCHAR`;
    case DuckDBTypeId.BLOB:
      return `coalesce(try(decode(${value})), base64(${value}))`;
    case DuckDBTypeId.TIMESTAMP_TZ:
      return `CASE WHEN isfinite(${value}) THEN strftime(make_timestamp(epoch_us(${value})), '%Y-%m-%dT%H:%M:%S.%fZ') ELSE ${value}::VARCHAR END`;
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_S:
    case DuckDBTypeId.TIMESTAMP_MS:
    case DuckDBTypeId.TIMESTAMP_NS:
      return `(replace(${value}::VARCHAR, ' ', 'T') || '${wallClocks.has(name) ? "" : "Z"}')`;
    case DuckDBTypeId.LIST: {
      const item = exact(`_e${depth}`, type.valueType, "element", wallClocks, depth + 1);
      return `list_transform(${value}, lambda _e${depth}: ${item})`;
    }
    case DuckDBTypeId.STRUCT: {
      const entries = type.entryNames.map(
        (key) =>
          `${ident(key)} := ${exact(`(${value}).${ident(key)}`, type.typeForEntry(key), key, wallClocks, depth)}`,
      );
      return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${entries}) END`;
    }
    default:
      return value;
  }
}
