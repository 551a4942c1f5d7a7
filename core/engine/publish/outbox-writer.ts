import { intersect, overlaps, type Ranges, subtract } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { hasReaders, hasSinks } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { differences } from "../../sql/differences.ts";
import { inRanges, parquet, type Relation, unionAll } from "../../sql/text.ts";
import { type ResultFile, writeResults } from "../../storage/results/write-results.ts";
import type { ScanTask, WriteTask } from "../../storage/tasks/task.ts";
import type { Computed } from "../compute/compute.ts";
import { computedRows, timesOfFile, writeDifference } from "../compute/difference.ts";
import { erasedDeletes } from "../erase/erased-deletes.ts";
import { type EarlierEvaluations, floatNoise } from "./earlier-evaluations.ts";
import type { Causes } from "./plan-causes.ts";
import type { Cause, StagedResults } from "./staged-results.ts";

/**
 * Tells a job's sinks, and the jobs that read it, of the difference that recomputed results make. Changes that new records caused go to every
 * sink. The rest are marked as a re-run's, and are never given to effects: a new price must not bill every customer
 * again.
 */
export class OutboxWriter {
  readonly #task: ScanTask & WriteTask;
  readonly #snapshot: Snapshot;
  readonly #job: JobSpec;
  readonly #staged: StagedResults;
  readonly #earlier: EarlierEvaluations;

  /** `snapshot` has the rows that are being replaced. */
  constructor(
    task: ScanTask & WriteTask,
    snapshot: Snapshot,
    job: JobSpec,
    staged: StagedResults,
    earlier: EarlierEvaluations,
  ) {
    this.#task = task;
    this.#snapshot = snapshot;
    this.#job = job;
    this.#staged = staged;
    this.#earlier = earlier;
  }

  async queueChanges(computed: Computed, causes: Causes): Promise<void> {
    if (!hasSinks(this.#snapshot, this.#job.name) && !hasReaders(this.#snapshot, this.#job.name)) return;
    const patch = await writeDifference(this.#task, this.#snapshot, this.#job, computed);
    if (!patch) return;
    const changed = intersect(computed.times, [patch.times]);
    this.#staged.noteErased(intersect(changed, causes.erased));
    const changedByRecords: Relation[] = [];
    // Telling the causes apart means computing the rows a second time, and only effects need it.
    for (const { times, before } of this.#hasEffects() ? causes.mixed : []) {
      const wanted = intersect(times, changed);
      if (wanted.length > 0) changedByRecords.push(await this.#idsChangedSince(before, computed, wanted));
    }

    // Another job's changes are told apart only by time, and an effect must not hear that an erased row was withdrawn.
    if (overlaps(intersect(changed, causes.erased), causes.recordsOnly)) {
      const erased = await erasedDeletes(this.#task, this.#snapshot, this.#job.plan, parquet([patch.path]));
      return this.#queueByCause(patch, causes.recordsOnly, changedByRecords, `_id IN (FROM ${erased})`);
    }
    const isAllByRecords = subtract(changed, causes.recordsOnly).length === 0;
    if (isAllByRecords) return this.#queue(patch, "records");
    const isNoneByRecords = changedByRecords.length === 0 && intersect(changed, causes.recordsOnly).length === 0;
    if (isNoneByRecords) return this.#queue(patch, "rerun");
    await this.#queueByCause(patch, causes.recordsOnly, changedByRecords);
  }

  async #queue(patch: ResultFile | undefined, cause: Cause): Promise<void> {
    if (!patch) return;
    if (hasSinks(this.#snapshot, this.#job.name)) await this.#staged.queueForSinks(patch, cause);
    if (hasReaders(this.#snapshot, this.#job.name))
      this.#staged.noteChanged(await timesOfFile(this.#task, patch), cause);
  }

  /** Splits a patch in two. New records caused the changes at `times` and those with one of `ids`, and no others. */
  async #queueByCause(patch: ResultFile, times: Ranges, ids: readonly Relation[], except = "false"): Promise<void> {
    const byId = ids.length > 0 ? `_id IN (FROM ${unionAll(ids)})` : "false";
    const isByRecords = `((${inRanges("_time", times)} OR ${byId}) AND NOT ${except})`;
    for (const cause of ["rerun", "records"] as const) {
      const rows = `(FROM ${parquet([patch.path])} WHERE ${cause === "rerun" ? "NOT" : ""} ${isByRecords})`;
      const part = await writeResults(this.#task, this.#job.plan.columns, rows, "patch");
      await this.#queue(part, cause);
    }
  }

  /**
   * An effect is a sink that takes no changes from re-runs. A sink that only the catalog knows of may be one too, and a job
   * that reads this one may have some.
   */
  #hasEffects(): boolean {
    if (hasReaders(this.#snapshot, this.#job.name)) return true;
    const takesReruns = (name: string): boolean =>
      this.#job.sinks.some((sink) => sink.name === name && (sink.reruns ?? true));
    return !this.#snapshot.all("sink", this.#job.name).every(({ name }) => takesReruns(name));
  }

  /** The ids of the rows that the records since `before` have changed. Both sides are computed with today's code. */
  async #idsChangedSince(before: Coverage, computed: Computed, times: Ranges): Promise<Relation> {
    const { columns } = this.#job.plan;
    const earlier = await this.#earlier.rowsAt(before, times);
    const differs = ["a._time IS DISTINCT FROM b._time", ...differences(columns, "a", "b", floatNoise)].join(" OR ");
    const ids = await this.#task.sql.table(`(SELECT coalesce(a._id, b._id) AS _id
      FROM ${earlier} a FULL JOIN ${computedRows(this.#job, computed, times)} b ON a._id = b._id
      WHERE ${differs})`);
    return ids.name;
  }
}
