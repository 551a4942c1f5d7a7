import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { embeddedLog, open } from "continuum-pipeline";
import { onTestFinished } from "vitest";
import { systemClock } from "../../../connectors/system-clock/system-clock.ts";

/** A project in this process, served if it is given a port. */
export async function openSite(config, port?: number) {
  const root = mkdtempSync(join(tmpdir(), "continuum-"));
  const warnings = [];
  const note = (_, message) => warnings.push(message);
  const app = await open(config, { root, logger: { debug() {}, info() {}, warn: note, error: note } });
  const log = await embeddedLog().connect({ root, directory: join(root, ".continuum"), clock: systemClock });
  onTestFinished(async () => {
    await Promise.all([app.close(), log.close()]);
    rmSync(root, { recursive: true, force: true });
  });
  const server = port === undefined ? undefined : await app.serve({ port });
  return { app, log, warnings, server, url: server?.url };
}
