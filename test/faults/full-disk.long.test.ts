import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Billing } from "./billing.ts";

const diskBytes = 64 * 2 ** 20;

// Linux only: the run gets a mount namespace of its own, with a small disk for its catalog and its cache.
test("a run outlives a full disk, and says what it is waiting for", async () => {
  const billing = await Billing.start();
  const mount = `mount -t tmpfs -o size=${diskBytes} tmpfs "$0" && exec "$@"`;
  const run = billing.prepare(["unshare", "--map-root-user", "--mount", "sh", "-c", mount, billing.root]).go();
  const disk = `/proc/${run.pid}/root${billing.root}`;
  for (let fills = 0; fills < 3; fills++) {
    await billing.progresses();
    expect(() => writeFileSync(join(disk, "filler"), Buffer.alloc(diskBytes))).toThrow(/ENOSPC/);
    await run.says(/Waiting 1s600ms .*(No space|no space|disk is full).*room/);
    rmSync(join(disk, "filler"));
    await run.says(/Back to/);
  }
  await billing.checkSinks();
  process.kill(run.pid, "SIGSTOP");
  cpSync(join(disk, ".continuum"), join(billing.root, ".continuum"), {
    recursive: true,
    filter: (path) => !path.endsWith("cache"),
  });
  await run.kill();
  await billing.checkResults(await billing.open());
});
