import { cpuSeconds } from "../timing.ts";

/** Does the work, and gives how many cores a measured process used meanwhile, and how many this one did. */
export async function coresDuring(measured, work) {
  const before = { engine: await measured.cpuSeconds(), harness: cpuSeconds(), time: performance.now() };
  await work();
  const engine = (await measured.cpuSeconds()) - before.engine;
  const elapsed = (performance.now() - before.time) / 1000;
  return { engine: engine / elapsed, harness: (cpuSeconds() - before.harness) / elapsed };
}
