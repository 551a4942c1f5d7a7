import { assert } from "../../base/errors.ts";
import type { Session, Table } from "../../sql/session.ts";
import { quote, type Relation } from "../../sql/text.ts";
import type { ScanTask } from "../../storage/tasks/task.ts";

export interface OrderedRows {
  readonly rows: Relation;
  /** The same rows by a slower way, for when one sort of them all runs out of memory. */
  sortInPieces(): Promise<Table>;
}

/** The first rows by `_time` and then `_id`, without their `_time`. */
export function inTimeOrder({ sql, memory }: ScanTask, rows: Relation, limit: number | undefined): OrderedRows {
  return {
    rows: `(SELECT * EXCLUDE (_time) FROM ${rows} ORDER BY _time, _id LIMIT ${limit ?? "NULL"})`,
    sortInPieces: () => sortInPieces(sql, rows, limit, memory.outputPieceBytes),
  };
}

/**
 * DuckDB's sort spills, but it merges about 120,000 rows at a time in memory, however wide they are. So only the keys
 * are sorted whole, which divides the rows into pieces of about `pieceBytes`, and then each piece is sorted by itself.
 */
async function sortInPieces(
  sql: Session,
  rows: Relation,
  limit: number | undefined,
  pieceBytes: number,
): Promise<Table> {
  const unsorted = await sql.table(rows);
  const sizes = `(SELECT _time, _id, strlen(to_json(_row)) AS _size FROM ${unsorted.name} _row)`;
  const keys = await sql.table(`(FROM ${sizes} ORDER BY _time, _id LIMIT ${limit ?? "NULL"})`);
  // With no order of its own, the window takes the table's, and holds no rows.
  const piece = `sum(_size) OVER (ROWS UNBOUNDED PRECEDING) // ${pieceBytes}`;
  const pieces = await sql.rows(`SELECT min(_time), arg_min(_id, (_time, _id)), max(_time), arg_max(_id, (_time, _id))
    FROM (SELECT *, ${piece} AS _piece FROM ${keys.name}) GROUP BY _piece ORDER BY _piece`);
  const selected = `SELECT * EXCLUDE (_time) FROM ${unsorted.name}`;
  const { name } = await sql.table(`(${selected} LIMIT 0)`);
  let inserted = 0;
  for (const [firstTime, firstId, lastTime, lastId] of pieces) {
    // The times are stated on their own as well, since only they let DuckDB skip row groups.
    const [[count = 0] = []] =
      await sql.numbers(`INSERT INTO ${name} ${selected} WHERE _time BETWEEN ${firstTime} AND ${lastTime}
      AND (_time > ${firstTime} OR _id >= ${quote(String(firstId))})
      AND (_time < ${lastTime} OR _id <= ${quote(String(lastId))}) ORDER BY _time, _id`);
    inserted += count;
  }
  assert(inserted === keys.rows, "each row is in exactly one piece");
  return { name, rows: keys.rows };
}
