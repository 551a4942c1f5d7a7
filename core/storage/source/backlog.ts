import { Mutex } from "async-mutex";
import { settleAll } from "../../base/concurrency.ts";
import { limits } from "../../base/limits.ts";
import type { Hole, StreamEntry } from "../../catalog/entries.ts";
import type { Guard } from "../../catalog/leases.ts";
import {
  byPartition,
  countOffsets,
  type Offsets,
  offsetsOf,
  parsePartitionKey,
  type Span,
  unionOffsets,
} from "../../catalog/offsets.ts";
import { type Draft, timeOf } from "../../catalog/snapshot.ts";
import { cutHoles } from "../../catalog/streams/holes.ts";
import { logSourceOf, streamIn } from "../../catalog/streams/read.ts";
import { type ReaderShare, wholeStream } from "../../catalog/streams/reader-share.ts";
import { recordRecoveryRate } from "../../catalog/streams/transitions.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { ArchiveContext } from "../archive/archive.ts";
import type { BulkWorkers } from "../bulk-workers.ts";
import { checkpoint } from "./checkpoint.ts";
import { readBytesOf } from "./fetch-spans.ts";
import { isNearLogStart, readableHoles, takeOffsets } from "./plan-reads.ts";
import { type ReadOutcome, readBatch } from "./read-batch.ts";

/** Reading a backlog is archiving that other workers can share. */
export interface BacklogContext extends ArchiveContext {
  readonly fleet: BulkWorkers | undefined;
}

/** Chooses, from the readable holes, those that count as this backlog. */
export type BacklogOf = (holes: readonly Hole[]) => readonly Hole[];

interface Claim {
  readonly entry: StreamEntry;
  readonly holes: readonly Hole[];
  readonly offsets: Offsets;
  readonly mayBeSkipped: boolean;
  readonly atRisk: boolean;
}

/** A first guess, which the first read corrects. */
const messageBytesGuess = 200;

/** Reads a stream's backlog a segment at a time, in the order that its `recovery` asks for. */
export class Backlog {
  readonly #context: BacklogContext;
  readonly #stream: StreamSpec;
  readonly #guard: Guard;
  readonly #share: ReaderShare;
  readonly #claimed = new Set<Offsets>();
  readonly #choosing = new Mutex();
  #messageBytes = messageBytesGuess;

  constructor(context: BacklogContext, stream: StreamSpec, guard: Guard, share = wholeStream) {
    this.#share = share;
    this.#context = context;
    this.#stream = stream;
    this.#guard = guard;
  }

