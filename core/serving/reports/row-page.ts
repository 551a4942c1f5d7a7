import type { DuckDBValue } from "@duckdb/node-api";
import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { type Row, rowReader } from "../../base/schema/values.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import type { Bucket } from "../../base/time/buckets.ts";
import { formatInstant } from "../../base/time/instant.ts";
import type { Range } from "../../base/time/ranges.ts";
import { bucketsIn } from "../../catalog/streams/read.ts";
import type { Session } from "../../sql/session.ts";
import { micros, quote, type Relation } from "../../sql/text.ts";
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
  readonly isCut: boolean;
  readonly bytes: number;
}

/** How many times fewer rows are tried for, after a page's rows did not fit in memory. */
const shrinkFactor = 16;

/** A page starts after a row, so new rows never shift it. Each page is of a snapshot of its own. */
export async function rowPage(task: ScanTask & CatalogTask, source: Source, query: PageQuery): Promise<RowPage> {
  const { limit, after, newestFirst } = query;
  const place = after === undefined ? undefined : parsePlace(after);
  const range = { ...query.range };
  if (place && newestFirst) range.to = Math.max(Math.min(range.to, place[0] + 1), range.from);
  else if (place) range.from = Math.min(Math.max(range.from, place[0]), range.to);
  const later = place ? `(_time, _id) ${newestFirst ? "<" : ">"} (${micros(place[0])}, ${quote(place[1])})` : "true";
  const pageWithin = async (times: Range): Promise<FirstRows> => {
    const rows = `(FROM ${await rowsWithStatus(task, source, { ...query, range }, times)} WHERE ${later})`;
    return firstRows(task.sql, rows, newestFirst ? "_time DESC, _id DESC" : "_time, _id", limit);
  };
  const near = "plan" in source ? undefined : nearTimes(bucketsIn(await task.snapshot(), source.name), range, query);
  const nearPage = near && (await pageWithin(near));
  const { values, isCut } = nearPage?.isCut ? nearPage : await pageWithin(range);
  const read = rowReader(queryColumns(source));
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
  for (let count = limit; ; count = Math.ceil(count / shrinkFactor)) {
    try {
      return await sortedRows(sql, rows, order, count, bytesMax);
    } catch (error) {
      if (!(error instanceof OverBudgetError) || error.resource !== "memory" || count <= 1) throw error;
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
