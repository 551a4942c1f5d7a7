import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fasterAllocator } from "../speed.ts";

/** One thread makes the order of native work repeatable. */
const oneThread = { UV_THREADPOOL_SIZE: "1" };
/** Half of a seed's time goes on DuckDB's parsing and planning, which are largely small allocations. Large pages help both. */
const allocatorSettings = {
  ...fasterAllocator,
  MALLOC_CONF: "thp:always,metadata_thp:always,dirty_decay_ms:-1,narenas:1",
  GLIBC_TUNABLES: "glibc.malloc.tcache_count=4096",
};
const nodeFlags = [
  "--use-largepages=silent",
  "--min-semi-space-size=16",
  "--single-threaded-gc",
  "--no-flush-bytecode",
];

/** A worker that has grown past this is replaced, so that no leak can end a run of many hours. */
const residentBytesMax = 1.5 * 2 ** 30;

/** A process that plays one seed at a time. If it dies or hangs, that is the failure of the seed in hand. */
export class Player {
  /** Whether the next seed needs a new process. A seed that failed may have left anything behind. */
  isSpent = false;
  #child;
  #lines;
  #exited;
  #scratch;

  static async start(script, folder, request) {
    const player = new Player(script, folder, request);
    if (await player.#nextMessage()) return player;
    throw new Error(`The simulator ended with ${await player.#exited} before its first seed.`);
  }

  constructor(script, folder, request) {
    this.#scratch = mkdtempSync(join(folder, "worker-"));
    this.#child = spawn(
      process.execPath,
      [...nodeFlags, script, JSON.stringify({ ...request, scratch: this.#scratch })],
      {
        env: { ...process.env, ...oneThread, ...allocatorSettings },
        stdio: ["pipe", "pipe", "inherit"],
      },
    );
    // A worker that has died can't be written to, and the end of its output says so already.
    this.#child.stdin.on("error", () => {});
    this.#lines = createInterface(this.#child.stdout)[Symbol.asyncIterator]();
    this.#exited = once(this.#child, "exit").then(([code, signal]) => signal ?? `code ${code}`);
  }

  /** Gives the seed's outcome, or with `everyWrite` one for each crash. Each may take up to `timeoutMs`. */
  async *play(seed: number, timeoutMs?: number) {
    this.#child.stdin.write(`${seed}\n`);
    for (;;) {
      const timer = timeoutMs && setTimeout(() => this.kill(), timeoutMs);
      const message = await this.#nextMessage().finally(() => clearTimeout(timer));
      if (message?.residentBytes) {
        this.isSpent ||= message.residentBytes > residentBytesMax;
        return;
      }
      const outcome = message?.outcome ?? (await this.#outcomeOfDeath(seed, timeoutMs));
      this.isSpent ||= outcome.failure !== undefined;
      yield outcome;
      if (!message) return;
    }
  }

  kill(): void {
    this.#child.kill("SIGKILL");
  }

  async close(): Promise<void> {
    this.kill();
    await this.#exited;
    rmSync(this.#scratch, { recursive: true, force: true });
  }

  async #nextMessage() {
    const { done, value } = await this.#lines.next();
    return done ? undefined : JSON.parse(value);
  }

  async #outcomeOfDeath(seed, timeoutMs) {
    const ending = await this.#exited;
    const what = this.#child.killed ? `was still at it after ${timeoutMs / 1000} s` : `ended with ${ending}`;
    return { seed, name: String(seed), counts: {}, writes: 0, failure: `Its process ${what}.` };
  }
}
