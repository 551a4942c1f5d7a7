import { Alarm } from "../../base/alarm.ts";
import { limits } from "../../base/limits.ts";
import { allTime } from "../../base/time/ranges.ts";
import { byPartition } from "../../catalog/offsets.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import type { ReaderShare } from "../../catalog/stream/reader-share.ts";
import { hasPartition } from "../../catalog/stream/reader-share.ts";
import type { WatchContext } from "../../catalog/watch.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Ticker } from "../tick/ticker.ts";

/** When a head next looks at its whole topic. Only such a look moves the frontier, or finds a new partition. */
export class LookSchedule {
  /** Rings when a look may be due sooner. */
  readonly alarm = new Alarm();
  readonly #context: WatchContext & { readonly ticker: Ticker };
  readonly #stream: StreamSpec;
  readonly #share: ReaderShare;
  /** How many looks in a row have had nothing to do. */
  #quietLooks = 0;
  /** The newest event time that had been read when the last look began. */
  #newestLookedPast = allTime.from;

  constructor(context: WatchContext & { readonly ticker: Ticker }, stream: StreamSpec, share: ReaderShare) {
    this.#context = context;
    this.#stream = stream;
    this.#share = share;
  }

  /** A read of the backlog lets a look move the frontier too. Gives the way to stop watching for those. */
  watchOtherReads(): () => void {
    const { catalog, ticker } = this.#context;
    return catalog.watch([["stream", this.#stream.name]], (snapshot) => {
      if (!ticker.hasMade(snapshot) && this.isFrontierBehind(allTime.from)) this.alarm.ring();
    });
  }

  /** `newestStaged` is the newest event time that the head has read, and may not have committed. */
  isFrontierBehind(newestStaged: number): boolean {
    const { name, progress, remote, latenessMs } = this.#stream;
    if (progress !== "events" || remote) return false;
    const entry = streamIn(this.#context.catalog.latest, name);
    const own = byPartition(entry.partitions).filter(([key]) => hasPartition(this.#share, key));
    const newest = Math.max(newestStaged, ...own.map(([, partition]) => partition.newest));
    return newest > this.#newestLookedPast && newest - latenessMs > entry.frontier;
  }

  noteLook(newest: number): void {
    this.#quietLooks = newest > this.#newestLookedPast ? 0 : this.#quietLooks + 1;
    this.#newestLookedPast = newest;
  }

  /** For a look that was never committed. */
  forgetLooks(): void {
    this.#newestLookedPast = allTime.from;
  }

  /** How long a stream that has no new records may go without a look. */
  quietMs(isHealthy: boolean): number {
    // Such a stream's frontier moves with each look, whether or not there are records.
    if (this.#stream.progress === "clock") return this.#slowed(limits.frontierEveryMs);
    // A healthy log reports new records itself. A look then only finds new partitions, so it can grow rarer.
    const grownMs = this.#isCrowded ? Infinity : limits.idlePollMs * Math.max(this.#quietLooks, 1);
    return this.#slowed(isHealthy ? Math.min(grownMs, limits.quietPollMsMax) : limits.idlePollMs);
  }

  /** The same for a log that is followed. That reports new partitions too, so among many streams a look is only a safeguard. */
  followedQuietMs(isHealthy: boolean): number {
    const needsNoLook = isHealthy && this.#isCrowded && this.#stream.progress !== "clock";
    return needsNoLook ? limits.safeguardLookMs : this.quietMs(isHealthy);
  }

  get #isCrowded(): boolean {
    return this.#context.ticker.slowdown >= 2;
  }

  /** How long until the next multiple of an interval. Streams that look at the same moment share their requests. */
  untilNext(intervalMs: number): number {
    return intervalMs - (Math.abs(this.#context.clock.now()) % intervalMs);
  }

  get busyMs(): number {
    return this.#slowed(limits.frontierEveryMs);
  }

  /** It goes in powers of two, so that streams which ask at different times still get the same interval. */
  #slowed(ms: number): number {
    return Math.min(ms * 2 ** Math.floor(Math.log2(this.#context.ticker.slowdown)), limits.slowedPollMsMax);
  }
}
