import { type Relation, unionAll } from "../../sql/text.ts";
import { wideMessageBytes } from "../../storage/memory-budget.ts";

/** The rows that DuckDB works on at a time, and the bytes that a pass over wide records should hold. */
const vectorRows = 2048;
const passBytes = 4 * 1024 * 1024;
/** Each pass adds to the query's text and plan. */
const passesMax = 256;

/**
 * The same records in no order. Wide ones are read in several passes, each of every so many `_row`s, so that
 * DuckDB never holds 2,048 of them at once.
 */
export function fewAtATime(records: Relation, count: number, recordBytes: number): Relation {
  if (count <= 1 || recordBytes < wideMessageBytes) return records;
  const passes = Math.min(Math.ceil((Math.min(count, vectorRows) * recordBytes) / passBytes), passesMax);
  return unionAll(Array.from({ length: passes }, (_, pass) => `(FROM ${records} WHERE _row % ${passes} = ${pass})`));
}
