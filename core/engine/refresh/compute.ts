import type { Coverage } from "../../catalog/entries.ts";
import type { ReplayPlan } from "../../catalog/fleet-entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { JobSpec } from "../../plan/job.ts";
import { processesOf } from "../../plan/step.ts";
import { netChanges, signed } from "../../sql/step-sql.ts";
import { during, emptyRows, parquet, type Relation, unionAll } from "../../sql/text.ts";
import type { Task } from "../../task.ts";
import { allTime, type Ranges, since } from "../../time/ranges.ts";
import { changesOf } from "../evaluate/changes.ts";
import type { Changes, Evaluation } from "../evaluate/evaluation.ts";
import { rowsOf } from "../evaluate/rows.ts";
import type { Workspace } from "../evaluate/workspace.ts";
import { callChanges, callsTable } from "../process/calls.ts";
import { replay } from "../process/replay.ts";
import { type ResultTable, readTable } from "../results/read-table.ts";
import { rejectColumns } from "../results/rejects.ts";
import { patchOf, type Written, writeRows } from "../results/write-table.ts";
import type { Publication } from "./publication.ts";
import { jobIn } from "./slices.ts";

export function rowsTable(job: JobSpec): ResultTable {
  return { job: job.name, name: "rows", columns: job.plan.columns };
}

export function rejectsTable(job: JobSpec): ResultTable {
  return { job: job.name, name: "rejects", columns: rejectColumns };
}

export function evaluationOf(task: Task, snapshot: Snapshot, job: JobSpec, coverage: Coverage): Evaluation {
  return { task, snapshot, job, coverage, sessions: { extents: jobIn(snapshot, job).extents }, replays: new Map() };
}

/** Steps that throw on the way to a `process` step are seen only while it replays, so their rejects have their own table. */
export function earlyRejectsTable(job: JobSpec): ResultTable {
  return { job: job.name, name: "calls-rejects", columns: rejectColumns };
}

/** Runs the job's `process` steps, inputs first, and publishes their calls if there is a publication. */
export async function replayAll(
  evaluation: Evaluation,
  workspace: Workspace,
  plan: ReplayPlan,
  publication: Publication | undefined,
  revision: number,
): Promise<void> {
  const { task, job, replays } = evaluation;
  const rejects: Relation[] = [];
  for (const step of processesOf(job.plan))
    replays.set(step, await replay({ ...evaluation, rejects }, workspace, step, plan));
  if (!publication) return;
  const publish = async (table: ResultTable, whole: Relation, changes: () => Changes): Promise<void> => {
    if ("since" in plan)
      await publication.replace(
        table,
        since(plan.since),
        await writeRows(task, table.columns, during(whole, since(plan.since)), "base"),
      );
    else await publication.patch(table, [allTime], patchOf(table.columns, changes(), revision));
  };
  for (const [step, { added }] of replays)
    await publish(callsTable(job.name, step), added, () => callChanges(evaluation, step));
  const thrown = netChanges(rejectColumns, unionAll([signed(emptyRows(rejectColumns), 1), ...rejects]));
  if (rejects.length > 0 || "since" in plan)
    await publish(earlyRejectsTable(job), thrown, () => ({ rows: thrown, withdraws: true }));
}

export interface Computed {
  readonly times: Ranges;
  readonly rows: Written | undefined;
  readonly rejects: Written | undefined;
}

/** A job's results at some times, from nothing, in local files. */
export async function computeWhole(evaluation: Evaluation, times: Ranges): Promise<Computed> {
  const { task, job, coverage } = evaluation;
  const rejects: Relation[] = [];
  const rows = await writeRows(
    task,
    job.plan.columns,
    await rowsOf({ ...evaluation, rejects }, job.plan, times, coverage),
    "base",
  );
  const thrown = rejects.length > 0 ? netChanges(rejectColumns, during(unionAll(rejects), times)) : undefined;
  return {
    times,
    rows,
    rejects: thrown === undefined ? undefined : await writeRows(task, rejectColumns, thrown, "base"),
  };
}

export async function publishWhole(
  job: JobSpec,
  publication: Publication,
  { times, rows, rejects }: Computed,
): Promise<void> {
  await publication.replace(rowsTable(job), times, rows);
  await publication.replace(rejectsTable(job), times, rejects);
}

/** The rows that a snapshot has where others were computed, and those others. */
export async function beforeAndAfter(
  task: Task,
  snapshot: Snapshot,
  job: JobSpec,
  { times, rows }: Computed,
): Promise<[Relation, Relation]> {
  return [
    await readTable(task, snapshot, rowsTable(job), times),
    rows ? during(parquet([rows.path]), times) : emptyRows(job.plan.columns),
  ];
}

/** The patch that turns a snapshot's rows into the computed ones. */
export async function writeDifference(
  task: Task,
  snapshot: Snapshot,
  job: JobSpec,
  computed: Computed,
  revision: number,
): Promise<Written | undefined> {
  const [before, after] = await beforeAndAfter(task, snapshot, job, computed);
  const changes = { rows: unionAll([signed(before, -1), signed(after, 1)]), withdraws: true };
  return writeRows(task, job.plan.columns, patchOf(job.plan.columns, changes, revision), "patch");
}

/** Publishes how a job's results at some times change from one coverage, and gives the patch to its rows. */
export async function publishChanges(
  evaluation: Evaluation,
  workspace: Workspace,
  publication: Publication,
  { times, from }: { readonly times: Ranges; readonly from: Coverage },
  revision: number,
): Promise<Written | undefined> {
  const { job } = evaluation;
  const rejects: Relation[] = [];
  const changes = await changesOf({ ...evaluation, rejects, from, workspace }, job.plan, times, "");
  if (rejects.length > 0) {
    await publication.patch(
      rejectsTable(job),
      times,
      patchOf(
        rejectColumns,
        { rows: netChanges(rejectColumns, during(unionAll(rejects), times)), withdraws: true },
        revision,
      ),
    );
  }
  return changes && publication.patch(rowsTable(job), times, patchOf(job.plan.columns, changes, revision));
}
