import type { DuckDBValue } from "@duckdb/node-api";
import { invalid } from "../errors.ts";
import { limits } from "../limits.ts";
import { type Row, rowReader } from "../schema/values.ts";
import type { Session } from "../sql/session.ts";
import { micros, quote, type Relation } from "../sql/text.ts";
import type { Task } from "../task.ts";
import { formatInstant } from "../time/instant.ts";
import { type Query, queryColumns, rowsWithStatus, type Source } from "./query.ts";

export interface RowPage {
  readonly rows: readonly Row[];
  /** Each row's event time. */
  readonly times: readonly string[];
  /** Pass it as `after` for the next page. */
  readonly next: string | null;
}

export interface PageQuery extends Query {
  readonly limit: number;
  readonly after: string | undefined;
  readonly newestFirst: boolean;
}

/** A page starts after a row, so new rows never shift it. Each page is of a snapshot of its own. */
export async function rowPage(task: Task, source: Source, query: PageQuery): Promise<RowPage> {
  const { limit, after, newestFirst } = query;
  const place = after === undefined ? undefined : parsePlace(after);
  const range = { ...query.range };
  if (place && newestFirst) range.to = Math.max(Math.min(range.to, place[0] + 1), range.from);
  else if (place) range.from = Math.min(Math.max(range.from, place[0]), range.to);
  const later = place ? `(_time, _id) ${newestFirst ? "<" : ">"} (${micros(place[0])}, ${quote(place[1])})` : "true";
  const all = `(FROM ${await rowsWithStatus(task, source, { ...query, range })} WHERE ${later})`;
  const { values, isCut } = await firstRows(task.sql, all, newestFirst ? "_time DESC, _id DESC" : "_time, _id", limit);
  const read = rowReader(queryColumns(source));
  const times = values.map((row) => Number((row.at(-1) as bigint) / 1000n));
  const last = isCut && JSON.stringify([times.at(-1), values.at(-1)?.at(-3)]);
  return {
    rows: values.map(read),
    times: times.map(formatInstant),
    next: last ? Buffer.from(last).toString("base64url") : null,
  };
}

/** At most `limit` rows in some order, and fewer if they are large, though never none. */
export async function firstRows(
  sql: Session,
  rows: Relation,
  order: string,
  limit: number,
  bytesMax: number = limits.pageBytesMax,
): Promise<{ values: DuckDBValue[][]; isCut: boolean; bytes: number }> {
  const first = `(FROM ${rows} ORDER BY ${order} LIMIT ${limit + 1})`;
  const before = `coalesce(sum(_size) OVER (ORDER BY ${order} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)`;
  const found = await sql.rows(`SELECT * EXCLUDE (_size), ${before} + _size, count(*) OVER ()
    FROM (SELECT *, strlen(_row::VARCHAR) AS _size FROM ${first} _row) QUALIFY ${before} < ${bytesMax} ORDER BY ${order}`);
  const values = found.slice(0, limit);
  const [bytes = 0, count = 0] = (values.at(-1) ?? found[0])?.slice(-2).map(Number) ?? [];
  return { values: values.map((row) => row.slice(0, -2)), isCut: count > values.length, bytes };
}

function parsePlace(text: string): readonly [time: number, id: string] {
  try {
    const [time, id]: unknown[] = JSON.parse(Buffer.from(text, "base64url").toString());
    if (Number.isSafeInteger(time) && Math.abs(Number(time)) <= 1e15 && typeof id === "string")
      return [Number(time), id];
  } catch {}
  throw invalid(`"${text.slice(0, 80)}" is not a place in the rows.`, 'Give "after" the "next" of the page before.');
}
