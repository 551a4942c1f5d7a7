import { Semaphore } from "async-mutex";
import { limits } from "../base/limits.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";

/** A message of this size or more is wide. DuckDB works on 2,048 rows at a time, so each copy of those takes 8 MiB. */
export const wideMessageBytes = 4096;
/** The share of a read's bytes that may be in wide messages. */
const wideShare = 1 / 4;
/** The same for wide rejects. It is smaller, since finding a reject's reason takes dozens of copies of its message. */
const wideRejectsShare = 1 / 32;
/** The share of DuckDB's memory. A sort or a Parquet writer holds several copies of a piece, in each thread. */
const outputPieceShare = 1 / 16;
const processWritesShare = 1 / 64;
/** About what a thread takes, with the group of messages that it is working on. */
const spoolThreadBytes = 32 * 1024 * 1024;
/** A stream's pieces stay at least this large, so that a passing shortage leaves no flood of tiny segments. */
const pieceBytesMin = 256 * 1024;
/** Pieces that have shrunk double again once this many have fitted. */
const fittedBeforeGrowth = 8;

/** How the one `memory` setting is shared out, so that it bounds the process however many streams are behind. */
export class MemoryBudget {
  /** What DuckDB may use before it spills to disk. */
  readonly queryBytes: number;
  /** Bytes of a query's rows that are sorted or written at a time, if they are too wide for DuckDB's own portions. */
  readonly outputPieceBytes: number;
  /** What the live operators' state may use before it does. */
  readonly stateBytes: number;
  /** One generation of a `process` step's recent writes. The step holds two of those in memory, beside its uncommitted writes. */
  readonly processWritesBytes: number;
  /** Messages that the head has read and are kept for the archive. They share the room of reads, which a head makes small. */
  readonly heldBytes: number;
  /** Message bytes in one read, which are buffered outside DuckDB. */
  readonly readBytes: number;
  /** How many threads there is room for, to decode and compress those. */
  readonly spoolThreads: number;
  /** How many of a read's bytes may be in wide messages. */
  readonly wideBytes: number;
  /** Bytes of wide messages whose rejects are explained at a time. */
  readonly wideRejectsBytes: number;
  /** Every stream's backlog reads take turns here. */
  readonly backlogReads = new Semaphore(limits.backlogReadsAtOnce);
  /** The heads' reads of bursts, which must not wait behind those. Each buffers one row group of its spool at a time. */
  readonly burstReads = new Semaphore(limits.backlogReadsAtOnce);
  /** The streams whose work has run out of memory: what a piece may now hold, and how many such have fitted since. */
  readonly #shrunk = new Map<string, { readonly bytes: number; fitted: number }>();

  constructor(bytes: number) {
    this.queryBytes = Math.floor(bytes * limits.queryMemoryShare);
    this.outputPieceBytes = Math.floor(this.queryBytes * outputPieceShare);
    this.stateBytes = Math.floor(bytes * limits.stateMemoryShare);
    this.processWritesBytes = Math.floor(bytes * processWritesShare);
    this.readBytes = Math.floor((bytes - this.queryBytes - this.stateBytes) / (2 * limits.backlogReadsAtOnce));
    this.spoolThreads = Math.ceil((limits.backlogReadsAtOnce * this.readBytes) / spoolThreadBytes);
    this.heldBytes = this.readBytes;
    this.wideBytes = Math.floor(this.readBytes * wideShare);
    this.wideRejectsBytes = Math.ceil(this.readBytes * wideRejectsShare);
  }

  /** Bytes of a stream's messages, of some average size, that are decoded or written in one piece. */
  pieceBytes(stream: StreamSpec, messageBytes = 0): number {
    const usual = messageBytes >= wideMessageBytes ? this.wideBytes : Math.max(this.readBytes, stream.segmentBytes);
    return Math.min(usual, this.#shrunk.get(stream.name)?.bytes ?? Infinity);
  }

  /** A piece ran out of memory, so the next are half its size. */
  noteTooLarge(stream: StreamSpec, bytes: number): void {
    const half = Math.min(Math.floor(bytes / 2), this.pieceBytes(stream));
    this.#shrunk.set(stream.name, { bytes: Math.max(half, pieceBytesMin), fitted: 0 });
  }

  /**
   * A piece fitted in memory. The shortage may have been other work's doing, so after several such the pieces grow
   * again. A small piece doesn't count, since it is no sign that a larger one would fit.
   */
  noteFitted(stream: StreamSpec, bytes: number): void {
    const shrunk = this.#shrunk.get(stream.name);
    if (!shrunk || bytes < shrunk.bytes / 2) return;
    shrunk.fitted++;
    if (shrunk.fitted === fittedBeforeGrowth) this.#shrunk.set(stream.name, { bytes: 2 * shrunk.bytes, fitted: 0 });
  }
}
