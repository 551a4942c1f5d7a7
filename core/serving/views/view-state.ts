import { readFile, writeFile } from "node:fs/promises";
import { deserialize, serialize } from "node:v8";
import type { Budget } from "../../base/budget.ts";
import { conflict } from "../../base/errors.ts";
import type { Guard } from "../../catalog/leases.ts";
import { lastScrub } from "../../catalog/scrubs.ts";
import { saveView, viewJobName } from "../../catalog/views.ts";
import type { LivePlan, SavedPlan } from "../../operators/common/live/live-plan.ts";
import type { StateSpaceContext } from "../../operators/common/state/state-space.ts";
import { StateSpace } from "../../operators/common/state/state-space.ts";
import { formatSize, OverBudgetError } from "../budget/budget.ts";
import { isStorageOver } from "./view-storage.ts";
import type { ViewContext } from "./views.ts";

/** The share of the views' memory that their operator state may take, beside their DuckDB. */
const heapShare = 1 / 4;
/** The share of their `disk` budget that it may fill. The rest is room for the refresh at work. */
const diskShare = 1 / 2;
/** A view whose state is larger than this fills it again when it resumes. */
const savedBytesMax = 8 * 1024 * 1024;

/** Saved state is the operators' own entries in V8's format. Change the number whenever the shape of an entry changes. */
const layout = `1, V8 ${process.versions.v8.split(".", 2).join(".")}`;

/** Where all of a process's views keep their operator state, so that none of them can evict a job's. */
export function viewStateSpace(context: StateSpaceContext, budget: Budget): StateSpace {
  const problem = `Views may keep ${formatSize(budget.diskBytes)} on disk together, and this one keeps the most.`;
  const disk = { bytesMax: budget.diskBytes * diskShare, error: () => new OverBudgetError(budget, "disk", problem) };
  return new StateSpace(context, { heapBytesMax: budget.memoryBytes * heapShare, disk });
}

/**
 * Saves a view's operator state as it leaves memory, so that it can resume without reading its history again. State that
 * was begun before the last scrub may hold erased values, and is not saved.
 */
export async function saveViewState(
  context: ViewContext,
  id: string,
  live: LivePlan,
  { guard, scrubbedAt }: { readonly guard: Guard; readonly scrubbedAt: number },
): Promise<void> {
  const { catalog } = context;
  if (lastScrub(catalog.latest).stamp !== scrubbedAt || !catalog.latest.get("view", id)) return;
  const saved = live.heapBytes <= savedBytesMax && live.heapBytes > 0 ? live.save() : undefined;
  if (!saved) return;
  await context.tasks.run(undefined, async (task) => {
    const path = task.newPath("state");
    await writeFile(path, serialize(saved));
    const file = await task.storeFile(path, `jobs/${viewJobName(id)}/saved`);
    await catalog.commit((draft) => {
      guard(draft);
      if (lastScrub(draft).stamp !== scrubbedAt) throw conflict("An erasure has had every cache emptied.");
      saveView(draft, id, [{ layout, file }]);
      // Saved state is only a cache, so no view is stopped to make room for it.
      if (isStorageOver(draft, context.budget)) saveView(draft, id, []);
    });
  });
}

/** For a plan that has had no push. State that is missing or in another layout is filled like any other. */
export async function restoreViewState(
  context: ViewContext,
  id: string,
  live: LivePlan,
  signal: AbortSignal,
): Promise<void> {
  const saved = context.catalog.latest.get("view", id)?.saved.find((each) => each.layout === layout);
  if (!saved) return;
  const read = context.tasks.run(signal, async (task) => readFile((await task.localPaths([saved.file]))[0] ?? ""));
  const bytes = await read.catch(() => undefined);
  if (bytes) live.restore(deserialize(bytes) as SavedPlan);
}
