import { checkTemplates } from "../core/engine/check-templates.ts";
import { type Config, settingsOf } from "./config.ts";
import type { Continuum } from "./continuum.ts";
import { OpenProject } from "./open-project.ts";
import { type OpenOptions, openRuntime } from "./open-runtime.ts";
import { actions } from "./operations/actions.ts";
import { ingestion } from "./operations/ingest.ts";
import { inspections } from "./operations/inspections.ts";
import { live } from "./operations/live.ts";
import { maintenance } from "./operations/maintenance.ts";
import { queries } from "./operations/queries.ts";
import { reruns } from "./operations/reruns.ts";

/** Opens a project. Any number of processes may have one open at once. */
export async function open(config: Config, options: OpenOptions = {}): Promise<Continuum> {
  const settings = settingsOf(config);
  return checkedOperations(new OpenProject(await openRuntime(config, settings, options), settings));
}

/** Finishes checking the config, where that takes DuckDB, and closes the project if it is wrong. */
export async function checkedOperations(project: OpenProject): Promise<Continuum> {
  const { runtime, jobs, settings } = project;
  try {
    await checkTemplates(runtime.database, [...jobs, ...(settings.site?.queries.values() ?? [])]);
  } catch (error) {
    await project.close();
    throw error;
  }
  return operationsOf(project);
}

export function operationsOf(project: OpenProject): Continuum {
  const continuum: Continuum = {
    ...actions(project),
    ...reruns(project),
    ...ingestion(project),
    ...queries(project),
    ...inspections(project),
    ...maintenance(project),
    ...live(project),
    serve: async (options) => (await import("./http/serve.ts")).serve(project, continuum, options),
    close: () => project.close(),
  };
  return continuum;
}
