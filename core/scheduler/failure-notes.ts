import { Activity, type RunObserver } from "../base/activity.ts";
import { limits } from "../base/limits.ts";
import type { FailureEntry } from "../catalog/entries.ts";
import { clearFailures, noteFailing } from "../catalog/failures.ts";
import { jobLease, liveLease, streamLease } from "../catalog/leases.ts";
import type { Draft, Snapshot } from "../catalog/snapshot.ts";
import type { RefreshContext } from "../engine/refresh/refresh.ts";

/** Work is noted once it has failed this many times in a row, or has failed again after this long. */
const failuresMin = 3;
const failingMsMin = 1000;
/** While it goes on failing, its note is written again this often, with the latest error. */
const renewMs = 60_000;
/** A note that nobody has renewed for this long is of work that is no longer done, such as a former shard's. */
const abandonedMs = 5 * renewMs;
const messageLengthMax = 2000;

/** The work that `status` reports on, and the stream or job that it names. A sink notes its own failures. */
const notedWork = /^(?:reading|archiving|refreshing|folding|computing|publishing)\b[^"]*"([^"]+)"/;

interface Streak {
  readonly since: number;
  failures: number;
  notedAt?: number;
}

/** Gives a run an `Activity` that notes its failing work in the catalog, where every process's `status` finds it. */
export async function notingFailures(
  context: RefreshContext,
  { once, signal }: { readonly once: boolean; readonly signal: AbortSignal },
  run: (activity: Activity) => Promise<void>,
): Promise<void> {
  const notes = new FailureNotes(context, once);
  try {
    await run(new Activity(context.activity, notes));
  } finally {
    if (once && !signal.aborted) await notes.clearCaughtUp();
  }
}

/** Work that goes well writes nothing. A note outlasts its run, until the same work succeeds in another. */
class FailureNotes implements RunObserver {
  readonly #context: Pick<RefreshContext, "catalog" | "clock" | "host">;
  readonly #isOnce: boolean;
  /** By what is being done. */
  readonly #streaks = new Map<string, Streak>();
  /** The streams and jobs that this run has worked on. */
  readonly #sources = new Set<string>();
  #seen: Snapshot | undefined;
  #seenAt = -Infinity;

  constructor(context: Pick<RefreshContext, "catalog" | "clock" | "host">, isOnce: boolean) {
    this.#context = context;
    this.#isOnce = isOnce;
  }

  async failed(doing: string, message: string, isLast: boolean): Promise<void> {
    const source = notedWork.exec(doing)?.[1];
    if (source === undefined) return;
    const now = this.#context.clock.now();
    const streak = this.#streaks.get(doing) ?? { since: now, failures: 0 };
    this.#streaks.set(doing, streak);
    this.#sources.add(source);
    streak.failures++;
    const isDue =
      streak.notedAt === undefined
        ? streak.failures >= failuresMin || now - streak.since >= failingMsMin
        : Math.abs(now - streak.notedAt) >= renewMs;
    if (!isDue && !isLast) return;
    const note = { doing, message: message.slice(0, messageLengthMax), since: streak.since, notedAt: now };
    const isWritten = await this.#commit((draft) => noteFailing(draft, source, note));
    if (isWritten) streak.notedAt = now;
  }

  async worked(doing: string): Promise<void> {
    const source = notedWork.exec(doing)?.[1];
    if (source === undefined) return;
    this.#streaks.delete(doing);
    this.#sources.add(source);
    // A run that is to catch up does several steps under one name, and the next may be the one that fails.
    if (this.#isOnce) return;
    const now = this.#context.clock.now();
    const isOver = (note: FailureEntry): boolean =>
      note.doing === doing || (now - note.notedAt > abandonedMs && !this.#streaks.has(note.doing));
    const recent = await this.#recentSnapshot(now);
    if (recent?.all("failure", source).some(isOver))
      await this.#commit((draft) => clearFailures(draft, source, isOver));
  }

  /** For a run that was to catch up: all that it didn't fail at has worked, unless a live run was doing it. */
  async clearCaughtUp(): Promise<void> {
    const { catalog, clock, host } = this.#context;
    const snapshot = await catalog.snapshot().catch(() => undefined);
    if (!snapshot) return;
    const isOver = ({ doing }: FailureEntry): boolean => !this.#streaks.has(doing);
    for (const name of this.#sources) {
      const leases = [streamLease({ name }), jobLease({ name })];
      if (leases.some((lease) => liveLease(snapshot, lease, host, clock.now()))) continue;
      if (snapshot.all("failure", name).some(isOver)) await this.#commit((draft) => clearFailures(draft, name, isOver));
    }
  }

  /** Turns are many, and other processes' notes are rare, so all of a run's work shares an occasional look. */
  async #recentSnapshot(now: number): Promise<Snapshot | undefined> {
    if (Math.abs(now - this.#seenAt) >= limits.maintenanceEveryMs) {
      this.#seenAt = now;
      this.#seen = await this.#context.catalog.snapshot().catch(() => this.#seen);
    }
    return this.#seen;
  }

  /** Gives false if it couldn't. The catalog may be what is failing, and the next turn tries again. */
  async #commit(change: (draft: Draft) => void): Promise<boolean> {
    try {
      this.#seen = (await this.#context.catalog.commit(change)).snapshot;
      return true;
    } catch {
      this.#seenAt = -Infinity;
      return false;
    }
  }
}
