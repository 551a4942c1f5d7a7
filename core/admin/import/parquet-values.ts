import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import { ident } from "../../sql/text.ts";

/** SQL for a Parquet value in a form that JSON carries without loss. `isWallClock` knows, by name, the times with no zone. */
export function lossless(
  value: string,
  type: DuckDBType,
  name: string,
  isWallClock: (name: string) => boolean,
  depth = 0,
): string {
  switch (type.typeId) {
    case DuckDBTypeId.DECIMAL:
      return `${value}::VARCHAR`;
    case DuckDBTypeId.BLOB:
      // Even bytes that happen to be text, or they could come out the same as other bytes' base64.
      return `base64(${value})`;
    case DuckDBTypeId.TIMESTAMP_TZ:
      return `CASE WHEN isfinite(${value}) THEN strftime(make_timestamp(epoch_us(${value})), '%Y-%m-%dT%H:%M:%S.%fZ') ELSE ${value}::VARCHAR END`;
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_S:
    case DuckDBTypeId.TIMESTAMP_MS:
    case DuckDBTypeId.TIMESTAMP_NS:
      return `(replace(${value}::VARCHAR, ' ', 'T') || '${isWallClock(name) ? "" : "Z"}')`;
    case DuckDBTypeId.LIST: {
      const item = lossless(`_e${depth}`, type.valueType, "element", isWallClock, depth + 1);
      return `list_transform(${value}, lambda _e${depth}: ${item})`;
    }
    case DuckDBTypeId.MAP: {
      const key = lossless(`_e${depth}.key`, type.keyType, "key", isWallClock, depth + 1);
      const item = lossless(`_e${depth}.value`, type.valueType, "value", isWallClock, depth + 1);
      if (key === `_e${depth}.key` && item === `_e${depth}.value`) return value;
      const entry = `struct_pack(key := ${key}, value := ${item})`;
      return `map_from_entries(list_transform(map_entries(${value}), lambda _e${depth}: ${entry}))`;
    }
    case DuckDBTypeId.STRUCT: {
      const entries = type.entryNames.map(
        (key) =>
          `${ident(key)} := ${lossless(`(${value}).${ident(key)}`, type.typeForEntry(key), key, isWallClock, depth)}`,
      );
      return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${entries}) END`;
    }
    default:
      return value;
  }
}
