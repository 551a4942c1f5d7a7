import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundle } from "../bundle.ts";
import { Player } from "./player.ts";

/**
 * Plays seeds in `jobs` processes, and gives each outcome to `onOutcome`. `edits` change the engine's source on its way into
 * them. Seeds are begun in order, and each one that is begun is ended, so after `signal` those played have no gap among them.
 */
export async function launch(
  seeds: Iterable<number>,
  { jobs = 1, edits, signal, timeoutMs, onOutcome, variant = {}, mixed, everyWrite, trace },
) {
  const folder = mkdtempSync(join(tmpdir(), "continuum-simulator-"));
  // No simulated crash loses what the system has buffered, so syncing to a real disk would only take time.
  const scratch = mkdtempSync(join(existsSync("/dev/shm") ? "/dev/shm" : folder, "continuum-"));
  const players = [];
  const cleanUp = () => {
    for (const player of players) player?.kill();
    for (const path of [folder, scratch]) rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  };
  process.once("exit", cleanUp);
  try {
    // A first load in the middle of a seed would take turns that its replay doesn't.
    const script = await bundle(new URL("worker.ts", import.meta.url), folder, { edits, isEager: true });
    const queue = seeds[Symbol.iterator]();
    const work = async (_, at) => {
      while (!signal?.aborted) {
        const { done, value: seed } = queue.next();
        if (done) return;
        if (players[at]?.isSpent !== false) {
          await players[at]?.close();
          players[at] = await Player.start(script, scratch, { variant, mixed, everyWrite, trace });
        }
        for await (const outcome of players[at].play(seed, timeoutMs)) onOutcome(outcome);
      }
    };
    await Promise.all(Array.from({ length: jobs }, work));
  } finally {
    process.off("exit", cleanUp);
    cleanUp();
  }
}

/** Plays seeds one after another, up to the first outcome that `isLast`. */
export async function outcomesOf(seeds: Iterable<number>, { isLast = (_) => false, ...options } = {}) {
  const outcomes = [];
  const stop = new AbortController();
  const onOutcome = (outcome) => {
    outcomes.push(outcome);
    if (isLast(outcome)) stop.abort();
  };
  await launch(seeds, { ...options, signal: stop.signal, onOutcome });
  return outcomes;
}

export function* seedsFrom(first: number, count: number): Iterable<number> {
  for (let seed = first; seed < first + count; seed++) yield seed;
}
