import type { DuckDBValue } from "@duckdb/node-api";
import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { type Row, rowReader } from "../../base/schema/values.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import type { Bucket } from "../../base/time/buckets.ts";
import { formatInstant } from "../../base/time/instant.ts";
import type { Range } from "../../base/time/ranges.ts";
import type { Session } from "../../sql/session.ts";
import { micros, quote, type Relation } from "../../sql/text.ts";
import { bucketsNearEdge } from "../../storage/index/nearest-buckets.ts";
import type { CatalogTask, ScanTask } from "../../storage/tasks/task.ts";
import { OverBudgetError } from "../budget/budget.ts";
import { type Query, queryColumns, rowsWithStatus, type Source } from "./query.ts";
import { rangeNote } from "./range-note.ts";

export interface RowPage {
  readonly rows: readonly Row[];
  /** Each row's event time. */
  readonly times: readonly string[];
  /** Pass it as `after` for the next page. */
  readonly next: string | null;
  /** Says so if the range can't filter the rows. */
  readonly note?: string;
}

export interface PageQuery extends Query {
  readonly limit: number;
  readonly after: string | undefined;
  readonly newestFirst: boolean;
}

interface FirstRows {
  readonly values: DuckDBValue[][];
  /** Whether more rows follow these. */
  readonly isCut: boolean;
  readonly bytes: number;
}

/** When a page's rows don't fit in memory, the next try asks for this many times fewer. */
const shrinkFactor = 16;
/** A cursor's time must be within this many milliseconds of 1970, so that it fits SQL's microseconds. */
const cursorMsMax = 1e15;

/** The last row of the page before. */
interface Cursor {
  readonly time: number;
  readonly id: string;
}

/** A page starts after a row, so new rows never shift it. Each page is of a snapshot of its own. */
export async function rowPage(task: ScanTask & CatalogTask, source: Source, query: PageQuery): Promise<RowPage> {
  const { limit, after, newestFirst } = query;
  const cursor = after === undefined ? undefined : parseCursor(after);
  const range = cursor ? rangeLeft(query.range, cursor, newestFirst) : query.range;
  const later = cursor
    ? `(_time, _id) ${newestFirst ? "<" : ">"} (${micros(cursor.time)}, ${quote(cursor.id)})`
    : "true";
  const pageWithin = async (times: Range): Promise<FirstRows> => {
    const rows = `(FROM ${await rowsWithStatus(task, source, { ...query, range }, times)} WHERE ${later})`;
    return firstRows(task.sql, rows, newestFirst ? "_time DESC, _id DESC" : "_time, _id", limit);
  };
  // For a stream, try the nearest times first. If they don't fill the page, read the whole range.
  const near =
    "plan" in source || source.table
      ? undefined
      : nearTimes(await bucketsNearEdge(task.pages, await task.snapshot(), source.name, range, query), range, query);
  const nearPage = near && (await pageWithin(near));
  const { values, isCut } = nearPage?.isCut ? nearPage : await pageWithin(range);
  const read = rowReader(queryColumns(source));
  // Each row ends with `_id`, `_status` and `_time`.
  const times = values.map((row) => Number((row.at(-1) as bigint) / 1000n));
  const last = isCut && JSON.stringify([times.at(-1), values.at(-1)?.at(-3)]);
  const note = rangeNote(source, query.range);
  return {
    ...(note && { note }),
    rows: values.map(read),
    times: times.map(formatInstant),
    next: last ? Buffer.from(last).toString("base64url") : null,
  };
}

/** What is left of a range after a cursor. It includes the cursor's own time, which other rows may share. */
function rangeLeft({ from, to }: Range, { time }: Cursor, newestFirst: boolean): Range {
  if (newestFirst) return { from, to: Math.max(Math.min(to, time + 1), from) };
  return { from: Math.min(Math.max(from, time), to), to };
}

/**
 * The start of a range, or its end, that has more than a page of records by the catalog's counts, so that a page
 * doesn't read the whole archive. Undefined if it takes all of the range.
 */
function nearTimes(buckets: readonly Bucket[], range: Range, { limit, newestFirst }: PageQuery): Range | undefined {
  // Records at the very edge may be on the page before.
  const inside = buckets.filter(({ from, to }) => from > range.from && to < range.to);
  const nearestFirst = inside.sort((a, b) => (newestFirst ? b.from - a.from : a.to - b.to));
  const enough = takeWhileUnder(nearestFirst, ({ rows }) => rows, limit + 1);
  const last = enough.at(-1);
  if (!last || enough.length === inside.length) return undefined;
  return newestFirst ? { from: last.from, to: range.to } : { from: range.from, to: last.to };
}

/** At most `limit` rows in some order, and fewer if they are large, though never none. */
export async function firstRows(
  sql: Session,
  rows: Relation,
  order: string,
  limit: number,
  bytesMax: number = limits.pageBytesMax,
): Promise<FirstRows> {
  // Rows are sorted before their sizes are known, so wide ones may not fit a budget's memory. A page may be shorter.
  let count = limit;
  while (true) {
    try {
      return await sortedRows(sql, rows, order, count, bytesMax);
    } catch (error) {
      if (!(error instanceof OverBudgetError) || error.resource !== "memory" || count <= 1) throw error;
      count = Math.ceil(count / shrinkFactor);
    }
  }
}

async function sortedRows(
  sql: Session,
  rows: Relation,
  order: string,
  limit: number,
  bytesMax: number,
): Promise<FirstRows> {
  const first = `(FROM ${rows} ORDER BY ${order} LIMIT ${limit + 1})`;
  const before = `coalesce(sum(_size) OVER (ORDER BY ${order} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)`;
  const found = await sql.rows(`SELECT * EXCLUDE (_size), ${before} + _size, count(*) OVER ()
    FROM (SELECT *, strlen(to_json(_row)) AS _size FROM ${first} _row) QUALIFY ${before} < ${bytesMax} ORDER BY ${order}`);
  // The query adds two columns to each row: the bytes up to and including it, and the number of rows before any cut.
  const values = found.slice(0, limit);
  const [bytes = 0, count = 0] = (values.at(-1) ?? found[0])?.slice(-2).map(Number) ?? [];
  return { values: values.map((row) => row.slice(0, -2)), isCut: count > values.length, bytes };
}

function parseCursor(text: string): Cursor {
  try {
    const [time, id]: unknown[] = JSON.parse(Buffer.from(text, "base64url").toString());
    if (Number.isSafeInteger(time) && Math.abs(Number(time)) <= cursorMsMax && typeof id === "string")
      return { time: Number(time), id };
  } catch {}
  throw invalid(`"${text.slice(0, 80)}" is not a place in the rows.`, 'Give "after" the "next" of the page before.');
}
