import type { Step } from "../../operators/step.ts";
import { hasWindowOfItsOwn } from "../../operators/top/ranking.ts";
import type { StepWindow } from "../../plan/windows.ts";

/** The columns that always have a row's event time plus so many milliseconds. */
export type TimeColumns = ReadonlyMap<string, number>;

const none: TimeColumns = new Map();

/** Files are listed by event time, so only a condition on one of these columns can rule a file out. */
export function timeColumnsOf(step: Step): TimeColumns {
  switch (step.kind) {
    case "scan":
      return new Map([[step.stream.time, 0]]);
    case "select": {
      const input = timeColumnsOf(step.input);
      const copies = Object.entries(step.values).flatMap(([name, value]) => {
        const laterMs = value.kind === "column" ? input.get(value.name) : undefined;
        return laterMs === undefined ? [] : [[name, laterMs] as const];
      });
      return new Map(copies);
    }
    case "aggregate":
      return windowEdges(step.window);
    case "top":
      if (hasWindowOfItsOwn(step)) return windowEdges(step.window);
      return step.window.kind === "own" ? timeColumnsOf(step.input) : none;
    case "where":
    case "distinct":
    case "unnest":
      return timeColumnsOf(step.input);
    case "over": {
      const added = [...Object.keys(step.aggregates), ...Object.keys(step.previous)];
      return new Map([...timeColumnsOf(step.input)].filter(([name]) => !added.includes(name)));
    }
    case "call":
      return step.call.mode === "filter" || step.call.mode === "fold" ? timeColumnsOf(step.input) : none;
    case "join":
    case "lookup":
      // A full join's rows with no left side have a null there, which no condition on a time passes.
      return timeColumnsOf(step.left);
    case "union": {
      const [first = none, ...others] = step.inputs.map(timeColumnsOf);
      return new Map([...first].filter(([name, laterMs]) => others.every((other) => other.get(name) === laterMs)));
    }
    // A user's code gives any value. Another job's rows, or another site's, may be from code that isn't here. And a table's
    // row depends on versions at other times.
    case "process":
    case "results":
    case "mirror":
    case "table":
      return none;
  }
}

function windowEdges(window: StepWindow): TimeColumns {
  if (window.kind === "all" || window.kind === "own") return none;
  const edges = new Map([["windowStart", 0]]);
  return window.kind === "fixed" ? edges.set("windowEnd", window.widthMs) : edges;
}
