import type { Budget } from "../../base/budget.ts";
import { limits } from "../../base/limits.ts";
import { formatDuration } from "../../base/time/duration.ts";
import { allTime, size } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { planRefresh } from "../../engine/refresh/plan-refresh.ts";
import type { AggregateStep } from "../../operators/aggregate/step.ts";
import { stepsOf } from "../../operators/common/analysis/tree.ts";
import { OverBudgetError } from "../budget/budget.ts";

/** How many updates of overlapping windows a refresh is allowed, for each second of its time budget. */
const windowUpdatesPerSecond = 1_000_000;

/** The most input records that one refresh of a view takes, where its work can be divided. */
export function refreshRowsMax({ memoryBytes }: Budget): number {
  return Math.min(limits.liveBulkRowsMax, memoryBytes / limits.materialisedRowBytes);
}

/**
 * Refuses a view whose next refresh can be seen, from the catalog alone, to be past its budget. Overlapping windows
 * are the one thing in a view that multiplies its input: 5,000 records, each in 10,000 windows, are 50 million updates.
 */
export function checkForeseenCost(snapshot: Snapshot, job: JobSpec, budget: Budget): void {
  const { plan } = job;
  if (plan.kind !== "aggregate" || plan.window.kind !== "fixed") return;
  const { widthMs, stepMs } = plan.window;
  if (widthMs <= stepMs) return;
  const windowsPerRecord = Math.ceil(widthMs / stepMs);
  const updatesMax = (budget.timeMs / 1000) * windowUpdatesPerSecond;
  for (const { times, rows } of planRefresh(snapshot, job, { scope: [allTime], rowsMax: refreshRowsMax(budget) })
    .units) {
    // The records of each `stepMs` go to their windows as one partial aggregate, unless all their values are kept.
    const merged = keepsEveryValue(plan) ? rows : Math.min(rows, size(times) / stepMs);
    const updates = merged * windowsPerRecord;
    if (updates <= updatesMax) continue;
    throw new OverBudgetError(
      budget,
      "time",
      `The view puts each record in ${formatCount(windowsPerRecord)} windows, which makes about ${formatCount(updates)} updates ` +
        `for ${formatCount(rows)} records. Its budget of ${formatDuration(budget.timeMs)} allows ${formatCount(updatesMax)}.`,
    );
  }
}

/** The catalog can't say how many records a filter keeps, so a view with one is given the benefit of the doubt. */
function keepsEveryValue(plan: AggregateStep): boolean {
  const isFiltered = stepsOf(plan).some(({ kind }) => kind === "where");
  return !isFiltered && Object.values(plan.aggregates).some(({ fn }) => ["quantile", "stddev", "collect"].includes(fn));
}

function formatCount(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}
