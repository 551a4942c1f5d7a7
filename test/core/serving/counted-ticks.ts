import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { count, job } from "continuum-pipeline";
import { expect } from "vitest";
import { budgetedProject } from "./budgeted-project.ts";
import { tick, ticksIn } from "./ticks.ts";

export const east = ticksIn("east");
export const total = job(
  "total",
  east.groupBy().aggregate(() => ({ ticks: count() })),
);
export const counted = { stream: "east", aggregates: { ticks: { fn: "count" } } };
export const hopping = { ...counted, window: { width: "10000s", step: "1s" } };
export const bySymbol = { ...counted, groupBy: ["symbol"] };
export const ticks = (length, symbolOf = (_) => "A") => Array.from({ length }, (_, at) => tick(symbolOf(at), at, at));
export const refusal = (problem, setting) => ({
  kind: "invalid",
  problem: expect.stringMatching(problem),
  remedy: expect.stringContaining(`"views.budget.${setting}"`),
});
export const snapshotOf = async (app, request) => (await app.view(request)).snapshot();

/** A project whose stream has been given some records, and whose job has counted them. */
export async function projectWith(records, budget = {}) {
  const project = await budgetedProject({ jobs: [total], views: { budget } });
  const send = async (more) => {
    await project.app.append(east, more);
    await project.app.run({ once: true });
  };
  await send(records);
  return Object.assign(project, { send });
}

export function bytesStoredByViews({ root }) {
  const jobs = join(root, ".continuum", "store", "jobs");
  const files = statSync(jobs, { throwIfNoEntry: false }) ? readdirSync(jobs, { recursive: true }) : [];
  const ofViews = files.filter((file) => file.startsWith("_view-") && file.endsWith(".parquet"));
  return ofViews.reduce((sum, file) => sum + statSync(join(jobs, file)).size, 0);
}
