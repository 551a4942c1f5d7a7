import { Mutex } from "async-mutex";
import { settleAll } from "../../base/concurrency.ts";
import { limits } from "../../base/limits.ts";
import type { Hole, StreamEntry } from "../../catalog/entries.ts";
import type { Guard } from "../../catalog/leases.ts";
import { countOffsets, type Offsets, offsetsOf, unionOffsets } from "../../catalog/offsets.ts";
import { type Draft, timeOf } from "../../catalog/snapshot.ts";
import { cutHoles } from "../../catalog/stream/holes.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { type ReaderShare, wholeStream } from "../../catalog/stream/reader-share.ts";
import { recordRecoveryRate } from "../../catalog/stream/transitions.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { ArchiveContext } from "../archive/archive.ts";
import type { BulkWorkers } from "../bulk-workers.ts";
import { checkpoint } from "./checkpoint.ts";
import { readBytesOf } from "./fetch-spans.ts";
import { readableHoles, takeOffsets } from "./plan-reads.ts";
import { type ReadOutcome, readBatch } from "./read-batch.ts";
import { findRetentionEdge } from "./retention-edge.ts";

/** Reading a backlog is archiving that other workers can share. */
export interface BacklogContext extends ArchiveContext {
  readonly fleet: BulkWorkers | undefined;
}

/** Chooses, from the readable holes, those that count as this backlog. */
export type BacklogOf = (holes: readonly Hole[]) => readonly Hole[];

/** Offsets that one read has taken for itself, so that the reads beside it choose others. */
interface Claim {
  readonly entry: StreamEntry;
  readonly holes: readonly Hole[];
  readonly offsets: Offsets;
  readonly mayBeSkipped: boolean;
  /** Whether the log may soon drop them. */
  readonly atRisk: boolean;
}

/** A first guess at the size of a message, which the first read corrects. */
const messageBytesGuess = 200;

/** A claim is a little less than one read can take, so that a read seldom stops short and leaves a few offsets behind. */
const claimShare = 0.9;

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
    const readOnce = async (onFleet: boolean): Promise<boolean> => {
      const claim = await this.#choosing.runExclusive(() => this.#claim(backlogOf, signal));
      if (!claim) return false;
      try {
        const outcome = await this.#read(claim, onFleet, onCommit, signal);
        if (outcome.bytes > 0) this.#messageBytes = outcome.bytes / outcome.offsets;
        read += outcome.offsets;
        onRead?.(outcome.offsets);
        if (outcome.gone) await checkpoint(this.#context, this.#stream, this.#guard);
        return true;
      } finally {
        this.#claimed.delete(claim.offsets);
      }
    };
    let shouldWiden = true;
    while (shouldWiden) shouldWiden = await this.#readInParallel(backlogOf, readOnce);
  }

  /**
   * Runs several readers, each of which calls `readOnce` until that finds nothing left. They also stop if the fleet
   * has grown, and it then returns true, so that the caller starts again with more.
   */
  async #readInParallel(backlogOf: BacklogOf, readOnce: (onFleet: boolean) => Promise<boolean>): Promise<boolean> {
    const tasksAtOnce = await this.#tasksAtOnce(backlogOf);
    const onFleet = tasksAtOnce > 0;
    let hasFleetGrown = false;
    let hasFailed = false;
    const readNext = async (): Promise<boolean> => {
      if (hasFleetGrown || hasFailed) return false;
      // We don't wait for the answer, since a fleet that is down is slow to say so.
      this.#tasksAtOnce(backlogOf).then(
        (now) => {
          if (now > tasksAtOnce) hasFleetGrown = true;
        },
        () => {},
      );
      return readOnce(onFleet);
    };
    const runReader = async (): Promise<void> => {
      const { backlogReads } = this.#context.memory;
      let hasMore = true;
      // A read in this process uses its memory, so it waits for a turn.
      while (hasMore) hasMore = await (onFleet ? readNext() : backlogReads.runExclusive(readNext));
    };
    const stopOthers = (error: unknown): never => {
      hasFailed = true;
      throw error;
    };
    await settleAll(Array.from({ length: this.#readerCount(tasksAtOnce) }, () => runReader().catch(stopOthers)));
    return hasFleetGrown;
  }

  #readerCount(tasksAtOnce: number): number {
    const { order, skipOlderThanMs } = this.#stream;
    // A single reader commits in order, and reads nothing that it is about to skip.
    if (order === "oldest-first" || skipOlderThanMs !== undefined) return 1;
    return tasksAtOnce || limits.backlogReadsAtOnce;
  }

  /** How many reads to give the fleet at once. Zero if there is no fleet, or if one read would take the whole backlog. */
  async #tasksAtOnce(backlogOf: BacklogOf): Promise<number> {
    const { fleet, catalog } = this.#context;
    if (!fleet) return 0;
    const entry = streamIn(await catalog.snapshot(), this.#stream.name);
    const backlogBytes = countOffsets(offsetsOf(backlogOf(readableHoles(entry)))) * this.#messageBytes;
    return backlogBytes > this.#readBytes() ? fleet.tasksAtOnce() : 0;
  }

  #readBytes(): number {
    return readBytesOf(this.#context.memory, this.#stream, this.#messageBytes);
  }

  async #read(
    { entry, holes, offsets, mayBeSkipped, atRisk }: Claim,
    onFleet: boolean,
    onCommit: (draft: Draft, offsets: number) => void,
    signal: AbortSignal | undefined,
  ): Promise<ReadOutcome> {
    const { fleet, catalog } = this.#context;
    if (!fleet || !onFleet) {
      const request = { holes, guard: this.#guard, backlog: mayBeSkipped, atRisk, share: this.#share, onCommit };
      return this.#context.tasks.run(signal, (task) => readBatch(task, this.#stream, entry, request));
    }
    const read = await fleet.readBacklog(this.#stream.name, offsets, mayBeSkipped, signal);
    await catalog.commit((draft) => {
      this.#guard(draft);
      onCommit(draft, read.offsets);
    });
    return read;
  }

  /** Chooses the next offsets to read: the oldest if the stream or the log's retention requires it, or else the newest. */
  async #claim(backlogOf: BacklogOf, signal: AbortSignal | undefined): Promise<Claim | undefined> {
    signal?.throwIfAborted();
    // The claims are copied before the snapshot is taken, so a read that ends in between shows in one or the other.
    const claimed = unionOffsets([...this.#claimed]);
    const entry = streamIn(await this.#context.catalog.snapshot(), this.#stream.name);
    const open = cutHoles(backlogOf(readableHoles(entry)), claimed);
    if (open.length === 0) return undefined;
    // Reads are made equal, so that the last is not a remainder too small to go straight to the archive.
    const left = countOffsets(offsetsOf(open));
    const count = Math.ceil(left / Math.ceil((left * this.#messageBytes) / (claimShare * this.#readBytes())));
    const inOrder = this.#stream.order === "oldest-first";
    const { urgent, isAging } = inOrder
      ? { urgent: open, isAging: false }
      : await findRetentionEdge(this.#context, this.#stream, entry, open, signal);
    const holes = urgent.length > 0 ? takeOffsets(urgent, count, "oldest") : takeOffsets(open, count, "newest");
    const offsets = offsetsOf(holes);
    this.#claimed.add(offsets);
    // Being near the log's start is no risk if one read takes it all. Every run on a topic with retention begins so.
    const atRisk = isAging || (!inOrder && urgent.length > 0 && cutHoles(open, offsets).length > 0);
    return { entry, holes, offsets, mayBeSkipped: urgent.length === 0, atRisk };
  }
}
