import { limits } from "../../base/limits.ts";
import { filePaths, quote } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { type Field, type Fields, primitiveColumns } from "../format/fields.ts";
import type { ColumnStatistics, DataFile } from "../state.ts";

/** Each file's statistics, in the order of the paths. Only the footers are read, so a file need have nothing else. */
export async function statisticsOf(
  task: SqlTask,
  fields: Fields,
  paths: readonly string[],
): Promise<DataFile["columns"][]> {
  // DuckDB writes the path of a nested field as "a, b", so a column of such a name can't be told from one.
  const columns = primitiveColumns(fields).filter(({ name }) => !name.includes(", "));
  const byColumn = (pick: (column: Field) => string): string =>
    `CASE path_in_schema ${columns.map((column) => `WHEN ${quote(column.name)} THEN ${pick(column)}`).join(" ")} END`;
  const bound = (end: "min" | "max"): string =>
    byColumn(({ type }) => boundText(type, `${end}(TRY_CAST(stats_${end}_value AS ${sqlTypeOf(type)}))`));
  // A row group that has only nulls has no bounds, and needs none. One with very long text has none, or inexact ones.
  const isBounded = `stats_null_count IS NOT DISTINCT FROM num_values
    OR (stats_min_value IS NOT NULL AND stats_max_value IS NOT NULL AND min_is_exact IS NOT false AND max_is_exact IS NOT false)`;
  const rows = await task.sql.rows(
    `SELECT file_name, ${byColumn(({ id }) => String(id))} AS id, sum(total_compressed_size),
       CASE WHEN count(stats_null_count) = count(*) THEN sum(stats_null_count) END,
       bool_and(${isBounded}), ${bound("min")}, ${bound("max")}
     FROM parquet_metadata(${filePaths(paths)}) GROUP BY file_name, path_in_schema HAVING id IS NOT NULL`,
  );
  const found = new Map<unknown, Record<number, ColumnStatistics>>();
  for (const [path, id, bytes, nulls, hasBounds, least, greatest] of rows) {
    const ofFile = found.get(path) ?? {};
    found.set(path, ofFile);
    ofFile[Number(id)] = {
      bytes: Number(bytes),
      nulls: nulls === null ? undefined : Number(nulls),
      bounds: hasBounds && isShortText(least) && isShortText(greatest) ? { least, greatest } : undefined,
    };
  }
  return paths.map((path) => found.get(path) ?? {});
}

/** DuckDB knows Iceberg's other primitive types by the same names. */
export function sqlTypeOf(icebergType: string): string {
  return icebergType === "long" ? "BIGINT" : icebergType;
}

function boundText(type: string, value: string): string {
  if (type === "timestamptz") return `epoch_us(${value})::VARCHAR`;
  return type === "double" ? `CASE WHEN isfinite(${value}) THEN ${value}::VARCHAR END` : `${value}::VARCHAR`;
}

function isShortText(value: unknown): value is string {
  return typeof value === "string" && Buffer.byteLength(value) <= limits.boundBytesMax;
}
