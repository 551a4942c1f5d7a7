import { allTime } from "../../base/time/ranges.ts";
import type { Coverage } from "../../catalog/job/entries.ts";
import { coverageBetween } from "../../catalog/stream/coverage.ts";
import type { Changes } from "../../sql/changes.ts";
import { difference, signed } from "../../sql/changes.ts";
import type { Relation } from "../../sql/text.ts";
import { isStateless } from "../common/analysis/tree.ts";
import type { Evaluation } from "../common/evaluation/evaluation.ts";
import { changedTimes } from "../common/evaluation/evaluation.ts";
import { rowsOf } from "../evaluate.ts";
import type { Step } from "../step.ts";

/**
 * How a step's rows differ between an earlier coverage and the evaluation's, worked out by the bulk form. A replay needs
 * this when the new records are too many for the live path.
 */
export async function changesInBulk(evaluation: Evaluation, step: Step, from: Coverage): Promise<Changes> {
  const { coverage } = evaluation;
  // With no state, a step's new rows are those that it makes of the new records alone.
  if (isStateless(step)) {
    const rows = await rowsOf(evaluation, step, [allTime], coverageBetween(from, coverage));
    return { rows: signed(rows, 1), mayRetract: false };
  }
  const times = changedTimes(evaluation, step, from, coverage);
  const earlierRejects: Relation[] = [];
  const before = await rowsOf({ ...evaluation, rejects: earlierRejects }, step, times, from);
  const laterRejects: Relation[] = [];
  const after = await rowsOf({ ...evaluation, rejects: laterRejects }, step, times, coverage);
  const undone = earlierRejects.map((rejects) => `(SELECT * REPLACE (-1 AS _sign) FROM ${rejects})`);
  evaluation.rejects?.push(...undone, ...laterRejects);
  return { rows: difference(step.columns, before, after), mayRetract: true };
}
