import { allTime, since } from "../../base/time/ranges.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { rejectColumns } from "../../operators/common/evaluation/rejects.ts";
import { callChanges, callsTable } from "../../operators/process/calls.ts";
import type { Changes } from "../../sql/changes.ts";
import { netChanges, patchOf, signed } from "../../sql/changes.ts";
import type { Relation } from "../../sql/text.ts";
import { during, emptyRows, unionAll } from "../../sql/text.ts";
import type { ResultTable } from "../../storage/results/read-results.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import { earlyRejectsTable } from "../compute/tables.ts";
import type { StagedResults } from "./staged-results.ts";

// These stage what `replayAll` has made: each `process` step's calls, and the rejects of the steps before it.

/** Stages a replay of every key from some time on. Its calls replace all that were saved from that time. */
export async function stageCallsSince(
  { task, job, replays }: Evaluation,
  staged: StagedResults,
  from: number,
  rejects: readonly Relation[],
): Promise<void> {
  const times = since(from);
  const replace = async (table: ResultTable, rows: Relation): Promise<void> =>
    staged.replace(table, times, await writeResults(task, table.columns, during(rows, times), "base"));
  for (const [step, { added }] of replays) await replace(callsTable(job.name, step), added);
  await replace(earlyRejectsTable(job), netRejects(rejects));
}

/** Stages a replay of only the keys that have new records. Its calls are a patch on the saved ones. */
export async function stageCallChanges(
  evaluation: Evaluation,
  staged: StagedResults,
  revision: number,
  rejects: readonly Relation[],
): Promise<void> {
  const { task, job, replays } = evaluation;
  const patch = async (table: ResultTable, changes: Changes): Promise<void> => {
    const rows = patchOf(table.columns, changes, revision);
    await staged.patch(table, [allTime], await writeResults(task, table.columns, rows, "patch"));
  };
  for (const step of replays.keys()) await patch(callsTable(job.name, step), callChanges(evaluation, step));
  if (rejects.length > 0) await patch(earlyRejectsTable(job), { rows: netRejects(rejects), mayRetract: true });
}

export function netRejects(rejects: readonly Relation[]): Relation {
  return netChanges(rejectColumns, unionAll([signed(emptyRows(rejectColumns), 1), ...rejects]));
}
