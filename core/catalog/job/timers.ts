import { mapValues } from "../../base/schema/data-type.ts";
import { allTime, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { Coverage, Horizons, JobEntry, TimerMarks } from "./entries.ts";

// A timer fires with no record, so the rows of a `process` step that has timers depend on its horizon too: the event time
// before which its timers have fired. A coverage has the horizons beside the offsets.

/** The times at which timers may fire, by the name of their `process` step. */
export type TimerTimes = (step: string) => Ranges;

/** Own properties only, so that a step may be called `constructor`. */
function ofStep<T>(byStep: Readonly<Record<string, T>> | undefined, step: string): T | undefined {
  return byStep && Object.hasOwn(byStep, step) ? byStep[step] : undefined;
}

/** With no horizon, no timer has fired. */
export function horizonIn(horizons: Horizons | undefined, step: string): number {
  return ofStep(horizons, step) ?? allTime.from;
}

/** A horizon never goes back, so this keeps each of `reached` that is the later one. */
export function laterHorizons(horizons: Horizons, reached: Horizons | undefined): Horizons {
  return mapValues(horizons, (time, step) => Math.max(time, horizonIn(reached, step)));
}

/** The times between two coverages' horizons. A coverage that has none for a step is of code that had no such timers. */
export function timersBetween(a: Pick<Coverage, "horizons">, b: Pick<Coverage, "horizons">): TimerTimes {
  return (step) => {
    const one = ofStep(a.horizons, step);
    const other = ofStep(b.horizons, step);
    if (one === undefined || other === undefined) return [];
    return union([{ from: Math.min(one, other), to: Math.max(one, other) }]);
  };
}

/**
 * The times at which timers fire between some published results and a later coverage, unless a new record sets them. The
 * saved calls say when the next one is due, so a horizon that moves past no timer makes nothing stale.
 */
export function timersSince({ state, version }: JobEntry, published: Coverage, now: Coverage): TimerTimes {
  const between = timersBetween(published, now);
  if (state?.version !== version || state.coverage.stamp < published.stamp) return between;
  return (step) => {
    const from = horizonIn(state.coverage.horizons, step);
    return subtract(between(step), union([{ from, to: ofStep(state.timers, step)?.next ?? from }]));
  };
}

/**
 * A job commits nothing while its horizons pass no timer, so those of its published results lag. This moves them up as far as
 * that changes no row. A timer that other code has in those times is then not taken for one that has only now come due.
 */
export function withIdleTime({ state, version }: JobEntry, published: Coverage, now: Coverage): Coverage {
  if (!published.horizons || state?.version !== version || state.coverage.stamp !== published.stamp) return published;
  const reached = (time: number, step: string): number =>
    Math.max(time, Math.min(ofStep(state.timers, step)?.next ?? time, horizonIn(now.horizons, step)));
  return { ...published, horizons: mapValues(published.horizons, reached) };
}

/** Whether any step's next timer is before its horizon. */
export function hasDueTimers(marks: Readonly<Record<string, TimerMarks>> | undefined, horizons?: Horizons): boolean {
  return Object.entries(marks ?? {}).some(([step, { next }]) => next < horizonIn(horizons, step));
}

/** The marks of a step whose keys have been divided. */
export function mergeMarks(parts: readonly TimerMarks[]): TimerMarks {
  return {
    next: Math.min(allTime.to, ...parts.map(({ next }) => next)),
    last: Math.max(allTime.from, ...parts.map(({ last }) => last)),
  };
}
