import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { test } from "vitest";
import { Random } from "../simulator/random.ts";
import { Billing } from "./billing.ts";

const kills = 100;

test(`a run killed at ${kills} random moments leaves every result and sink right`, async () => {
  const random = new Random(8);
  const billing = await Billing.start();
  let next = billing.prepare();
  for (let kill = 0; kill < kills; kill++) {
    const run = next.go();
    next = billing.prepare();
    // Half the time it is delivering. Otherwise it may still be starting, or reading what it missed.
    if (random.oneIn(2)) await billing.progresses();
    await setTimeout(random.below(1200));
    await run.kill();
    if (random.oneIn(10)) rmSync(join(billing.root, ".continuum", "cache"), { recursive: true, force: true });
  }
  next.go();
  await billing.check();
  await next.kill();
});
