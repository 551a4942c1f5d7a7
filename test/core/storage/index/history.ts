import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Continuum } from "continuum-pipeline";
import type { Store } from "../../../../core/ports/store.ts";
import { type Project, type ProjectOptions, testProject } from "../../project.ts";
import { during, hourly, hourOf, type Reading, readings, type Totals } from "../../readings.ts";
import { setLimits } from "../../set-limits.ts";

/** A dozen segments or result files make an index of three levels, and none is compacted. */
export const tinyIndex = {
  recentEntriesKept: 2,
  pageEntriesMax: 2,
  rootPagesMax: 2,
  compactionFanIn: 1000,
  liveRows: 0,
  liveCostFactor: 1e9,
  partialsCostFactor: 1e9,
};

/** Adds a segment and a result file for each of some hours. Returns their readings. */
export async function addHours(project: Project, from: number, to: number): Promise<Reading[]> {
  for (let at = from; at < to; at++) {
    await project.app.append("readings", during(at, at + 1));
    await project.run();
    await project.app.archive();
  }
  await project.run();
  return during(from, to);
}

/** A project whose `hours` of readings and results are mostly in the index. */
export async function indexed(hours = 12, options: ProjectOptions = {}, moreLimits = {}) {
  setLimits({ ...tinyIndex, ...moreLimits });
  const project = await testProject({ jobs: [hourly(readings())], ...options });
  return { project, all: await addHours(project, 0, hours) };
}

export async function totalsOf(app: Continuum): Promise<Totals> {
  const rows = await app.query("hourly");
  return Object.fromEntries(rows.map((row) => [hourOf(row.windowStart as Date), [row.readings, row.total]])) as Totals;
}

export function latest(project: Project) {
  return project.internals.runtime.catalog.latest;
}

/** The paths of the objects in one folder of the store. */
export function objectsIn(project: Project, folder: string): string[] {
  const path = join(project.directory, "store", folder);
  return readdirSync(path).map((name) => join(path, name));
}

/** Another process with an empty cache, and the keys that it has fetched from the store. */
export async function coldProcess(project: Project, changes: ProjectOptions = {}) {
  await project.reopen({ loseCache: true });
  const fetched: string[] = [];
  const store = (real: Store): Partial<Store> => ({
    get(key, file) {
      fetched.push(key);
      return real.get(key, file);
    },
  });
  const app = await project.another({ ...changes, faults: { store } });
  return { app, fetched: (folder: string): number => fetched.filter((key) => key.includes(`/${folder}/`)).length };
}
