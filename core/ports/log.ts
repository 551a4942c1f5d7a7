import type { Range, Ranges } from "../base/time/ranges.ts";

/** The fresh tier: topics of partitions, each a sequence of records at rising offsets, with gaps. */
export interface Log {
  /** Names this log in messages. Holds no secret. */
  readonly label: string;
  /** Whether only Continuum can read it, so that rows needn't be written in their stream's format. @internal */
  readonly isPrivate?: boolean;
  /** The topic as it is now, or undefined if there is none. Never creates it. */
  describe(topic: string): Promise<TopicState | undefined>;
  /**
   * For a log in which one topic can have two ids, as when Kafka is upgraded and begins to give them. It does what
   * `describe` does, but a topic that goes by one of `knownIds`, which has the most recent last, is given that id.
   * @internal
   */
  describeAs?(topic: string, knownIds: readonly string[]): Promise<TopicState | undefined>;
  /**
   * Gives `into` the committed records of `[from, to)` in offset order, and returns how far it got. It stops
   * early, between batches, once `into.full`; otherwise it reaches `to`, or throws `unavailable`.
   */
  read(request: ReadRequest, into: RecordWriter): Promise<ReadResult>;
  /**
   * Appends every message or none, creating the topic if need be. Equal keys go to one partition. Messages
   * with no key or partition go to one partition too, so one call's order is kept.
   */
  append(topic: string, batches: AsyncIterable<readonly Message[]> | Iterable<readonly Message[]>): Promise<void>;
  /**
   * Resolves as soon as a partition may have committed records at or after its entry in `ends`, or after
   * `timeoutMs`, or when `signal` aborts. Waking early is allowed. It never rejects.
   */
  wait(topic: string, ends: ReadonlyMap<number, number>, timeoutMs: number, signal: AbortSignal): Promise<void>;
  /**
   * Gives a topic's new records as they come, for a log that can wait for many topics in one request. Without it, a live
   * run uses `wait`, `describe` and `read`. The iteration ends when `signal` aborts, or when anything happens that takes
   * a `describe` to understand, such as a new leader or a missing offset, or when the log holds too much that is unread.
   * It never throws.
   */
  follow?(request: FollowRequest): AsyncIterable<readonly PartitionNews[]>;
  /**
   * For a log whose partitions have epochs: how much of what a partition held in an earlier epoch it still holds. It is
   * undefined if that incarnation of the topic is gone.
   * @internal
   */
  epochEnd?(request: EpochRequest): Promise<EpochEnd | undefined>;
  /**
   * For each partition, the first offset whose record the log dates at or after a time, or its `stable` if there is none.
   * @internal
   */
  offsetsAt?(topic: string, time: number): Promise<ReadonlyMap<number, number>>;
  /**
   * Tells the log's monitoring tools the lowest offset that has not been read in each partition. Nothing reads it back.
   * A log has it only if it was asked to report.
   * @internal
   */
  report?(topic: string, offsets: ReadonlyMap<number, number>): Promise<void>;
  /** How long the topic keeps records: `Infinity` if forever, undefined if the log won't say. */
  retentionMs(topic: string): Promise<number | undefined>;
  /** Drops a partition's records before an offset. Only a log that Continuum owns has it. */
  trim?(topic: string, partition: number, before: number): Promise<void>;
  /** Removes a partition's records at some offsets, and leaves a gap. Only a log that Continuum owns has it. */
  erase?(topic: string, topicId: string, partition: number, offsets: readonly number[]): Promise<void>;
  /** Destroys whatever copies the log's files still have of the records that were erased, or of all that have left it. */
  scrub?(records: "erased" | "all"): Promise<void>;
  close(): Promise<void>;
}

export interface TopicState {
  /** Differs for each incarnation of the topic, in every log. */
  readonly id: string;
  readonly partitions: readonly (PartitionState | UnreachablePartition)[];
  /** For a log that is another site's stream: what that site knows of its event times. */
  readonly upstream?: Upstream;
  /**
   * What can't be noticed in this topic, since its log is too old. Each is a sentence or two, with a remedy.
   * @internal
   */
  readonly caveats?: readonly string[];
}

