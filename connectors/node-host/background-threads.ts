import { readdirSync } from "node:fs";
import { readlink } from "node:fs/promises";
import { constants, getPriority, setPriority } from "node:os";
import { basename } from "node:path";
import type { BackgroundThreads } from "../../core/ports/host.ts";

/** Idle threads of Node's pool take calls in turn, so this many calls meet all of a pool of the usual size. */
const poolProbes = 32;

/** Linux gives each thread a priority of its own, and lists a process's threads in /proc. */
export class LinuxThreads implements BackgroundThreads {
  readonly #adopted = new Set<number>();
  #isLowered = false;

  async adopt<T>(start: () => Promise<T>): Promise<T> {
    const before = new Set(threadIds());
    const started = await start();
    const after = new Set(threadIds());
    for (const id of this.#adopted) if (!after.has(id)) this.#adopted.delete(id);
    for (const id of after) if (!before.has(id)) this.#adopted.add(id);
    if (this.#isLowered) lower(this.#adopted);
    return started;
  }

  async lowerPriority(): Promise<void> {
    const ids = new Set(this.#adopted);
    // The link is read on a thread of the pool, and ends in that thread's id.
    for (let probe = 0; probe < poolProbes; probe++) ids.add(Number(basename(await readlink("/proc/thread-self"))));
    this.#isLowered = true;
    lower(ids);
  }
}

function lower(ids: ReadonlySet<number>): void {
  const priority = Math.min(getPriority() + constants.priority.PRIORITY_BELOW_NORMAL, constants.priority.PRIORITY_LOW);
  for (const id of threadIds()) {
    try {
      if (ids.has(id) && id !== process.pid) setPriority(id, priority);
    } catch {
      // A sandbox may forbid it, or the thread may have just ended. Ticks are then only slower beside bulk work.
    }
  }
}

function threadIds(): number[] {
  return readdirSync("/proc/self/task").map(Number);
}
