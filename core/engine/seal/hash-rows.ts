import { createHash } from "node:crypto";
import type { Schema } from "../../base/schema/data-type.ts";
import type { Range } from "../../base/time/ranges.ts";
import { keyText, micros, type Relation } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";

/** How many rows a range has, and their hash. */
export interface RowsHash {
  readonly rows: number;
  readonly hash: string;
}

/** A SHA-256 is summed as four numbers of 16 hex digits. */
const wordStarts = [1, 17, 33, 49];

/**
 * Hashes the rows of each of some ranges, which must not overlap. Each row's values, time and id make a SHA-256, and those
 * are summed, so that neither the order of the rows nor the files that hold them matter, and nothing has to be sorted.
 * Stored seals depend on every detail of this.
 */
export async function hashRows(
  { sql }: SqlTask,
  columns: Schema,
  rows: Relation,
  ranges: readonly Range[],
): Promise<RowsHash[]> {
  const bounds = ranges.map(({ from, to }, at) => `(${at}, ${micros(from)}, ${micros(to)})`);
  const text = `${keyText(columns, Object.keys(columns))} || _time || ' ' || _id`;
  const sums = wordStarts.map((start) => `sum(('0x' || substr(digest, ${start}, 16))::UBIGINT)::VARCHAR`);
  const found = await sql.rows(`SELECT number, count(*), ${sums}
    FROM (SELECT _time, sha256(${text}) AS digest FROM ${rows})
    ASOF JOIN (VALUES ${bounds}) AS ranges(number, first, last) ON _time >= first
    WHERE _time < last GROUP BY number`);
  const byNumber = new Map(found.map(([number, ...totals]) => [Number(number), totals]));
  return ranges.map((_, at) => {
    const totals = byNumber.get(at) ?? [0];
    return { rows: Number(totals[0]), hash: createHash("sha256").update(totals.join(" ")).digest("hex") };
  });
}
