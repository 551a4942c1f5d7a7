import { limits } from "../base/limits.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Guard } from "../catalog/leases.ts";
import type { Offsets, PartitionKey } from "../catalog/offsets.ts";
import { byPartition, offsetsOf, parsePartitionKey } from "../catalog/offsets.ts";
import type { Hole, StreamEntry } from "../catalog/stream/entries.ts";
import { cutHoles } from "../catalog/stream/holes.ts";
import { logSourceOf, streamIn } from "../catalog/stream/read.ts";
import type { ReaderShare } from "../catalog/stream/reader-share.ts";
import { hasPartition } from "../catalog/stream/reader-share.ts";
import { viewedStreams } from "../catalog/views.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { checkpoint } from "../storage/source/checkpoint.ts";
import { holesWithin, liveStarts, readableHoles } from "../storage/source/plan-reads.ts";
import { readBatch } from "../storage/source/read-batch.ts";
import type { StreamLoopContext } from "./follow-stream.ts";
import { shareOfEvery } from "./freshness.ts";

/** Reads the newest records of a stream's partitions. Whatever is unread before those is backlog, which it leaves. */
export class HeadReader {
  /** The offset in each partition at which the head begins. It is a new map after each turn. */
  starts: ReadonlyMap<PartitionKey, number> = new Map();
  readonly #context: StreamLoopContext;
  readonly #stream: StreamSpec;
  readonly #guard: Guard;
  readonly #share: ReaderShare;
  /** The shortest `every` among the freshness levels of the stream's jobs. */
  readonly #jobsEveryMs: number;
  #hasLiveViews = false;
  /** Whether the last turn found records. */
  #isBusy = false;
  /** How many turns in a row have found none. */
  #quietTurns = 0;

  constructor(
    context: StreamLoopContext,
    stream: StreamSpec,
    jobs: readonly JobSpec[],
    guard: Guard,
    share: ReaderShare,
  ) {
    this.#context = context;
    this.#stream = stream;
    this.#guard = guard;
    this.#share = share;
    const levels = jobs.filter((job) => streamsOf(job.plan).includes(stream)).flatMap((job) => job.levels);
    this.#jobsEveryMs = Math.min(...levels.map((level) => level.everyMs));
  }

  /** One turn: takes a checkpoint, reads what is new, and waits until the next turn is due. */
  async readThenWait(signal: AbortSignal): Promise<void> {
    const { clock, liveTurns } = this.#context;
    const began = clock.now();
    // A stream that is quiet or failing doesn't queue, so that a log which is down holds up no other.
    const entry = await (this.#isBusy ? liveTurns.take(() => this.#readNew(signal), signal) : this.#readNew(signal));
    await clock.sleep(this.#paceMs() - (clock.now() - began), signal);
    this.#quietTurns = this.#isBusy ? 0 : this.#quietTurns + 1;
    // After a read the next turn follows at once, since only its checkpoint moves the frontier past those records.
    if (!this.#isBusy) await this.#waitForRecords(entry, signal);
  }

  /** The parts of some unread holes that are this reader's backlog. */
  leftBehind(holes: readonly Hole[]): Hole[] {
    return this.#own(this.#stream.order === "oldest-first" ? holes : holesWithin(holes, offsetsBelow(this.starts)));
  }

  async #readNew(signal: AbortSignal): Promise<StreamEntry> {
    const stream = this.#stream;
    this.#isBusy = false;
    const snapshot = await checkpoint(this.#context, stream, this.#guard);
    const entry = streamIn(snapshot, stream.name);
    this.#hasLiveViews = viewedStreams(snapshot).has(stream.name);

    const starts = this.#nextStarts(entry);
    const holes = cutHoles(this.#own(readableHoles(entry)), offsetsBelow(starts));
    if (holes.length > 0) {
      const request = { holes, guard: this.#guard, share: this.#share, backlog: false };
      await this.#context.tasks.run(signal, (task) => readBatch(task, stream, entry, request));
    }
    // The backlog is known only from here on, so the head never waits behind it.
    this.starts = starts;
    this.#isBusy = holes.length > 0;
    return entry;
  }

  #nextStarts(entry: StreamEntry): ReadonlyMap<PartitionKey, number> {
    const { order, skipOlderThanMs } = this.#stream;
    // A stream that is read in order has no head: all of it is backlog.
    if (order === "oldest-first") return new Map(byPartition(entry.partitions).map(([key, { end }]) => [key, end]));
    // Only the backlog's reader can skip, so a stream that skips old records leaves all that are waiting to it.
    return liveStarts(entry, this.starts, skipOlderThanMs === undefined ? limits.headOffsets : 0);
  }

  /** The least time from the start of one turn to the start of the next. */
  #paceMs(): number {
    const othersEveryMs = this.#hasLiveViews ? limits.viewEveryMs : 2 * limits.idlePollMs;
    return Math.min(this.#jobsEveryMs, othersEveryMs) * shareOfEvery;
  }

  /** It ends early when the log has a new record, or when a read of the backlog lets a checkpoint move the frontier. */
  async #waitForRecords(entry: StreamEntry, signal: AbortSignal): Promise<void> {
    const stream = this.#stream;
    const waitMs = this.#quietWaitMs(entry);
    const log = await this.#context.logOf(stream);
    await this.#context.catalog.changed(
      (snapshot) => this.#isFrontierBehind(streamIn(snapshot, stream.name)),
      (woken) => log.wait(stream.topic, this.#readableEnds(entry), waitMs, woken),
      signal,
    );
  }

  #quietWaitMs(entry: StreamEntry): number {
    const { progress, remote } = this.#stream;
    // Such a stream's frontier moves with each checkpoint, whether or not there are records.
    if (progress === "clock") return Math.max(this.#paceMs(), limits.backoffMsMin);
    // A healthy log reports new records itself. A checkpoint then only finds new partitions, so it can grow rarer.
    const isHealthyLog = !remote && Object.values(entry.partitions).every(({ unreachable }) => !unreachable);
    return Math.min(limits.idlePollMs * (isHealthyLog ? this.#quietTurns : 1), limits.quietPollMsMax);
  }

  #isFrontierBehind(entry: StreamEntry): boolean {
    const { progress, remote, latenessMs } = this.#stream;
    const isAhead = ({ newest }: { readonly newest: number }): boolean => newest - latenessMs > entry.frontier;
    if (progress !== "events" || remote || !isAhead(entry)) return false;
    return byPartition(entry.partitions).some(
      ([key, partition]) => hasPartition(this.#share, key) && isAhead(partition),
    );
  }

  /** How far each of this reader's partitions of the present topic could be read, by partition number. */
  #readableEnds(entry: StreamEntry): Map<number, number> {
    const ends = new Map<number, number>();
    for (const [key, { stable }] of byPartition(entry.partitions)) {
      const { source, partition } = parsePartitionKey(key);
      if (hasPartition(this.#share, key) && source === logSourceOf(entry)?.id) ends.set(partition, stable);
    }
    return ends;
  }

  #own(holes: readonly Hole[]): Hole[] {
    return holes.filter((hole) => hasPartition(this.#share, hole.lane));
  }
}

function offsetsBelow(starts: ReadonlyMap<PartitionKey, number>): Offsets {
  return offsetsOf([...starts].map(([key, to]) => ({ lane: key, from: 0, to })));
}
