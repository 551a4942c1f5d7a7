import type { Budget, BudgetName, Resource } from "../../base/budget.ts";
import { ContinuumError } from "../../base/errors.ts";
import { parseBytes } from "../../base/schema/bytes.ts";
import type { CheckedDuration } from "../../base/time/checked-duration.ts";
import { type Duration, formatDuration, parsePositiveDuration } from "../../base/time/duration.ts";

const MiB = 1024 * 1024;

/**
 * Unless the config says otherwise, a budget has a share of the `memory` setting, in addition to it. Requests have more
 * than views, since they read whole rows, and reading a segment of wide ones takes four times its size.
 */
const defaults = {
  views: { memoryShare: 0.25, memoryBytesMin: 128 * MiB, diskBytes: 1024 * MiB },
  http: { memoryShare: 0.5, memoryBytesMin: 256 * MiB, diskBytes: 2048 * MiB },
};
const timeDefault: Duration = "30s";

export interface BudgetOptions<D extends Duration = Duration> {
  /** For their own DuckDB, beside the config's `memory`. By default a quarter of that for views, and half for requests. */
  readonly memory?: string | number;
  /** For what doesn't fit in that memory. By default 1 GiB for views, and 2 GiB for requests. */
  readonly disk?: string | number;
  /** How long DuckDB may work on one request, or one refresh of a view. 30 seconds by default. */
  readonly time?: CheckedDuration<D>;
}

/** The limits on live views or on HTTP requests, which keep them from taking the resources that jobs need. */
export function budgetOf(name: BudgetName, options: BudgetOptions | undefined, jobMemoryBytes: number): Budget {
  const { memoryShare, memoryBytesMin, diskBytes } = defaults[name];
  const memoryDefault = Math.max(Math.floor(jobMemoryBytes * memoryShare), memoryBytesMin);
  return {
    name,
    memoryBytes: parseBytes(options?.memory ?? memoryDefault, `"${name}.budget.memory"`),
    diskBytes: parseBytes(options?.disk ?? diskBytes, `"${name}.budget.disk"`),
    timeMs: parsePositiveDuration(options?.time ?? timeDefault, `"${name}.budget.time"`),
  };
}

const advice: Readonly<Record<BudgetName, string>> = {
  views: 'Ask for fewer groups, a longer window step or a later "from", or make it a job',
  http: "Ask for a shorter range or fewer rows, or use the command line, which has no budget",
};

/** A view or a request needs more than its budget. The same work would fail again, so it is not retried. */
export class OverBudgetError extends ContinuumError {
  readonly resource: Resource;

  constructor({ name }: Budget, resource: Resource, problem: string, cause?: unknown) {
    const remedy = `${advice[name]}. The operator can raise "${name}.budget.${resource}".`;
    super("invalid", { problem, remedy, cause });
    this.resource = resource;
  }
}

/** The error for work that has used up one of a budget's three resources. */
export function exhausted(budget: Budget, resource: Resource, cause?: unknown): OverBudgetError {
  const needs = {
    memory: `more than its budget of ${formatSize(budget.memoryBytes)} of memory`,
    disk: `more than its budget of ${formatSize(budget.diskBytes)} of disk`,
    time: `longer than its budget of ${formatDuration(budget.timeMs)}`,
  };
  return new OverBudgetError(budget, resource, `${subjectOf(budget)} needs ${needs[resource]}.`, cause);
}

/** Which resource one of DuckDB's errors says that it ran out of, if any. */
export function resourceUsedUp(message: string): Resource | undefined {
  if (/failed to offload data block/.test(message)) return "disk";
  return /Out of Memory|failed to (allocate|pin)|could not allocate/.test(message) ? "memory" : undefined;
}

export function subjectOf({ name }: Budget): string {
  return name === "views" ? "The view" : "The request";
}

export function formatSize(bytes: number): string {
  return `${(bytes / MiB).toLocaleString("en-US", { maximumSignificantDigits: 4 })} MiB`;
}
