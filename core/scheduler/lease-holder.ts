import { taskGroup } from "../base/concurrency.ts";
import { limits } from "../base/limits.ts";
import type { RetryContext } from "../base/supervise.ts";
import { supervise, withRetries } from "../base/supervise.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { dropHeartbeat, type Guard, leaseGuard, releaseLease, renewLeases, takeLease } from "../catalog/leases.ts";
import type { Draft } from "../catalog/snapshot.ts";
import type { Host } from "../ports/host.ts";

/** What it takes to hold leases. */
export interface LeaseContext extends RetryContext {
  readonly catalog: Catalog;
  readonly host: Host;
}

/** The right to be the one writer of a stream, job or sink. `signal` aborts if it is lost. */
export interface Ownership {
  readonly guard: Guard;
  readonly signal: AbortSignal;
}

/** One run's leases, which one heartbeat renews. */
export class LeaseHolder {
  readonly #context: LeaseContext;
  readonly #id: string;
  readonly #owned = new Map<string, AbortController>();
  /** The leases that it is taking, holding or releasing. */
  readonly #inTurn = new Set<string>();
  readonly #standingBy = new Set<string>();
  /** Leases that a failed commit may have left ours. The heartbeat would keep them from expiring, so it releases them. */
  readonly #unwanted = new Set<string>();

  constructor(context: LeaseContext) {
    this.#context = context;
    this.#id = context.host.newId();
  }

  /** Does `work` under a lease, or gives false at once if another process has it. */
  async tryOwning(name: string, signal: AbortSignal, work: (ownership: Ownership) => Promise<void>): Promise<boolean> {
    // An earlier turn of our own has not ended, and would give the lease up under this one.
    if (this.#inTurn.has(name)) return false;
    this.#inTurn.add(name);
    return this.#takeAndWork(name, signal, work).finally(() => this.#inTurn.delete(name));
  }

  async #takeAndWork(
    name: string,
    signal: AbortSignal,
    work: (ownership: Ownership) => Promise<void>,
  ): Promise<boolean> {
    const { activity, catalog, host, logger } = this.#context;
    this.#unwanted.delete(name);
    const noteUnwanted = (): void => void this.#unwanted.add(name);
    const take = () => catalog.commit((draft) => takeLease(draft, name, this.#id, host));
    const { result: other } = await withRetries(this.#context, `taking ${name}`, signal, take).catch(
      (error: unknown) => {
        noteUnwanted();
        throw error;
      },
    );
    // The turn that called this lasts as long as the lease, so its end would be too late to say so.
    activity.noteSuccess(`taking ${name}`);
    if (other) {
      if (!this.#standingBy.has(name))
        logger.info({ lease: name }, `Standing by: process ${other.pid} on ${other.machine} has ${name}.`);
      this.#standingBy.add(name);
      return false;
    }
    if (this.#standingBy.delete(name)) logger.info({ lease: name }, `Taking over ${name}.`);
    const lost = new AbortController();
    this.#owned.set(name, lost);
    try {
      await taskGroup(AbortSignal.any([signal, lost.signal]), [
        (whileOwned) => work({ guard: leaseGuard(name, this.#id), signal: whileOwned }),
      ]);
      return !lost.signal.aborted;
    } finally {
      lost.abort();
      await catalog.commit((draft) => this.#release(draft, name)).catch(noteUnwanted);
      this.#owned.delete(name);
    }
  }

  /** Does `work` under a lease. Until it is free, it stands by, unless `isDone` says that its owner has done the work. */
  async own(
    name: string,
    signal: AbortSignal,
    work: (ownership: Ownership) => Promise<void>,
    isDone?: () => Promise<boolean>,
  ): Promise<void> {
    while (!signal.aborted && !(await this.tryOwning(name, signal, work)) && !(await isDone?.())) {
      await this.#context.clock.sleep(isDone ? limits.backoffMsMin : limits.idlePollMs / 2, signal);
    }
  }

  renewUntil(signal: AbortSignal): Promise<void> {
    const { catalog, clock, logger } = this.#context;
    return supervise(this.#context, "renewing leases", signal, async () => {
      await clock.sleep(limits.leaseMs / 3, signal);
      if (signal.aborted || this.#owned.size === 0) return;
      const { result } = await catalog.commit((draft) => this.#renew(draft));
      for (const name of result.released) this.#unwanted.delete(name);
      for (const name of result.lost) {
        logger.warn({ lease: name }, `Another process has taken over ${name}.`);
        this.#owned.get(name)?.abort();
      }
    });
  }

  #renew(draft: Draft): { released: string[]; lost: string[] } {
    const released = [...this.#unwanted];
    for (const name of released) releaseLease(draft, name, this.#id);
    if (this.#isWorking()) renewLeases(draft, this.#id);
    const lost: string[] = [];
    for (const [name, { signal }] of this.#owned)
      if (!signal.aborted && draft.get("lease", name)?.owner !== this.#id) lost.push(name);
    return { released, lost };
  }

  #release(draft: Draft, name: string): void {
    releaseLease(draft, name, this.#id);
    if (!this.#isWorking()) dropHeartbeat(draft, this.#id);
  }

  /** Whether any work still goes on under one of its leases. */
  #isWorking(): boolean {
    for (const { signal } of this.#owned.values()) if (!signal.aborted) return true;
    return false;
  }
}
