import { conflict, isKind } from "../base/errors.ts";
import { formatInstant } from "../base/time/instant.ts";
import { allTime, intersect, overlaps, type Ranges, union } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Layer } from "../catalog/entries.ts";
import { jobIn } from "../catalog/job/read.ts";
import { sealedTimesIn } from "../catalog/job/seal.ts";
import { voidRefreshesUnderWay } from "../catalog/job/transitions.ts";
import { schemaIn } from "../catalog/schemas.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { rowsTable } from "../engine/compute/tables.ts";
import { EarlierEvaluations } from "../engine/publish/earlier-evaluations.ts";
import { StagedResults } from "../engine/publish/staged-results.ts";
import { adjustedRows } from "../engine/seal/adjust.ts";
import { hashRows } from "../engine/seal/hash-rows.ts";
import { linesByRow } from "../engine/seal/plan-sealed-erasure.ts";
import { readSealHistory, type Seal, standingSeals } from "../engine/seal/seal-history.ts";
import { adjustedTable, causeFlags } from "../engine/seal/tables.ts";
import { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import { ledgerTable } from "../operators/results/ledger.ts";
import { rowMarks } from "../sql/changes.ts";
import { conformed } from "../sql/convert.ts";
import { during, names, unionAll } from "../sql/text.ts";
import { layersOf, readResults } from "../storage/results/read-results.ts";
import { writeResults } from "../storage/results/write-results.ts";
import type { StorageTask } from "../storage/tasks/task.ts";
import type { VerifyContext } from "./verify.ts";

// A repair computes results again, which must neither change a sealed row nor book an adjustment twice. Each function here
// gives undefined if it has worked, and otherwise a sentence that says why it has left everything as it was.

/** Replaces whatever a damaged file has of a job's sealed rows or of their adjustments, so that the file can be dropped. */
export async function replaceSealedShare(
  context: VerifyContext,
  job: JobSpec,
  { table, ranges }: Layer,
  signal: AbortSignal,
): Promise<string | undefined> {
  const sealed = intersect(ranges, sealedTimesIn(await context.catalog.snapshot(), job.name));
  if (table === "adjustments" && ranges.length > 0)
    return "It was left, since it is the only copy of some adjustments. Put it back, or unseal all of the job's rows.";
  if (sealed.length === 0) return undefined;
  if (table === "rows") return restoreSealedRows(context, job, sealed, signal);
  return table === "adjusted" ? rebuildAdjusted(context, job, sealed, signal) : undefined;
}

/** Computes each seal at some times again from the records that it includes, and keeps the rows only if they have its hash. */
export function restoreSealedRows(
  context: VerifyContext,
  job: JobSpec,
  times: Ranges,
  signal: AbortSignal,
): Promise<string | undefined> {
  return mend(context, job, signal, async (task, snapshot, staged) => {
    const seals = standingSeals(await readSealHistory(task, snapshot, job.name)).filter((seal) =>
      overlaps([seal], times),
    );
    if (intersect(times, union(seals)).length === 0)
      return `It was left, since the seals' hashes are gone. ${otherWays}`;
    const operatorState = new OperatorState(context);
    task.defer(() => operatorState.close());
    const earlier = new EarlierEvaluations(task, snapshot, job, operatorState);
    for (const seal of seals) {
      const range = [{ from: seal.from, to: seal.to }];
      const columns = schemaIn(snapshot, seal.schema);
      const rows = `(SELECT ${[...conformed(job.plan.columns, columns), ...rowMarks]} FROM ${await earlier.rowsAt(seal.coverage, range)})`;
      const [again] = await hashRows(task, columns, rows, range);
      if (again?.hash !== seal.hash) return differsFrom(seal, job);
      await staged.replace({ ...rowsTable(job), columns }, range, await writeResults(task, columns, rows, "base"));
      staged.noteChanged(range, "rerun");
    }
    return undefined;
  });
}

const otherWays = "Put the file back, restore a backup, or unseal those rows and repair them again.";

function differsFrom({ to, version }: Seal, job: JobSpec): string {
  const why = version === job.version ? "their records have changed" : `version ${version} of the job made them`;
  return `The rows that were sealed up to ${formatInstant(to)} were left, since ${why}, and they no longer come out the same. ${otherWays}`;
}

/** Each row's last line in the ledger says what today's answer has for it. */
function rebuildAdjusted(
  context: VerifyContext,
  job: JobSpec,
  times: Ranges,
  signal: AbortSignal,
): Promise<string | undefined> {
  return mend(context, job, signal, async (task, snapshot, staged) => {
    const { columns } = job.plan;
    const lines = during(await linesByRow(task, snapshot, job), times);
    const last = `(FROM ${lines} QUALIFY row_number() OVER (PARTITION BY ${rowMarks} ORDER BY _sequence DESC) = 1)`;
    const sealed = await readResults(task, snapshot, rowsTable(job), times);
    const today = unionAll([
      `(FROM ${sealed} ANTI JOIN ${lines} USING (${rowMarks}))`,
      `(SELECT ${[...names(columns), ...rowMarks]} FROM ${last} WHERE _sign > 0)`,
    ]);
    const table = adjustedTable(job);
    const rows = adjustedRows(columns, sealed, today, causeFlags(lines));
    await staged.replace(table, times, await writeResults(task, table.columns, rows, "base"));
    return undefined;
  });
}

/** Lists what `work` stages, unless it refuses, or the job's seal or its ledger has changed meanwhile. */
async function mend(
  { catalog, tasks }: VerifyContext,
  job: JobSpec,
  signal: AbortSignal,
  work: (task: StorageTask, snapshot: Snapshot, staged: StagedResults) => Promise<string | undefined>,
): Promise<string | undefined> {
  const markOf = (snapshot: Snapshot): string =>
    JSON.stringify([jobIn(snapshot, job).seal, layersOf(snapshot, ledgerTable(job), [allTime]).map(({ id }) => id)]);
  try {
    return await tasks.run(signal, async (task) => {
      const snapshot = await task.snapshot();
      const staged = new StagedResults(task, job, { changesSealedRows: true });
      const refusal = await work(task, snapshot, staged);
      if (refusal !== undefined) return refusal;
      await catalog.commit((draft) => {
        if (markOf(draft) !== markOf(snapshot))
          throw conflict(`The seals of "${job.name}" changed during their repair.`);
        voidRefreshesUnderWay(draft, job.name);
        staged.list(draft, jobIn(draft, job).revision);
      });
      return undefined;
    });
  } catch (error) {
    if (isKind(error, "damaged")) return "It was left for now, since another damaged file is in the way.";
    throw error;
  }
}
