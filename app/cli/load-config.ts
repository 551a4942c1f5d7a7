import { existsSync, statSync } from "node:fs";
import { createRequire, register } from "node:module";
import { extname, relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { ContinuumError, invalid, messageOf } from "../../core/base/errors.ts";
import { t } from "../../core/base/schema/column.ts";
import type { Config } from "../config.ts";
import { isContinuumError } from "./failure.ts";

const usualNames = ["ts", "mts", "js", "mjs"].map((extension) => `continuum.config.${extension}`);

export function findConfig(given: string | undefined): string {
  if (given !== undefined) {
    if (statSync(given, { throwIfNoEntry: false })?.isFile()) return resolve(given);
    throw invalid(`There is no config file at ${resolve(given)}.`, "Check the path that --config gives.");
  }
  const found = usualNames.find(existsSync);
  if (found) return resolve(found);
  throw invalid(
    `There is no continuum.config.ts in ${process.cwd()}.`,
    'Run "continuum init" to make one, or name one with --config FILE.',
  );
}

/** The config's imports of this package give the modules that are running, whatever is installed beside it. */
export async function loadConfig(file: string): Promise<Config> {
  const api = await import("../index.ts");
  // An import would first read all of jiti for the names that it exports, and every command would wait for that.
  const { createJiti } = createRequire(import.meta.url)("jiti") as typeof import("jiti");
  shadowInstalledCopy(file);
  // jiti's own cache is in the temporary folder, where anyone who can write could supply the code that runs.
  const fsCache = process.env.CONTINUUM_CONFIG_CACHE ? resolve(process.env.CONTINUUM_CONFIG_CACHE) : false;
  const jiti = createJiti(file, { virtualModules: { "continuum-pipeline": api }, fsCache });
  const exported = await jiti.import<{ default?: unknown }>(file).catch((error: unknown) => {
    if (isContinuumError(error)) throw error;
    throw new ContinuumError("invalid", {
      problem: `${relative(".", file)} could not be loaded: ${explain(error)}.`,
      remedy: "Correct it and try again.",
      cause: error,
    });
  });
  const config = Object.hasOwn(exported, "default") ? exported.default : undefined;
  if (typeof config === "object" && config !== null) return config as Config;
  throw invalid(`${relative(".", file)} exports no config.`, 'End it with "export default defineConfig({ jobs })".');
}

/** jiti leaves plain JavaScript modules to Node, which would give them another copy if one is installed. */
function shadowInstalledCopy(file: string): void {
  const running = new URL(`../index${extname(import.meta.url)}`, import.meta.url).href;
  try {
    if (pathToFileURL(createRequire(file).resolve("continuum-pipeline")).href === running) return;
  } catch {
    // With none installed, Node's import fails and jiti loads the module itself.
    return;
  }
  const hook = `export const resolve = (name, context, next) =>
    next(name === "continuum-pipeline" ? ${JSON.stringify(running)} : name, context);`;
  register(`data:text/javascript,${encodeURIComponent(hook)}`);
}

/** The message, and the place in the user's code that threw. */
function explain(error: unknown): string {
  const message = messageOf(error)
    .replace(/\nRequire stack:.*/s, "")
    .replace(/\b_continuumPipeline\./g, "")
    .replace(/^t\.\w+ is not a function$/, `$&; the types are ${Object.keys(t).join(", ")}`)
    .replace(/\.$/, "");
  const frame = error instanceof Error ? /^ +at (?:.*\()?(.+:\d+):\d+\)?$/m.exec(error.stack ?? "")?.[1] : undefined;
  return frame && !/^node:|node_modules/.test(frame) ? `${message} (at ${frame})` : message;
}
