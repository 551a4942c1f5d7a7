import type { Session } from "../../sql/session.ts";
import { type Relation, unionAll } from "../../sql/text.ts";
import { wideMessageBytes } from "../../storage/memory-budget.ts";
import type { Records } from "./records.ts";

/** The rows that DuckDB works on at a time, and the bytes that a pass over wide records should hold. */
const vectorRows = 2048;
const passBytes = 4 * 1024 * 1024;
/** Each pass adds to the query's text and plan. */
const passesMax = 256;
/** Enough records for a first guess at their size, and few enough to hold however wide they are. */
export const sampleRows = 64;

/**
 * The same records in no order. Wide ones are read in several passes, each of every so many `_row`s, so that
 * DuckDB never holds 2,048 of them at once.
 */
export function fewAtATime(records: Relation, count: number, recordBytes: number): Relation {
  if (count <= 1 || recordBytes < wideMessageBytes) return records;
  const passes = Math.min(Math.ceil((Math.min(count, vectorRows) * recordBytes) / passBytes), passesMax);
  return unionAll(Array.from({ length: passes }, (_, pass) => `(FROM ${records} WHERE _row % ${passes} = ${pass})`));
}

/** The same records, for queries over the whole file, which must not hold many wide ones at once. */
export async function withBoundedScans(sql: Session, records: Records): Promise<Records> {
  const [[recordBytes = 0] = []] = await sql.numbers(
    `SELECT avg(strlen(record::VARCHAR)) FROM ${records.slice(0, sampleRows)} record`,
  );
  return { ...records, slice: (from, to) => fewAtATime(records.slice(from, to), to - from, recordBytes) };
}
