import type { Ranges } from "../../../base/time/ranges.ts";
import type { ReplayPlan } from "../../../catalog/cluster/entries.ts";
import type { Coverage, TimerMarks } from "../../../catalog/entries.ts";
import type { Extents } from "../../../catalog/job/extents.ts";
import { timersBetween } from "../../../catalog/job/timers.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { StreamTimes } from "../../../catalog/stream/coverage.ts";
import { changedBetween } from "../../../catalog/stream/coverage.ts";
import type { Relation } from "../../../sql/text.ts";
import type { ScanTask, WriteTask } from "../../../storage/tasks/task.ts";
import type { AggregateStep } from "../../aggregate/step.ts";
import type { CallWorkers } from "../../process/key-groups.ts";
import type { ProcessStep } from "../../process/step.ts";
import type { Step } from "../../step.ts";
import { affectedBy } from "../analysis/reach.ts";
import type { CatchUp } from "../live/catch-up.ts";
import type { PushResult } from "../live/push-result.ts";
import type { Fallbacks } from "./fallbacks.ts";

/** How this refresh changes a `process` step's saved calls. */
export interface Replay {
  /** All saved calls at these times are discarded. It is empty when only some keys were replayed. */
  readonly replaced: Ranges;
  /** The saved calls that were undone because their key's input changed. Undefined if there are none. */
  readonly retracted?: Relation | undefined;
  readonly added: Relation;
  /** Set if every key was replayed here, so that the step's cache has the state after these calls. */
  readonly isInCache?: boolean;
  /** After a replay of every key that is not left to shards: where the step's timers stand, if it has any. */
  readonly timers?: TimerMarks | undefined;
}

/** What evaluation needs to know of a job. */
export interface JobPlan {
  readonly version: string;
  readonly name: string;
  readonly plan: Step;
}

/** One job, computed against one snapshot. */
export interface Evaluation {
  readonly task: ScanTask & WriteTask;
  readonly snapshot: Snapshot;
  readonly job: JobPlan;
  /** What the results being made will include. */
  readonly coverage: Coverage;
  /**
   * When the job's sessions start and how long they are, which decides their reach. Evaluation adds those that it
   * finds.
   */
  readonly sessions: { extents: Extents };
  /** The calls that each `process` step has made for this evaluation. `replayAll` fills it in. */
  readonly replays: Map<ProcessStep, Replay>;
  /** More of them are turned on as statements fail. */
  readonly fallbacks: Fallbacks;
  /** Collects the rejects, as signed rows. Left out where rows are only being looked up. */
  readonly rejects?: Relation[] | undefined;
  readonly exchange?: Exchange | undefined;
  /** For a re-run: the processes among which it may divide a `process` step's keys. */
  readonly callWorkers?: CallWorkers | undefined;
  /** Leaves out each stream's records at other times than these. */
  readonly timesToRead?: StreamTimes | undefined;
  /** By the name of a job that this one reads. */
  readonly overlays?: ReadonlyMap<string, Overlay> | undefined;
}

/** Turns some of a job's stored rows into those that its reader is to see, as when a dry run has others in their place. */
export type Overlay = (stored: Relation) => Relation;

/** What it takes to set aside the rows that have a bad value. */
export type Checking = Pick<Evaluation, "task" | "fallbacks" | "rejects">;

/** Has other processes compute some of a plan's steps. Each method gives undefined for a step that is to be computed here. */
export interface Exchange {
  rows(evaluation: Evaluation, step: Step, times: Ranges, at: Coverage): Promise<Relation | undefined>;
  /** An aggregate's partials over its input at some times, yet to be merged. */
  partials(evaluation: Evaluation, step: AggregateStep, times: Ranges, at: Coverage): Promise<Relation | undefined>;
  /** What the live form of a step makes of some new records. */
  changes?(evaluation: Evaluation, step: Step, request: CatchUp): Promise<PushResult> | undefined;
  isRemote?(step: Step): boolean;
  replay?(evaluation: Evaluation, step: ProcessStep, plan: ReplayPlan): Promise<Replay | undefined>;
  /** Where a step's timers stand, if other processes made its last calls. */
  timerMarks?(step: ProcessStep): TimerMarks | undefined;
}

/** The times at which a step's rows can differ between two coverages. */
export function changedTimes({ snapshot, sessions }: Evaluation, step: Step, a: Coverage, b: Coverage): Ranges {
  const records: StreamTimes = (stream) => (a.stamp === b.stamp ? [] : changedBetween(snapshot, stream, a, b));
  return affectedBy(step, records, { extents: sessions.extents, timers: timersBetween(a, b) });
}

/** For reading rows whose rejects have been noted already. */
export function withoutRejects(evaluation: Evaluation): Evaluation {
  return { ...evaluation, rejects: undefined };
}
