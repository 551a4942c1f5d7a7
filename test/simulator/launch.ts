import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { bundle } from "../bundle.ts";

/**
 * Plays seeds in processes of their own, and gives each outcome. `shares` has a list of `{ from, to, step }` for each
 * process. `edits` change the engine's source on its way into them.
 */
export async function launch(
  shares,
  { trace, everyWrite, expiry, layers, sealing, erasing, iceberg, family, edits, onOutcome = (_) => {} } = {},
) {
  const folder = mkdtempSync(join(tmpdir(), "continuum-simulator-"));
  // No simulated crash loses what the system has buffered, so syncing to a real disk would only take time.
  const scratch = mkdtempSync(join(existsSync("/dev/shm") ? "/dev/shm" : folder, "continuum-"));
  const outcomes = [];
  const children = [];
  const cleanUp = () => {
    for (const child of children) child.kill("SIGKILL");
    for (const path of [folder, scratch]) rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  };
  process.once("exit", cleanUp);
  try {
    // A first load in the middle of a seed would take turns that its replay doesn't.
    const script = await bundle(new URL("worker.ts", import.meta.url), folder, { edits, isEager: true });
    const work = async (seeds) => {
      const request = { seeds, scratch, trace, everyWrite, expiry, layers, sealing, erasing, iceberg, family };
      const child = spawn(process.execPath, [script, JSON.stringify(request)], {
        // One thread makes the order of native work repeatable. Planning queries is largely small allocations.
        env: { ...process.env, UV_THREADPOOL_SIZE: "1", GLIBC_TUNABLES: "glibc.malloc.tcache_count=4096" },
        stdio: ["ignore", "pipe", "inherit"],
      });
      children.push(child);
      const exited = once(child, "exit");
      let last = "none";
      for await (const line of createInterface(child.stdout)) {
        outcomes.push(JSON.parse(line));
        last = outcomes.at(-1).name;
        if (onOutcome(outcomes.at(-1)) === "stop") return;
      }
      const [code, signal] = await exited;
      if (code !== 0) throw new Error(`The simulator ended with ${code ?? signal}. Its last whole seed was ${last}.`);
    };
    await Promise.all(shares.map(work));
    return outcomes;
  } finally {
    process.off("exit", cleanUp);
    cleanUp();
  }
}

export const only = (...seeds) => seeds.map((seed) => ({ from: seed, to: seed + 1, step: 1 }));
