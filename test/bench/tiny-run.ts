import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

/** A folder that lasts until the test ends. */
export function tinyFolder() {
  const folder = mkdtempSync(join(tmpdir(), "continuum-bench-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Rejects unless the script exits with 0. */
export const runScript = (script, ...args) =>
  promisify(execFile)(process.execPath, ["--import", "tsx", fileURLToPath(new URL(script, import.meta.url)), ...args]);

/** Runs some measures once, on a tiny input and with no peers. Gives what they print. */
export async function tinyBench(results, names) {
  const options = ["--scale", "0.0005", "--runs", "1", "--no-peers", "--results", results];
  const { stdout } = await runScript("main.ts", ...options, ...names.split(" "));
  return stdout;
}
