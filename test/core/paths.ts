import { vi } from "vitest";
import { limits } from "../../core/base/limits.ts";
import { StagedResults } from "../../core/engine/publish/staged-results.ts";
import { WindowOperator } from "../../core/operators/common/live/by-window.ts";
import { TickPublisher } from "../../core/scheduler/tick/tick-publisher.ts";
import type { Project } from "./project.ts";

/**
 * How new records reach a job's results: in a tick, in a refresh that pushes them through the live operators, in one that
 * hands an aggregate their partials, or in one that computes the results anew.
 */
export type Path = "tick" | "push" | "partials" | "bulk";

type Limits = Partial<Record<keyof typeof limits, number>>;

/** These leave a refresh no other choice. */
const limitsFor: Record<Path, Limits> = {
  tick: {},
  push: { liveRows: Infinity },
  partials: { liveRows: -1, liveCostFactor: Infinity, partialsCostFactor: -1 },
  bulk: { liveRows: -1, liveCostFactor: Infinity, partialsCostFactor: Infinity },
};

export async function withLimits<T>(changed: Limits, body: () => Promise<T>): Promise<T> {
  const usual = { ...limits };
  Object.assign(limits, changed);
  try {
    return await body();
  } finally {
    Object.assign(limits, usual);
  }
}

/** The paths by which results were made while `body` ran, each once, in the order in which they were last taken. */
export async function pathsTaken(body: () => Promise<unknown>): Promise<Path[]> {
  const spies = {
    tick: vi.spyOn(TickPublisher.prototype, "publish"),
    push: vi.spyOn(StagedResults.prototype, "applyLive"),
    partials: vi.spyOn(WindowOperator.prototype, "pushInBulk"),
    bulk: vi.spyOn(StagedResults.prototype, "replaceResults"),
  };
  try {
    await body();
    const lastCall = (path: Path): number => spies[path].mock.invocationCallOrder.at(-1) ?? 0;
    const taken = (Object.keys(spies) as Path[]).filter((path) => lastCall(path) > 0);
    // What partials change goes to the changelog too.
    return taken
      .filter((path) => path !== "push" || !taken.includes("partials"))
      .sort((a, b) => lastCall(a) - lastCall(b));
  } finally {
    for (const spy of Object.values(spies)) spy.mockRestore();
  }
}

/** Runs a project once, steering its new records onto one path, and gives the paths that were really taken. */
export async function runBy(project: Project, path: Path): Promise<Path[]> {
  project.internals.ticksFirst = path === "tick";
  try {
    return await withLimits(limitsFor[path], () => pathsTaken(() => project.run()));
  } finally {
    project.internals.ticksFirst = false;
  }
}
