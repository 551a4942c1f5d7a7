import {
  allTime,
  hull,
  intersect,
  overlaps,
  type Range,
  type Ranges,
  since,
  stretch,
  union,
  widen,
} from "../../../base/time/ranges.ts";
import type { Extents } from "../../../catalog/jobs/extents.ts";
import type { StreamTimes } from "../../../catalog/streams/coverage.ts";
import { cellAt, wholeCells } from "../../../plan/windows.ts";
import { type Grouping, inputsOf, type ScanStep, type Step } from "../../step.ts";

export interface AffectedOptions {
  readonly extents: Extents;
  /** Leave out what follows only through `process`, whose saved calls stand in for its input. */
  readonly savedState?: boolean;
}

/** The output times whose rows can depend on records at the given times. Reach, read the other way. */
export function affectedBy(step: Step, times: StreamTimes, options: AffectedOptions): Ranges {
  const of = (input: Step): Ranges => affectedBy(input, times, options);
  switch (step.kind) {
    case "scan":
      return scanned(step, times(step.stream.name));
    case "where":
    case "select":
    case "call":
      return of(step.input);
    case "union":
      return union(...step.inputs.map(of));
    case "distinct":
      return widen(of(step.input), 0, step.withinMs);
    case "join":
      return union(of(step.left), widen(of(step.right), step.afterMs, step.beforeMs));
    case "aggregate":
    case "top":
      return windowsAffected(step, of(step.input), options.extents);
    case "process":
      return options.savedState ? [] : widen(of(step.input), 0, allTime.to - allTime.from);
  }
}

/** Without the records at some times, a step lacks rows. These are the times at which the rest can be wrong too. */
export function distortedBy(step: Step, missing: StreamTimes, extents: Extents): Ranges {
  const options = { extents, savedState: true };
  switch (step.kind) {
    case "scan":
    case "where":
    case "select":
    case "call":
    case "union":
      return union(...inputsOf(step).map((input) => distortedBy(input, missing, extents)));
    case "join":
      return union(
        distortedBy(step.left, missing, extents),
        widen(affectedBy(step.right, missing, options), step.afterMs, step.beforeMs),
      );
    case "distinct":
    case "aggregate":
    case "top":
    case "process":
      return affectedBy(step, missing, options);
  }
}

export function scanned(step: ScanStep, times: Ranges): Ranges {
  return step.since === undefined ? times : intersect(times, since(step.since));
}

function windowsAffected({ window }: Grouping, input: Ranges, extents: Extents): Ranges {
  if (window.kind === "session") {
    // A record starts a session, removes a start just after it, or lengthens one that reaches it.
    const lengthened = extents.flatMap((extent) =>
      input.map(({ from, to }) => ({
        from: Math.max(extent.from, from - extent.lengthMs + 1),
        to: Math.min(extent.to, to),
      })),
    );
    return union(widen(input, 0, window.gapMs - 1), lengthened);
  }
  if (window.kind !== "fixed" || window.widthMs <= window.stepMs) return wholeCells(window, input);
  return wholeCells(window, widen(input, window.widthMs - window.stepMs, 0));
}

/** The times of each input, in the order of `inputsOf`, that a step's rows in `output` depend on. */
export function inputTimes(step: Step, output: Ranges, extents: Extents): readonly Ranges[] {
  switch (step.kind) {
    case "scan":
    case "where":
    case "select":
    case "call":
    case "union":
      return inputsOf(step).map(() => output);
    case "distinct":
      return [widen(output, step.withinMs, 0)];
    case "join":
      return [output, widen(output, step.beforeMs, step.afterMs)];
    case "aggregate":
    case "top":
      return [windowInput(step, output, extents)];
    case "process":
      return [widen(hull(output), allTime.to - allTime.from, 0)];
  }
}

export function windowInput({ window }: Grouping, output: Ranges, extents: Extents): Ranges {
  if (window.kind === "session") {
    return stretch(output, (range) => {
      const ends = extents
        .filter((extent) => overlaps([extent], [range]))
        .map((extent) => Math.min(extent.to, range.to) + extent.lengthMs);
      return { from: range.from - window.gapMs, to: Math.max(range.to + window.gapMs, ...ends) };
    });
  }
  const overhang = window.kind === "fixed" ? Math.max(window.widthMs - window.stepMs, 0) : 0;
  return widen(wholeCells(window, output), 0, overhang);
}

/** The times of each stream that a plan's rows in `output` depend on. */
export function reachOf(step: Step, output: Ranges, extents: Extents): ReadonlyMap<string, Ranges> {
  if (step.kind === "scan") return new Map([[step.stream.name, scanned(step, output)]]);
  const reach = new Map<string, Ranges>();
  const times = inputTimes(step, output, extents);
  for (const [at, input] of inputsOf(step).entries()) {
    for (const [stream, ranges] of reachOf(input, times[at] ?? [], extents)) {
      reach.set(stream, union(reach.get(stream) ?? [], ranges));
    }
  }
  return reach;
}

/** The stretch of output time around an instant that holds one whole window of a plan's results. */
export function outputCellAt(step: Step, time: number): Range {
  if ((step.kind === "aggregate" || step.kind === "top") && step.window.kind !== "own")
    return cellAt(step.window, time);
  const [first] = inputsOf(step);
  return first ? outputCellAt(first, time) : { from: time, to: time + 1 };
}

export function wholeWindows(plan: Step, ranges: Ranges): Ranges {
  return stretch(ranges, ({ from, to }) => ({
    from: outputCellAt(plan, from).from,
    to: outputCellAt(plan, to - 1).to,
  }));
}

/**
 * Widens ranges to the nearest edges of any of a plan's windows. It differs from `wholeWindows` for a union of unlike
 * windows: December in Auckland begins during November in Los Angeles, and must not take all of that November in.
 */
export function toWindowEdges(plan: Step, ranges: Ranges): Ranges {
  const between = (step: Step, time: number): Range => {
    if ((step.kind === "aggregate" || step.kind === "top") && step.window.kind !== "own")
      return cellAt(step.window, time);
    const cells = (step.kind === "join" ? [step.left] : inputsOf(step)).map((input) => between(input, time));
    if (cells.length === 0) return { from: time, to: time + 1 };
    return { from: Math.max(...cells.map(({ from }) => from)), to: Math.min(...cells.map(({ to }) => to)) };
  };
  return stretch(ranges, ({ from, to }) => ({ from: between(plan, from).from, to: between(plan, to - 1).to }));
}
