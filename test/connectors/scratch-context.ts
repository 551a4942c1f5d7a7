import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { systemClock } from "../../connectors/system-clock/system-clock.ts";
import type { ConnectContext } from "../../core/ports/connector.ts";

/** Gives a maker of empty projects, all removed after the suite that calls this. */
export function scratchContexts(): () => ConnectContext {
  const parent = mkdtempSync(join(tmpdir(), "continuum-"));
  afterAll(() => rmSync(parent, { recursive: true, force: true }));
  return () => {
    const root = mkdtempSync(join(parent, "project-"));
    return { root, directory: join(root, ".continuum"), clock: systemClock };
  };
}
