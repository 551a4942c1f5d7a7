import { allTime, type Ranges } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { erasedTimesSince } from "../../catalog/stream/erasures.ts";
import { processesOf, streamsOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { Relation } from "../../sql/text.ts";
import type { ScanTask, WriteTask } from "../../storage/tasks/task.ts";
import { computeWhole, evaluationOf } from "../compute/compute.ts";
import { computedRows } from "../compute/difference.ts";
import { replayAll } from "../compute/replay-all.ts";

/** Two sums of the same floats can differ by about this share, which is no sign of a new record. */
export const floatNoise = 1e-12;

/** Runs today's code over the records of earlier coverages, to tell what new records have changed from what it has. */
export class EarlierEvaluations {
  readonly #task: ScanTask & WriteTask;
  readonly #snapshot: Snapshot;
  readonly #job: JobSpec;
  readonly #operatorState: OperatorState;
  /** By the coverage's stamp. */
  readonly #evaluations = new Map<number, Evaluation>();

  constructor(task: ScanTask & WriteTask, snapshot: Snapshot, job: JobSpec, operatorState: OperatorState) {
    this.#task = task;
    this.#snapshot = snapshot;
    this.#job = job;
    this.#operatorState = operatorState;
  }

  /** The rows that today's code makes of a coverage's records, at some times. */
  async rowsAt(coverage: Coverage, times: Ranges): Promise<Relation> {
    return computedRows(this.#job, await computeWhole(await this.evaluationAt(coverage), times), times);
  }

  /** `process` steps are replayed from the start, unless the published calls were made by this code from those records. */
  async evaluationAt(coverage: Coverage): Promise<Evaluation> {
    const known = this.#evaluations.get(coverage.stamp);
    if (known) return known;
    const evaluation = evaluationOf(this.#task, this.#snapshot, this.#job, coverage);
    this.#evaluations.set(coverage.stamp, evaluation);
    const { state, inherited } = jobIn(this.#snapshot, this.#job);
    const isPublished =
      state?.version === this.#job.version &&
      JSON.stringify(state.coverage.streams) === JSON.stringify(coverage.streams) &&
      streamsOf(this.#job.plan).every(
        ({ name }) => erasedTimesSince(this.#snapshot, name, state.coverage.stamp).length === 0,
      );
    if (isPublished || processesOf(this.#job.plan).length === 0) return evaluation;
    const operatorState = this.#operatorState.emptyCopy();
    this.#task.defer(() => operatorState.close());
    await replayAll(evaluation, operatorState, { since: allTime.from, saved: state?.coverage ?? inherited });
    return evaluation;
  }
}