export interface Upstream {
  readonly frontier: number;
  /** Times of which it has records still to give, beyond these offsets. */
  readonly unread: Ranges;
  /** Offsets that it has lost or skipped. */
  readonly holes: readonly (Range & {
    readonly partition: number;
    readonly times: Range;
    readonly accepted: boolean;
  })[];
}

/** `start <= stable <= end`. Offsets in `[stable, end)` wait on an open transaction. */
export interface PartitionState {
  readonly partition: number;
  readonly start: number;
  readonly stable: number;
  readonly end: number;
  /**
   * The leader epoch in which these bounds held, if the log has epochs. It rises with each new leader, and only a new
   * leader can give an offset to a second record.
   * @internal
   */
  readonly epoch?: number | undefined;
}

export interface EpochRequest {
  readonly topic: string;
  readonly topicId: string;
  readonly partition: number;
  readonly epoch: number;
}

export interface EpochEnd {
  /** The latest epoch in the partition's history that is not after the one asked about, or -1 if there is none. */
  readonly epoch: number;
  /** Where that epoch ends. Every record from here on was written in an epoch after the one asked about. */
  readonly end: number;
}

export interface UnreachablePartition {
  readonly partition: number;
  readonly unreachable: string;
}

export interface ReadRequest {
  readonly topic: string;
  readonly topicId: string;
  readonly partition: number;
  readonly from: number;
  /** At most a `stable` that `describe` gave. */
  readonly to: number;
  /**
   * An epoch in which the partition held these offsets. Those that a later leader has cut off are `gone`, even if other
   * records have them now.
   * @internal
   */
  readonly epoch?: number | undefined;
  readonly signal?: AbortSignal;
}

export interface ReadResult {
  /** Every committed record of `[from, next)` was given, and no other. `from <= next <= to`. */
  readonly next: number;
  /** The log no longer has offset `next`: retention passed it, or the topic was deleted or created again. */
  readonly gone: boolean;
}

export interface FollowRequest {
  readonly topic: string;
  readonly topicId: string;
  /** The partitions to follow, and the offset to begin at in each. */
  readonly from: ReadonlyMap<number, number>;
  /**
   * The epoch that each partition was last seen in. The iteration gives nothing from a leader of another epoch, and ends.
   * @internal
   */
  readonly epochs?: ReadonlyMap<number, number>;
  /** How many partitions the topic is known to have. With this, the iteration ends within a minute of its having more. */
  readonly partitionCount?: number;
  readonly signal: AbortSignal;
}

/** A partition has committed offsets that the follower has not had, or its `start` or `end` has moved. */
export interface PartitionNews extends PartitionState {
  /** The offset after the last news of this partition, or the one that following began at. */
  readonly from: number;
  /**
   * Gives `into` every committed record from `from` on that this news holds, whether or not `into` is full, and returns
   * the offset after them, which is at most `stable`. Call it once, before asking for more news. If the iteration has
   * ended, or a batch is damaged, it may stop short, even at `from`. The offset that it returns is still exact.
   */
  readInto(into: RecordWriter): number;
}

/** Takes records as byte ranges of a buffer, and copies them at once, so none becomes an object. */
export interface RecordWriter {
  readonly full: boolean;
  /** Resolves once it has dealt with most of what it was given. A long read waits for this before each fetch. @internal */
  ready?(): Promise<void>;
  /**
   * A length of -1 is a null. `loggedAt` is the log's time in milliseconds, or -1. The headers are in
   * Kafka's record encoding, count first; a length of 0 means none.
   */
  add(
    offset: number,
    loggedAt: number,
    bytes: Uint8Array,
    keyStart: number,
    keyLength: number,
    valueStart: number,
    valueLength: number,
    headersStart: number,
    headersLength: number,
  ): void;
}

export interface Message {
  /** Null is a tombstone. Text is written as UTF-8. */
  readonly value: Uint8Array | string | null;
  readonly key?: Uint8Array | string | null;
  readonly headers?: readonly (readonly [name: string, value: Uint8Array | string | null])[];
  readonly partition?: number;
  /** The log's time for the record, in milliseconds. By default, now. */
  readonly loggedAt?: number;
}
