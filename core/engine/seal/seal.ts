import { conflict } from "../../base/errors.ts";
import { overlaps, type Ranges, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { SealState } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { timesThatDiffer } from "../../catalog/job/slices.ts";
import { moveSeal } from "../../catalog/job/transitions.ts";
import { type Guard, isFenced } from "../../catalog/leases.ts";
import { noteSchema, schemaId } from "../../catalog/schemas.ts";
import { type Draft, type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { readResults } from "../../storage/results/read-results.ts";
import type { CatalogTask, StorageTask } from "../../storage/tasks/task.ts";
import { rowsTable } from "../compute/tables.ts";
import { behindFence, raiseFence } from "../publish/fence.ts";
import { publish } from "../publish/publish.ts";
import { StagedResults } from "../publish/staged-results.ts";
import { currentEntry } from "../versions.ts";
import { hashRows } from "./hash-rows.ts";
import { type Obstacle, planSeal } from "./plan-seal.ts";
import { type Seal, type SealEvent, stageSealEvents } from "./seal-history.ts";

export interface SealRequest {
  readonly to: number;
  /** See `planSeal`. */
  readonly asOf: number;
  readonly guard: Guard;
}

/** Either the seals that were made, or what kept them from being made, as of a snapshot. */
export interface SealOutcome {
  readonly snapshot: Snapshot;
  readonly seals: readonly Seal[];
  readonly obstacles: readonly Obstacle[];
}

/**
 * Freezes a job's rows before a time. A fence keeps them as they are while they are hashed, and ticks go on at other times.
 * One commit then seals them and records that, so a kill before it leaves nothing sealed.
 */
export async function seal(task: StorageTask, job: JobSpec, { to, asOf, guard }: SealRequest): Promise<SealOutcome> {
  const { snapshot, result: plan } = await task.catalog.commit((draft) => {
    guard(draft);
    checkNotFenced(task, draft, job);
    const plan = planSeal(draft, job, to, asOf);
    if (plan.obstacles.length === 0 && plan.parts.length > 0) raiseFence(task, draft, job, union(plan.parts));
    return plan;
  });
  const { parts, obstacles } = plan;
  if (obstacles.length > 0 || parts.length === 0) return { snapshot, seals: [], obstacles };

  return behindFence(task, job, async () => {
    const { columns } = job.plan;
    const times = union(parts);
    const hashes = await hashRows(
      task,
      columns,
      await readResults(task, task.pin(snapshot), rowsTable(job), times),
      parts,
    );
    const common = {
      action: "seal",
      at: timeOf(snapshot.stamp),
      version: job.version,
      schema: schemaId(columns),
    } as const;
    const seals = parts.map((part, at): Seal => ({ ...common, ...part, rows: 0, hash: "", ...hashes[at] }));
    const state = { to, schema: common.schema };
    await publishSealEvents(task, job, { snapshot, times, events: seals, state, guard }, new StagedResults(task, job));
    return { snapshot, seals, obstacles };
  });
}

/** It also throws if this code is not the job's current version. */
export function checkNotFenced({ host }: CatalogTask, draft: Draft, job: JobPlan): void {
  if (isFenced(currentEntry(draft, job), host, timeOf(draft.stamp)))
    throw conflict(`A re-run or a seal of "${job.name}" is about to be published.`);
}

/** A change of what is sealed, that was worked out behind a fence. */
export interface SealChange {
  /** The one that raised the fence, and the times that it holds. */
  readonly snapshot: Snapshot;
  readonly times: Ranges;
  readonly events: readonly SealEvent[];
  readonly state: Omit<SealState, "entries">;
  readonly guard: Guard;
}

/** Publishes a change with its events, and with whatever else has been staged for it. */
export async function publishSealEvents(
  task: StorageTask,
  job: JobPlan,
  { snapshot, times, events, state, guard }: SealChange,
  staged: StagedResults,
): Promise<void> {
  const base = jobIn(snapshot, job);
  const first = base.seal?.entries ?? 0;
  await stageSealEvents(task, staged, job.name, first, events);
  await publish(task, job, {
    base,
    staged: [staged],
    outcome: { computed: [], extents: [] },
    guard(draft) {
      guard(draft);
      // A tick does this only if it took the fence for lapsed.
      if (overlaps(times, timesThatDiffer(base.slices, jobIn(draft, job).slices)))
        throw conflict(`The results of "${job.name}" changed while they were being sealed.`);
    },
    alsoCommit(draft) {
      noteSchema(draft, job.plan.columns);
      moveSeal(draft, job, { ...state, entries: first + events.length });
    },
  });
}
