import type { Clock } from "../base/clock.ts";
import { ContinuumError, conflict } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Logger } from "../base/logger.ts";
import { takeWhileUnder } from "../base/take-while-under.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Segment } from "../catalog/entries.ts";
import { jobIn } from "../catalog/job/read.ts";
import { dropSaved, listSaved } from "../catalog/job/saved-aggregates.ts";
import { jobLease, liveLease } from "../catalog/leases.ts";
import type { Draft, Snapshot } from "../catalog/snapshot.ts";
import { streamIn } from "../catalog/stream/read.ts";
import { isViewJob } from "../catalog/views.ts";
import type { Expiring, Saver } from "../engine/expiry/plan-saving.ts";
import { abandonedBy, planSaving } from "../engine/expiry/plan-saving.ts";
import { type Saving, savePartials } from "../engine/expiry/save-partials.ts";
import { storedPlanOf } from "../engine/versions.ts";
import { savingAggregatesOf } from "../operators/common/analysis/saved-aggregates.ts";
import { sourcesOf } from "../operators/common/analysis/tree.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Host } from "../ports/host.ts";
import { failureOf } from "../sql/explain-error.ts";
import type { StorageTask } from "../storage/tasks/task.ts";

// The process that expires a stream's records saves their partials for every job and view, whoever runs those, if anyone.

export interface SavingContext {
  readonly clock: Clock;
  readonly host: Host;
  readonly logger: Logger;
  /** The views that the catalog lists, as jobs, whether or not any process has them in memory. */
  listedViews(snapshot: Snapshot): readonly JobSpec[];
}

/** An expiry as it was planned, and the config's jobs. */
export interface PlannedExpiry extends Expiring {
  readonly snapshot: Snapshot;
  readonly jobs: readonly JobSpec[];
}

/** As many segments as one commit should expire, since their records may have to be read first. */
export function fewEnoughToSave(segments: readonly Segment[]): Segment[] {
  return takeWhileUnder(segments, ({ accepted }) => accepted, limits.liveBulkRowsMax);
}

/** Saves the records for the aggregates that need them, and lists that in the one commit in which `expire` drops them. */
export async function saveAndExpire(
  context: SavingContext,
  task: StorageTask,
  planned: PlannedExpiry,
  expire: (draft: Draft) => void,
): Promise<void> {
  const { stream, segments } = planned;
  const snapshot = task.pin(planned.snapshot);
  const savings = new Map<string, Saving | undefined>();
  for (const saver of saversIn(context, snapshot, planned))
    savings.set(identityOf(saver), await saveOrGiveUp(context, task, planned, saver));

  const { result: abandoned } = await task.catalog.commit((draft) => {
    const savers = saversIn(context, draft, planned);
    const areListed = segments.every(({ id }) => draft.get("segment", id, stream.name));
    if (!areListed || !savers.every((saver) => savings.has(identityOf(saver))))
      throw conflict(`The segments or the readers of "${stream.name}" changed while its old records were being saved.`);
    expire(draft);
    const saved = savers.filter((saver) => savings.get(identityOf(saver)));
    const abandoned = abandonedBy(draft, stream, saved);
    for (const { job, key } of abandoned) dropSaved(draft, job, key);
    for (const saver of savers) {
      const saving = savings.get(identityOf(saver));
      if (saving) list(draft, saver, saving, segments);
    }
    return abandoned;
  });
  for (const job of new Set(abandoned.map(({ job }) => job)))
    context.logger.warn(
      { job, stream: stream.name },
      `More records of "${stream.name}" have expired, and an aggregate that "${job}" had is no longer kept up. What it had saved of the earlier ones is deleted, so if it runs again it will be a gap.`,
    );
}

function saversIn(context: SavingContext, snapshot: Snapshot, planned: PlannedExpiry): Saver[] {
  const current = planned.jobs.filter((job) => jobIn(snapshot, job).version === job.version);
  return planSaving(snapshot, [...current, ...context.listedViews(snapshot)], planned);
}

/** It includes what has been saved so far, which the expiry of another stream may change meanwhile. */
function identityOf({ job, key, saved }: Saver): string {
  return JSON.stringify([job.name, key, saved]);
}

/** A job's failure holds expiry back. A view's doesn't, unless it will pass, since any client can ask for a view. */
async function saveOrGiveUp(
  { logger }: SavingContext,
  task: StorageTask,
  planned: PlannedExpiry,
  saver: Saver,
): Promise<Saving | undefined> {
  const { name } = saver.job;
  const stream = planned.stream.name;
  try {
    return await task.scoped(() => savePartials(task, planned.snapshot, saver, planned));
  } catch (error) {
    if (!(error instanceof ContinuumError) || task.signal?.aborted) throw error;
    const willPass = ["conflict", "unavailable"].includes(error.kind) && failureOf(error) !== "memory";
    if (willPass) throw error;
    if (isViewJob(name)) {
      logger.warn(
        { job: name, stream },
        `"${name}" can't save the old records of "${stream}", and will be a gap. ${error.problem}`,
      );
      return undefined;
    }
    const problem = `Old records of "${stream}" can't expire until job "${name}" has saved them. ${error.problem}`;
    throw new ContinuumError(error.kind, { problem, remedy: error.remedy, cause: error });
  }
}

/** The draft must have recorded the expiry already. */
function list(draft: Draft, { job, step, key, saved }: Saver, saving: Saving, segments: readonly Segment[]): void {
  const expired = Object.fromEntries(sourcesOf(step).map((name) => [name, streamIn(draft, name).expired.accepted]));
  const readTo = segments.reduce((latest, segment) => Math.max(latest, segment.readTo), saved?.readTo ?? 0);
  listSaved(draft, job, key, { expired, readTo, schema: saving.schema, pieces: saving.pieces }, saving);
}

/** For each stream, the job that its expiry was last said to wait for. */
const announced = new WeakMap<StreamSpec, string | undefined>();

/**
 * Whether a stream's expiry must wait, since a job would save its records and this process lacks that job's current code.
 * It says so once. A job that is neither in the config nor running holds nothing back.
 */
export function awaitsOtherCode(
  { clock, host, logger }: SavingContext,
  snapshot: Snapshot,
  stream: StreamSpec,
  jobs: readonly JobSpec[],
): boolean {
  const isAwaited = (name: string): boolean => {
    const ours = jobs.find((job) => job.name === name);
    if (isViewJob(name) || ours?.version === snapshot.get("job", name)?.version) return false;
    if (!ours && !liveLease(snapshot, jobLease({ name }), host, clock.now())) return false;
    return savingAggregatesOf(storedPlanOf(snapshot, name)).some((step) => sourcesOf(step).includes(stream.name));
  };
  const job = snapshot.ids("job").find(isAwaited);
  if (job !== undefined && job !== announced.get(stream))
    logger.warn(
      { job, stream: stream.name },
      `Old records of "${stream.name}" can't expire, since job "${job}" must save them and this process lacks its current code. Start this process again with that code.`,
    );
  announced.set(stream, job);
  return job !== undefined;
}
