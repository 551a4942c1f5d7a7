import type { Ranges } from "../../../base/time/ranges.ts";
import { union } from "../../../base/time/ranges.ts";
import type { Extents } from "../../../catalog/job/extents.ts";
import { resultsSource } from "../../../catalog/job/result-changes.ts";
import type { TimerTimes } from "../../../catalog/job/timers.ts";
import type { StreamTimes } from "../../../catalog/stream/coverage.ts";
import { analysisOf } from "../../analyse.ts";
import { scanned } from "../../scan/step.ts";
import type { Step } from "../../step.ts";
import { inputsOf } from "./tree.ts";

// A step's reach is the span of input time that its rows depend on. For example, the row for 10:00 of an hourly count
// depends on the records from 10:00 to 11:00. These functions follow reach through a whole plan, in both directions.

export interface AffectedOptions {
  /** When the job's sessions start and how long they are. Only session windows use it. */
  readonly extents: Extents;
  /** Leaves out what follows only through a `process` step, whose saved calls stand in for its input. */
  readonly savedState?: boolean;
  /** Adds what follows from looking each table up at these times. It is for those whose versions have expired. */
  readonly history?: StreamTimes | undefined;
  /** Adds what follows from timers that fire at these times. */
  readonly timers?: TimerTimes | undefined;
  /** Changes the times that count for a step and all that it reads, as when it has saved what it needs of some records. */
  readonly timesBelow?: ((step: Step, times: StreamTimes) => StreamTimes) | undefined;
}

/** The output times whose rows can depend on records at the given times. */
export function affectedBy(step: Step, given: StreamTimes, options: AffectedOptions): Ranges {
  const times = options.timesBelow?.(step, given) ?? given;
  const inInput = (input: Step): Ranges => affectedBy(input, times, options);
  const { extents, savedState, history, timers } = options;
  return analysisOf(step).affectedTimes(step, { extents, savedState, history, timers, inStream: times, inInput });
}

/**
 * When the records at some times are missing, a step lacks some rows. This gives the times at which the rows that it
 * still has may be wrong too, as a count would be.
 */
export function distortedBy(step: Step, missing: StreamTimes, extents: Extents): Ranges {
  return analysisOf(step).distortedTimes(step, {
    affectedIn: (some) => affectedBy(some, missing, { extents, savedState: true }),
    distortedIn: (input) => distortedBy(input, missing, extents),
  });
}

/** The times of each input, in the order of `inputsOf`, that a step's rows in `output` depend on. */
export function inputTimes(step: Step, output: Ranges, extents: Extents): readonly Ranges[] {
  return analysisOf(step).inputTimes(step, output, extents);
}

/** The times of each source that a plan's rows in `output` depend on. With `called`, `process` steps read only those times. */
export function reachOf(step: Step, output: Ranges, extents: Extents, called?: Ranges): ReadonlyMap<string, Ranges> {
  if (step.kind === "scan") return new Map([[step.stream.name, scanned(step, output)]]);
  if (step.kind === "results") return new Map([[resultsSource(step.job.name), output]]);
  const reach = new Map<string, Ranges>();
  const times = called && step.kind === "process" ? [called] : inputTimes(step, output, extents);
  for (const [at, input] of inputsOf(step).entries()) {
    for (const [stream, ranges] of reachOf(input, times[at] ?? [], extents, called)) {
      reach.set(stream, union(reach.get(stream) ?? [], ranges));
    }
  }
  return reach;
}
