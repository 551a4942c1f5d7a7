import type { Session, Table } from "../../sql/session.ts";
import { quote, type Relation } from "../../sql/text.ts";

/** DuckDB's own size of a row group. */
const groupRowsMax = 122_880;

/** Writes rows in their order, and gives their number. */
export async function writeParquet(
  sql: Session,
  rows: Relation,
  path: string,
  groupRows = groupRowsMax,
): Promise<number> {
  const [[count = 0] = []] = await sql.numbers(
    `COPY (FROM ${rows}) TO ${quote(path)} (FORMAT parquet, COMPRESSION snappy, ROW_GROUP_SIZE ${groupRows})`,
  );
  return count;
}

/** A row group is built in memory. DuckDB can bound one by bytes only if it needn't keep the order, so this counts rows. */
export async function groupRowsWithin(sql: Session, table: Table, bytes: number): Promise<number> {
  const [[widest = 1] = []] = await sql.numbers(
    `SELECT coalesce(max(strlen(to_json(_row))), 1) FROM ${table.name} _row`,
  );
  return Math.min(Math.ceil(bytes / widest), groupRowsMax);
}
