import { parquet, quote, type Relation } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import type { OtherRows } from "./other-rows.ts";

/** One file's part of the other side. */
export type FileRows = Omit<OtherRows, "name" | "hasTime">;

/**
 * A quarter of a row group. A key's columns repeat their values, and with a dictionary the join filters and hashes each
 * value once. DuckDB's own limit is too low for ten thousand customers.
 */
const dictionaryValuesMax = 30_720;

/** Keeps rows that were costly to parse, since they are read several times. A table would take memory from the join. */
export async function writeRows(task: SqlTask, rows: Relation): Promise<Relation> {
  const path = task.newPath();
  await task.sql.run(`COPY ${rows} TO ${quote(path)}
    (FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT ${dictionaryValuesMax}, WRITE_BLOOM_FILTER false,
    PRESERVE_ORDER false)`);
  return parquet([path]);
}
