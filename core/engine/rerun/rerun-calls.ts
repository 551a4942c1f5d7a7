import { allTime, type Range, since, subtract } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { callsTable } from "../../operators/process/calls.ts";
import { during, names, type Relation } from "../../sql/text.ts";
import { type ResultTable, readResults } from "../../storage/results/read-results.ts";
import { replayAll } from "../compute/replay-all.ts";
import { earlyRejectsTable } from "../compute/tables.ts";
import { netRejects, stageCallsSince } from "../publish/stage-calls.ts";
import type { StagedResults } from "../publish/staged-results.ts";
import { planCallTimes, type RerunScope } from "./plan-calls.ts";

/**
 * What has become of the saved calls. With "kept" they stand. Otherwise the re-run's are staged to replace them, and are
 * "alike" or "changed".
 */
export type CallsOutcome = "kept" | "alike" | "changed";

/**
 * Makes the calls that a re-run needs, and leaves them in `evaluation.replays`. If they come out as the saved ones did, so
 * would all later ones. Otherwise the later ones are made again too, since they read the state that these leave. A dry run
 * stages nothing, and needs no later calls.
 */
export async function rerunCalls(
  evaluation: Evaluation,
  operatorState: OperatorState,
  job: JobSpec,
  scope: RerunScope,
  staged: StagedResults | undefined,
): Promise<CallsOutcome> {
  const times = planCallTimes(evaluation.snapshot, job, scope);
  const stopsEarly = times.to < allTime.to;
  if (!staged || stopsEarly) {
    const rejects = await replayAll(evaluation, operatorState, { since: times.from, until: times.to });
    if (!staged || (await areAsSaved(evaluation, times, rejects))) return "kept";
    evaluation.replays.clear();
  }
  const rejects = await replayAll(evaluation, operatorState, { since: times.from });
  await stageCallsSince(evaluation, staged, times.from, rejects);
  const { keptFrom, state } = jobIn(evaluation.snapshot, job);
  // Only the rows that the re-run leaves as they are depend on whether the calls have changed.
  const leavesRows = subtract(since(keptFrom), scope.times).length > 0;
  const canCompare = leavesRows && !stopsEarly && state?.version === job.version;
  return canCompare && (await areAsSaved(evaluation, times, rejects)) ? "alike" : "changed";
}

async function areAsSaved(
  { task, snapshot, job, replays }: Evaluation,
  times: Range,
  rejects: readonly Relation[],
): Promise<boolean> {
  const tables: [ResultTable, Relation][] = [[earlyRejectsTable(job), netRejects(rejects)]];
  for (const [step, { added }] of replays) tables.push([callsTable(job.name, step), added]);
  for (const [table, made] of tables) {
    // Calls can be too wide to join in little memory, so they are compared by their hashes. No two rows are alike.
    const row = `to_json([${[...names(table.columns), "_time", "_id"].map((name) => `${name}::VARCHAR`)}])`;
    const hashOf = (rows: Relation): string => `(SELECT bit_xor(md5_number(${row})) FROM ${during(rows, [times])})`;
    const saved = await readResults(task, snapshot, table, [times]);
    const [[differs] = []] = await task.sql.numbers(
      `SELECT (${hashOf(made)} IS DISTINCT FROM ${hashOf(saved)})::INTEGER`,
    );
    if (differs) return false;
  }
  return true;
}
