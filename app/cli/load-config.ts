import { existsSync, statSync } from "node:fs";
import { relative, resolve } from "node:path";
import { ContinuumError, invalid, messageOf } from "../../core/errors.ts";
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
  const [{ createJiti }, api] = await Promise.all([import("jiti"), import("../index.ts")]);
  // With no cache on disk, nobody else who can write to the temporary folder can supply the code that runs.
  const jiti = createJiti(file, { virtualModules: { "continuum-pipeline": api }, fsCache: false });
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

/** The message, and the place in the user's code that threw. */
function explain(error: unknown): string {
  const message = messageOf(error)
    .replace(/\nRequire stack:.*/s, "")
    .replace(/\.$/, "");
  const frame = error instanceof Error ? /^ +at (?:.*\()?(.+:\d+):\d+\)?$/m.exec(error.stack ?? "")?.[1] : undefined;
  return frame && !/^node:|node_modules/.test(frame) ? `${message} (at ${frame})` : message;
}
