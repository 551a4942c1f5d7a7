import type { Ranges } from "../../base/time/ranges.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTo } from "../../catalog/job/seal.ts";
import { ledgerTable } from "../../operators/results/ledger.ts";
import { micros, names, sortable } from "../../sql/text.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import type { StagedResults } from "../publish/staged-results.ts";
import type { Adjusted, Adjusting } from "./adjust.ts";
import { adjustedTable } from "./tables.ts";

/** One revision gives a row at most four lines: it is taken back and given anew for code, and then again for records. */
const linesPerRevision = 4;

/** The one time that the lines have which are booked while a job is sealed up to `to`. */
export function bookingTime(to: number): Ranges {
  return [{ from: to, to: to + 1 }];
}

/**
 * Stages today's answer for some sealed times, and books its changes in the ledger. Both are published with the coverage
 * that they include, so no change is booked twice.
 */
export async function stageAdjustments(
  { task, snapshot, job }: Omit<Adjusting, "earlier">,
  staged: StagedResults,
  { times, changes, rows }: Adjusted,
): Promise<void> {
  const adjusted = adjustedTable(job);
  await staged.replace(adjusted, times, await writeResults(task, adjusted.columns, rows, "base"));

  const entry = jobIn(snapshot, job);
  const bookedAt = sealedTo(entry);
  const sequence = `${(entry.revision + 1) * linesPerRevision} + 2 * (_cause = 'records')::BIGINT + (_sign > 0)::BIGINT`;
  const numbered = `(SELECT ${names(job.plan.columns)}, _sign::BIGINT AS _sign, _cause, ${sequence} AS _sequence,
    _time AS _row_time, _id AS _row_id FROM ${changes})`;
  const lines = `(SELECT *, ${micros(bookedAt)} AS _time, _row_id || '/' || ${sortable("_sequence")} AS _id FROM ${numbered})`;
  const ledger = ledgerTable(job);
  const file = await writeResults(task, ledger.columns, lines, "base");
  if (!file) return;
  await staged.append(ledger, file);
  const causes = (await task.sql.rows(`SELECT DISTINCT _cause FROM ${changes}`)).flat();
  if (causes.includes("code")) staged.noteChanged(bookingTime(bookedAt), "rerun");
  if (causes.includes("records")) staged.noteChanged(bookingTime(bookedAt), "records");
}
