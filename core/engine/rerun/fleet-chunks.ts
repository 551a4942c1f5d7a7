import { limits } from "../../base/limits.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import type { Step } from "../../operators/step.ts";
import { divide, type RowCounter } from "../compute/chunks.ts";

/** A cut falls between windows, so a half can have more than half of the rows. */
const halvingShare = 0.75;

/**
 * Cuts a re-run into chunks for some workers, in the order that they are handed out. The last ones shrink: a chunk ends in
 * time only if those after it keep the fleet's task slots busy for as long as it takes.
 */
export function divideForFleet(
  plan: Step,
  times: Ranges,
  countRows: RowCounter,
  rowsMax: number,
  workers: number,
): Ranges[] {
  const cut = (some: Ranges, rows: number): Ranges[] =>
    divide(plan, some, countRows, Math.min(rowsMax, Math.max(rows, limits.rerunChunkRowsMin)));
  const usualRows = countRows(times) / (limits.rerunChunksPerWorker * workers);
  const slots = workers * limits.workerTasksAtOnce;
  const waiting = cut(times, usualRows);
  const lastFirst: Ranges[] = [];
  let rowsAfter = 0;
  for (let chunk = waiting.pop(); chunk; chunk = waiting.pop()) {
    const rows = countRows(chunk);
    const halves = cut(chunk, Math.max(rowsAfter / slots, usualRows / limits.rerunTaper, halvingShare * rows));
    if (halves.length > 1) waiting.push(...halves);
    else {
      lastFirst.push(chunk);
      rowsAfter += rows;
    }
  }
  return lastFirst.toReversed();
}
