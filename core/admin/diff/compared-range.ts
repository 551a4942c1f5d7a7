import { formatInstant, formatRange } from "../../base/time/instant.ts";
import { allTime, type Range } from "../../base/time/ranges.ts";
import { toWindowEdges } from "../../operators/common/analysis/output-windows.ts";
import type { DiffPlan } from "./plan-diff.ts";
import type { DiffReport } from "./reports.ts";

/**
 * A window's row has its start time, so a bound inside a window acts as the next edge. That is easy to miss: the date
 * 2026-02-01 is a midnight in UTC, and by then February has begun in Berlin.
 */
export function comparedRange(plan: DiffPlan): Pick<DiffReport, "range" | "notes"> {
  const { job, range } = plan;
  if (range.from === allTime.from && range.to === allTime.to) return { range: null, notes: [] };
  const compared = { ...range };
  const notes: string[] = [];
  for (const bound of ["from", "to"] as const) {
    const window = range[bound] === allTime[bound] ? undefined : windowAround(plan, range[bound]);
    if (!window) continue;
    compared[bound] = window.to;
    const { from, to } = formatRange(window);
    const outcome =
      bound === "from" ? "is left out" : window.from < range.from ? "is left out too" : "is compared whole";
    notes.push(
      `--${bound} ${formatInstant(range[bound])} is inside a window of "${job.name}", which ${outcome}. The nearest edges are ${from} and ${to}.`,
    );
  }
  return { range: formatRange(compared), notes };
}

/** The edges on each side of a time, unless it is one itself. */
function windowAround({ job }: DiffPlan, time: number): Range | undefined {
  const [edges] = toWindowEdges(job.plan, [{ from: time, to: time + 1 }]);
  return edges?.from === time ? undefined : edges;
}