  /** Returns when none of the backlog is left to read. */
  async drain(
    backlogOf: BacklogOf,
    signal: AbortSignal | undefined,
    onRead?: (offsets: number) => void,
  ): Promise<void> {
    const { name } = this.#stream;
    const began = this.#context.clock.now();
    let read = 0;
    const onCommit = (draft: Draft, offsets: number): void => {
      const at = timeOf(draft.stamp);
      const rate = Math.round((1000 * (read + offsets)) / Math.max(at - began, 1));
      const isBehind = backlogOf(readableHoles(streamIn(draft, name))).length > 0;
      recordRecoveryRate(draft, name, isBehind ? { rate, at } : undefined);
    };
    const readOnce = async (isSpread: boolean): Promise<boolean> => {
      const claim = await this.#choosing.runExclusive(() => this.#claim(backlogOf, signal));
      if (!claim) return false;
      try {
        const outcome = await this.#read(claim, isSpread, onCommit, signal);
        if (outcome.bytes > 0) this.#messageBytes = outcome.bytes / outcome.offsets;
        read += outcome.offsets;
        onRead?.(outcome.offsets);
        if (outcome.gone) await checkpoint(this.#context, this.#stream, this.#guard);
        return true;
      } finally {
        this.#claimed.delete(claim.offsets);
      }
    };
    while (await this.#readWidely(backlogOf, readOnce));
  }

  /** Keeps as many reads going as are useful now. Returns true if it stopped because more would be. */
  async #readWidely(backlogOf: BacklogOf, readOnce: (isSpread: boolean) => Promise<boolean>): Promise<boolean> {
    const { order, skipOlderThanMs } = this.#stream;
    const tasksAtOnce = await this.#tasksAtOnce(backlogOf);
    let [isOutgrown, hasFailed] = [false, false];
    const next = async (): Promise<boolean> => {
      if (isOutgrown || hasFailed) return false;
      // Not waited for, since an executor that is down is slow to say so.
      this.#tasksAtOnce(backlogOf).then(
        (now) => (isOutgrown ||= now > tasksAtOnce),
        () => {},
      );
      return readOnce(tasksAtOnce > 0);
    };
    const work = async (): Promise<void> => {
      while (await (tasksAtOnce > 0 ? next() : this.#context.memory.backlogReads.runExclusive(next)));
    };
    // One reader at a time commits in order, and reads nothing that it is about to skip.
    const readers =
      order === "oldest-first" || skipOlderThanMs !== undefined ? 1 : tasksAtOnce || limits.backlogReadsAtOnce;
    const stopOthers = (error: unknown): never => {
      hasFailed = true;
      throw error;
    };
    await settleAll(Array.from({ length: readers }, () => work().catch(stopOthers)));
    return isOutgrown;
  }

  /** Zero unless there is a fleet, and enough of a backlog to be worth its while. */
  async #tasksAtOnce(backlogOf: BacklogOf): Promise<number> {
    const { fleet, catalog } = this.#context;
    if (!fleet) return 0;
    const offsets = countOffsets(
      offsetsOf(backlogOf(readableHoles(streamIn(await catalog.snapshot(), this.#stream.name)))),
    );
    return offsets * this.#messageBytes > readBytesOf(this.#context.memory, this.#stream, this.#messageBytes)
      ? fleet.tasksAtOnce()
      : 0;
  }

  async #read(
    { entry, holes, offsets, mayBeSkipped, atRisk }: Claim,
    isSpread: boolean,
    onCommit: (draft: Draft, offsets: number) => void,
    signal: AbortSignal | undefined,
  ): Promise<ReadOutcome> {
    const { fleet, catalog } = this.#context;
    if (!fleet || !isSpread) {
      const order = { holes, guard: this.#guard, backlog: mayBeSkipped, atRisk, share: this.#share, onCommit };
      return this.#context.tasks.run(signal, (task) => readBatch(task, this.#stream, entry, order));
    }
    const read = await fleet.readBacklog(this.#stream.name, offsets, mayBeSkipped, signal);
    await catalog.commit((draft) => {
      this.#guard(draft);
      onCommit(draft, read.offsets);
    });
    return read;
  }

  async #claim(backlogOf: BacklogOf, signal: AbortSignal | undefined): Promise<Claim | undefined> {
    signal?.throwIfAborted();
    // Claims are noted before the snapshot: one that ends in between is then in one or the other.
    const claimed = unionOffsets([...this.#claimed]);
    const entry = streamIn(await this.#context.catalog.snapshot(), this.#stream.name);
    const open = cutHoles(backlogOf(readableHoles(entry)), claimed);
    if (open.length === 0) return undefined;
    // A little under a segment, so that a read seldom stops short and leaves a sliver behind.
    const count = (0.9 * readBytesOf(this.#context.memory, this.#stream, this.#messageBytes)) / this.#messageBytes;
    const inOrder = this.#stream.order === "oldest-first";
    const { urgent, isAging } = inOrder ? { urgent: open } : await this.#nearRetentionEdge(entry, open, signal);
    const holes = urgent.length > 0 ? takeOffsets(urgent, count, "oldest") : takeOffsets(open, count, "newest");
    const offsets = offsetsOf(holes);
    this.#claimed.add(offsets);
    // Nearness to the log's start is no risk if one read takes it all: so begins every run on a topic with retention.
    const atRisk = isAging || (!inOrder && urgent.length > 0 && cutHoles(open, offsets).length > 0);
    return { entry, holes, offsets, mayBeSkipped: urgent.length === 0, atRisk };
  }

  /** The holes of partitions whose oldest unread record the log may soon delete, and whether its age says so. */
  async #nearRetentionEdge(
    entry: StreamEntry,
    holes: readonly Hole[],
    signal: AbortSignal | undefined,
  ): Promise<{ urgent: Hole[]; isAging: boolean }> {
    const log = await this.#context.logOf(this.#stream);
    // We trim our own log only behind the archive, and old records that are to be skipped need no saving.
    if (log.trim || this.#stream.skipOlderThanMs !== undefined) return { urgent: [], isAging: false };
    const retentionMs = (await log.retentionMs(this.#stream.topic)) ?? Infinity;
    const isOld = async ({ lane, from, to }: Span): Promise<boolean> => {
      let loggedAt = -1;
      const first = {
        get full(): boolean {
          return loggedAt >= 0;
        },
        add(_: number, at: number): void {
          if (loggedAt < 0) loggedAt = at;
        },
      };
      const topic = {
        topic: this.#stream.topic,
        topicId: logSourceOf(entry)?.identity ?? "",
        partition: parsePartitionKey(lane).partition,
      };
      const { gone } = await log.read(
        { ...topic, from, to: Math.min(to, from + limits.skipEvidenceRecords), signal },
        first,
      );
      return gone || (first.full && this.#context.clock.now() - loggedAt > retentionMs * limits.retentionAgeShare);
    };
    const urgent = new Set<string>();
    let isAging = false;
    for (const [lane, [oldest]] of byPartition(offsetsOf(holes))) {
      const partition = entry.partitions[lane];
      if (!oldest || !partition) continue;
      const hasAged = retentionMs < Infinity && (await isOld({ lane, ...oldest }));
      if (hasAged || isNearLogStart(partition, oldest.from)) urgent.add(lane);
      isAging ||= hasAged;
    }
    return { urgent: holes.filter((hole) => urgent.has(hole.lane)), isAging };
  }
}
