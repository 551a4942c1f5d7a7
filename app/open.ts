import type { Duration } from "../core/base/time/duration.ts";
import { checkTemplates } from "../core/engine/check-templates.ts";
import { type Config, settingsOf } from "./config.ts";
import type { Continuum } from "./continuum.ts";
import { OpenProject } from "./open-project.ts";
import { type OpenOptions, openRuntime } from "./open-runtime.ts";
import { allOperations } from "./operations/all.ts";

/** Opens a project. Any number of processes may have one open at once. */
export async function open<D extends Duration = Duration>(
  config: Config<D>,
  options: OpenOptions = {},
): Promise<Continuum> {
  return checkedOperations(await openProject(config, options));
}

export async function openProject<D extends Duration>(config: Config<D>, options: OpenOptions): Promise<OpenProject> {
  const settings = settingsOf(config);
  return new OpenProject(await openRuntime(config, settings, options), settings);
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
    ...allOperations(project),
    serve: async (options) => (await import("./http/serve.ts")).serve(project, continuum, options),
    close: () => project.close(),
  };
  return continuum;
}
