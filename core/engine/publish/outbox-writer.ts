import { allTime, intersect, type Ranges, subtract } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { differences } from "../../sql/differences.ts";
import { inRanges, parquet, type Relation, unionAll } from "../../sql/text.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import type { ScanTask, WriteTask } from "../../storage/tasks/task.ts";
import { type Computed, computeWhole, evaluationOf } from "../compute/compute.ts";
import { rowsIn, writeDifference } from "../compute/difference.ts";
import { replayAll } from "../compute/replay-all.ts";
import { rowsTable } from "../compute/tables.ts";
import type { Causes } from "./plan-causes.ts";
import type { StagedResults } from "./staged-results.ts";

/** Two sums of the same floats can differ by about this share, which is no sign of a new record. */
const floatNoise = 1e-12;

/**
 * Queues what recomputing has changed for a job's sinks. Changes that new records caused go to every sink. The rest
 * are marked as a re-run's, and effects never hear of them: a new price must not bill every customer again.
 */
export class OutboxWriter {
  readonly #task: ScanTask & WriteTask;
  readonly #snapshot: Snapshot;
  readonly #job: JobSpec;
  readonly #staged: StagedResults;
  readonly #operatorState: OperatorState;
  readonly #revision: number;
  /** By the stamp of their coverage. */
  readonly #earlier = new Map<number, Evaluation>();

  /** `snapshot` has the rows that are being replaced. */
  constructor(
    task: ScanTask & WriteTask,
    snapshot: Snapshot,
    job: JobSpec,
    staged: StagedResults,
    operatorState: OperatorState,
  ) {
    this.#task = task;
    this.#snapshot = snapshot;
    this.#job = job;
    this.#staged = staged;
    this.#operatorState = operatorState;
    this.#revision = jobIn(snapshot, job).revision + 1;
  }

  async queueChanges(computed: Computed, causes: Causes): Promise<void> {
    if (this.#snapshot.all("sink", this.#job.name).length === 0) return;
    const table = rowsTable(this.#job);
    const patch = await writeDifference(this.#task, this.#snapshot, this.#job, computed, this.#revision);
    if (!patch) return;
    const changed = intersect(computed.times, [patch.times]);
    const mixed = this.#hasEffects() ? causes.mixed : [];
    const compared: Relation[] = [];
    for (const { times, before } of mixed) {
      const wanted = intersect(times, changed);
      if (wanted.length > 0) compared.push(await this.#idsChangedSince(before, computed, wanted));
    }

    if (subtract(changed, causes.recordsOnly).length === 0)
      return this.#staged.queueForSinks(patch, this.#revision, "records");
    if (compared.length === 0 && intersect(changed, causes.recordsOnly).length === 0)
      return this.#staged.queueForSinks(patch, this.#revision, "rerun");
    const byId = compared.length > 0 ? `_id IN (FROM ${unionAll(compared)})` : "false";
    const isByRecords = `(${inRanges("_time", causes.recordsOnly)} OR ${byId})`;
    for (const cause of ["rerun", "records"] as const) {
      const rows = `(FROM ${parquet([patch.path])} WHERE ${cause === "rerun" ? "NOT" : ""} ${isByRecords})`;
      const part = await writeResults(this.#task, table.columns, rows, "patch");
      await this.#staged.queueForSinks(part, this.#revision, cause);
    }
  }

  /** A sink that this config doesn't know may be an effect too. */
  #hasEffects(): boolean {
    const takesReruns = (name: string): boolean =>
      this.#job.sinks.some((sink) => sink.name === name && (sink.reruns ?? true));
    return !this.#snapshot.all("sink", this.#job.name).every(({ name }) => takesReruns(name));
  }

  /** The ids of the rows that today's code would give otherwise, had it only the records of an earlier coverage. */
  async #idsChangedSince(before: Coverage, computed: Computed, times: Ranges): Promise<Relation> {
    const { columns } = this.#job.plan;
    const earlier = await computeWhole(await this.#evaluationAt(before), times);
    const differs = ["a._time IS DISTINCT FROM b._time", ...differences(columns, "a", "b", floatNoise)].join(" OR ");
    const ids = await this.#task.sql.table(`(SELECT coalesce(a._id, b._id) AS _id
      FROM ${rowsIn(this.#job, earlier, times)} a FULL JOIN ${rowsIn(this.#job, computed, times)} b ON a._id = b._id
      WHERE ${differs})`);
    return ids.name;
  }

  /** The published calls of `process` steps serve if this code made them from those records. If not, they are made. */
  async #evaluationAt(before: Coverage): Promise<Evaluation> {
    const known = this.#earlier.get(before.stamp);
    if (known) return known;
    const evaluation = evaluationOf(this.#task, this.#snapshot, this.#job, before);
    this.#earlier.set(before.stamp, evaluation);
    const { state, inherited } = jobIn(this.#snapshot, this.#job);
    const isPublished =
      state?.version === this.#job.version && JSON.stringify(state.coverage.streams) === JSON.stringify(before.streams);
    if (isPublished || processesOf(this.#job.plan).length === 0) return evaluation;
    const operatorState = this.#operatorState.emptyCopy();
    this.#task.defer(() => operatorState.close());
    await replayAll(evaluation, operatorState, { since: allTime.from, saved: state?.coverage ?? inherited });
    return evaluation;
  }
}
