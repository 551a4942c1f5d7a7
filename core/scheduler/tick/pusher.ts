import { NetChanges } from "../../base/live/signed-rows.ts";
import type { SignedRow } from "../../base/live/values.ts";
import { union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage, Horizons, ProcessState } from "../../catalog/job/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { addExtents } from "../../catalog/job/extents.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { jobOfSource } from "../../catalog/job/result-changes.ts";
import { hasDueTimers, laterHorizons, timersBetween } from "../../catalog/job/timers.ts";
import type { Offsets } from "../../catalog/offsets.ts";
import { unionOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/stream/coverage.ts";
import { coveredOffsets } from "../../catalog/stream/coverage.ts";
import { evaluationOf } from "../../engine/compute/compute.ts";
import { PendingChanges } from "../../engine/compute/pending-changes.ts";
import { streamsOf, upstreamJobsOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { BulkAccess } from "../../operators/common/live/live-operator.ts";
import type { LivePlan } from "../../operators/common/live/live-plan.ts";
import type { PushResult } from "../../operators/common/live/push-result.ts";
import type { TaskContext } from "../../storage/tasks/task-runner.ts";
import type { Mark, SourceChanges } from "./mailbox.ts";
import { rowsAsPushed } from "./rows-as-pushed.ts";

/** What pushing a job's records uses. */
export interface PusherContext extends TaskContext {
  /** Resolves once every record that the job has been given is committed, so that DuckDB can read it too. */
  commitRecords(): Promise<void>;
  /** What the job has been given and has not yet taken from its mailbox. */
  waiting(): readonly SourceChanges[];
  readonly signal: AbortSignal;
}

/** Takes arrivals through a job's live operators, and keeps track of exactly which records those then include. */
export class Pusher {
  readonly pending: PendingChanges;
  readonly #context: PusherContext;
  readonly #job: JobSpec;
  readonly #operatorState: OperatorState;
  readonly #live: LivePlan;
  readonly #bulk: BulkAccess;
  /** What it has pushed since the last mark. */
  #unmarked: SourceChanges[] = [];
  #pushing: readonly SourceChanges[] = [];
  /** How far it has fired its timers, and where they then stand. Both are undefined if the job has none. */
  #horizons: Horizons | undefined;
  #timerMarks: ProcessState["timers"];

  /** The operators must be at the coverage of the job's published state, which has these `timerMarks`. */
  constructor(context: PusherContext, job: JobSpec, operatorState: OperatorState, timerMarks?: ProcessState["timers"]) {
    this.pending = new PendingChanges(job);
    this.#context = context;
    this.#job = job;
    this.#operatorState = operatorState;
    this.#live = operatorState.livePlan(job.plan);
    this.#horizons = this.#live.coverage.horizons;
    this.#timerMarks = timerMarks;
    this.#bulk = {
      compute: (work) =>
        context.tasks.quick().run(context.signal, (task) => work({ task, fallbacks: operatorState.fallbacks() })),
      lookUp: (work) => this.#lookUp(work),
    };
  }

  get isAtMark(): boolean {
    return this.#unmarked.length === 0;
  }

  get timerMarks(): ProcessState["timers"] {
    return this.#timerMarks;
  }

  /** Whether it takes a push to reach some horizons, though there be no new record. */
  hasTimersBefore(horizons: Horizons | undefined): boolean {
    return hasDueTimers(this.#timerMarks, horizons);
  }

  /** The coverage at the last mark. */
  get coverage(): Coverage {
    return this.#live.coverage;
  }

  /**
   * The same, with whatever has been pushed since. Its stamp is still the mark's. The changes of other jobs get their numbers
   * only from the `next` mark.
   */
  included(next = this.coverage): Coverage {
    const { stamp } = this.coverage;
    const offsetsIn = (stream: string): Offsets =>
      unionOffsets([
        coveredOffsets(this.coverage, stream),
        ...this.#unmarked.filter((each) => each.stream === stream).map(({ offsets }) => offsets),
      ]);
    const streams = streamsOf(this.#job.plan).map(({ name }) => [name, offsetsIn(name)]);
    return { stamp, streams: { ...next.streams, ...Object.fromEntries(streams) }, horizons: this.#horizons };
  }

  /** Only a mark can move the horizons, since only there has the job been given every record that they stand for. */
  async push(arrivals: readonly SourceChanges[], mark?: Mark): Promise<PushResult> {
    this.#pushing = arrivals;
    const horizons = mark ? this.#horizonsAt(mark.coverage) : this.#horizons;
    const records = (source: string): readonly SignedRow[] => changesOf(source, arrivals);
    const result = await this.#live.push({ bulk: this.#bulk, horizons, records });
    this.#horizons = horizons;
    this.#pushing = [];
    // Only the rows of other jobs are needed again, for a fill.
    for (const arrival of arrivals)
      this.#unmarked.push(jobOfSource(arrival.stream) === undefined ? { ...arrival, records: [] } : arrival);
    this.#timerMarks = this.#operatorState.timerMarks(this.#job.plan);
    return result;
  }

  /** All that it has pushed has been committed, and nothing else has. */
  reach({ coverage }: Mark): void {
    this.#horizons = this.#horizonsAt(coverage);
    this.#live.arriveAt({ ...coverage, horizons: this.#horizons });
    this.#unmarked = [];
  }

  /** Goes to a coverage that also has records which it has not pushed. The state forgets whatever depends on them. */
  jumpTo(snapshot: Snapshot, coverage: Coverage): void {
    this.#horizons = this.#horizonsAt(coverage);
    this.#live.moveTo(
      snapshot,
      { ...coverage, horizons: this.#horizons },
      this.extents(snapshot),
      this.included(coverage),
    );
    this.#unmarked = [];
  }

  extents(snapshot: Snapshot): Extents {
    return addExtents(jobIn(snapshot, this.#job).extents, this.pending.extents);
  }

  /** Leaves the operators as a refresh expects them: at a coverage that has been committed. */
  release(snapshot: Snapshot): void {
    this.#live.forgetRecords(snapshot, timesOfArrivals(this.#unmarked), { extents: this.extents(snapshot) });
    this.#live.forgetTimers(timersBetween(this.coverage, { horizons: this.#horizons }), this.extents(snapshot));
    this.#operatorState.rollBackProcessCaches();
  }

  #horizonsAt({ horizons }: Coverage): Horizons | undefined {
    return horizons && laterHorizons(horizons, this.#horizons);
  }

  async #lookUp<T>(work: (evaluation: Evaluation) => Promise<T>): Promise<T> {
    const { tasks, signal } = this.#context;
    await this.#context.commitRecords();
    return tasks.quick().run(signal, async (task) => {
      const snapshot = await task.snapshot();
      const evaluation = evaluationOf(task, snapshot, this.#job, this.included(), this.#operatorState.fallbacks());
      const waiting = [...this.#pushing, ...this.#context.waiting()];
      const upstream = upstreamJobsOf(this.#job.plan);
      return work({
        ...evaluation,
        overlays: new Map(upstream.map((job) => [job.name, rowsAsPushed(task, job, this.#unmarked, waiting)])),
        sessions: { extents: this.extents(snapshot) },
        replays: this.pending.replays(task),
      });
    });
  }
}

/** All of one source's changes among some arrivals, as one push must have them. */
function changesOf(source: string, arrivals: readonly SourceChanges[]): readonly SignedRow[] {
  const own = arrivals.filter(({ stream }) => stream === source);
  if (own.length === 1 && own[0]) return own[0].records;
  if (jobOfSource(source) === undefined) return own.flatMap(({ records }) => records);
  return own.reduce((net, { records }) => net.addAll(records), new NetChanges()).rows();
}

export function timesOfArrivals(arrivals: readonly SourceChanges[]): StreamTimes {
  return (stream) => union(...arrivals.filter((arrival) => arrival.stream === stream).map(({ times }) => times));
}
