import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { open } from "continuum-pipeline";
import { onTestFinished } from "vitest";
import { SettableClock } from "../project.ts";

/** Text that doesn't compress. */
export const noise = (length: number): string => randomBytes(length).toString("base64url").slice(0, length);

/** A project with any config, such as one with budgets. `another` opens it as a second process would. */
export async function budgetedProject(config) {
  const root = mkdtempSync(join(tmpdir(), "continuum-"));
  const clock = new SettableClock();
  const warnings = [];
  const note = (_, message) => void warnings.push(message);
  const logger = { debug() {}, info() {}, warn: note, error: note };
  const opened = [];
  const another = async (changes = {}) => {
    opened.push(await open({ ...config, ...changes }, { root, clock, logger }));
    return opened.at(-1);
  };
  onTestFinished(async () => {
    for (const each of opened) await each.close();
    rmSync(root, { recursive: true, force: true });
  });
  return { app: await another(), another, root, clock, warnings };
}
