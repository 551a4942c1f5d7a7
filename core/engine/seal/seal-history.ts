import type { Schema } from "../../base/schema/data-type.ts";
import { allTime, overlaps, type Range, type Ranges, union } from "../../base/time/ranges.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { micros, quote } from "../../sql/text.ts";
import { type ResultTable, readResults } from "../../storage/results/read-results.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import type { ReadTask, SqlTask } from "../../storage/tasks/task.ts";
import type { StagedResults } from "../publish/staged-results.ts";
import { hashRows, type RowsHash } from "./hash-rows.ts";

// A job that seals by itself adds to its history for ever, so that is a table of its results and not part of its entry.

interface Event extends Range {
  /** When it was done. */
  readonly at: number;
}

/** Rows that were frozen. A `reseal` takes the place of a seal of which some has been unsealed or erased. */
export interface Seal extends Event, RowsHash {
  readonly action: "seal" | "reseal";
  /** The job's version and its columns when the rows were first sealed, and the records that those include. */
  readonly version: string;
  readonly schema: string;
  readonly coverage: Coverage;
}

export interface Opening extends Event {
  readonly action: "unseal" | "erase";
}

export type SealEvent = Seal | Opening;

/** Each row has an event as JSON, and that event's number as its time. */
function historyTable(job: string): ResultTable {
  return { job, name: "seals", columns: historyColumns };
}

const historyColumns: Schema = { event: { kind: "string", nullable: false } };

/** Oldest first. By default all of them, and otherwise those with some numbers. */
export async function readSealHistory(
  task: ReadTask,
  snapshot: Snapshot,
  job: string,
  numbers: Ranges = [allTime],
): Promise<SealEvent[]> {
  const events = await readResults(task, snapshot, historyTable(job), numbers);
  return (await task.sql.rows(`SELECT event FROM ${events} ORDER BY _time`)).map(([text]) => JSON.parse(String(text)));
}

/** Stages events, of which the first has the number `first`. */
export async function stageSealEvents(
  task: SqlTask,
  staged: StagedResults,
  job: string,
  first: number,
  events: readonly SealEvent[],
): Promise<void> {
  if (events.length === 0) return;
  const values = events.map((event, at) => `(${quote(JSON.stringify(event))}, ${micros(first + at)}, '${first + at}')`);
  const file = await writeResults(task, historyColumns, `(VALUES ${values}) AS events(event, _time, _id)`, "base");
  if (file) await staged.append(historyTable(job), file);
}

/** The seals that are in force, in the order of their times. An event ends every earlier seal that it overlaps. */
export function standingSeals(history: readonly SealEvent[]): Seal[] {
  let standing: Seal[] = [];
  for (const event of history) {
    const isNext = event.from >= (standing.at(-1)?.to ?? allTime.from);
    if (!isNext) standing = standing.filter((seal) => !overlaps([seal], [event]));
    if ("hash" in event) standing.push(event);
    if (!isNext) standing.sort((a, b) => a.from - b.from);
  }
  return standing;
}

/** Each seal, with the count and the hash that its rows have in a snapshot. */
export async function rehash(task: ReadTask, snapshot: Snapshot, job: string, seals: readonly Seal[]): Promise<Seal[]> {
  const hashes = new Map<Seal, RowsHash | undefined>();
  for (const schema of new Set(seals.map((seal) => seal.schema))) {
    const alike = seals.filter((seal) => seal.schema === schema);
    const columns = schemaIn(snapshot, schema);
    const rows = await readResults(task, snapshot, { job, name: "rows", columns }, union(alike));
    for (const [at, hash] of (await hashRows(task, columns, rows, alike)).entries())
      hashes.set(alike[at] as Seal, hash);
  }
  return seals.map((seal) => ({ ...seal, ...hashes.get(seal) }));
}
