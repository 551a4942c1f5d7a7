import { peakGiB } from "../peak-memory.ts";
import { cpuSeconds } from "../timing.ts";

// A measured process's side of `start-process.ts`.

export const parentsOptions = () => JSON.parse(process.argv[2]);

/** Tells the parent that this process is ready, and calls these functions when it asks. It ends when the parent leaves. */
export function answerParent(functions, close) {
  const all = { cpuSeconds, peakGiB, ...functions };
  process.on("message", async ({ name, args }) => process.send({ answer: await all[name](...args) }));
  process.once("disconnect", async () => {
    await close();
    process.exit();
  });
  process.send({ answer: Object.keys(all) });
}
