import { invalid } from "../../core/base/errors.ts";
import { encodeHeaders } from "../../core/ports/headers.ts";
import type { Message } from "../../core/ports/log.ts";
import { BatchPacker, type Field } from "./packed-batch.ts";

/** A read fetches whole batches, so this bounds what it fetches in vain. */
const batchBytesMax = 256 * 1024;
/** Leaves room below the largest blob that the SQLite driver takes. */
const messageBytesMax = 256 * 1024 * 1024;

export interface Batch {
  readonly partition: number;
  /** Counted from the append's first record in the partition. */
  readonly first: number;
  readonly count: number;
  readonly bytes: Buffer;
}

/** The part of one append that is still in memory, sorted into partitions. */
export class PendingBatches {
  bytes = 0;
  /** How many records of the whole append each partition has in finished batches. */
  readonly counts = new Map<number, number>();
  readonly #topic: string;
  readonly #partitions: number;
  readonly #packers = new Map<number, BatchPacker>();
  readonly #finished: Batch[] = [];

  constructor(topic: string, partitions: number) {
    this.#topic = topic;
    this.#partitions = partitions;
  }

  add(message: Message, now: number): void {
    const key = checked(message.key ?? null, "key");
    const value = checked(message.value, "value");
    const partition = message.partition ?? (key === null ? 0 : hash(key) % this.#partitions);
    if (!Number.isInteger(partition) || partition < 0 || partition >= this.#partitions) {
      throw invalid(
        `Topic "${this.#topic}" has no partition ${partition}.`,
        `Give one from 0 to ${this.#partitions - 1}.`,
      );
    }
    const loggedAt = message.loggedAt ?? now;
    if (!Number.isSafeInteger(loggedAt)) {
      throw invalid(`A message's loggedAt is ${loggedAt}.`, "Give a whole number of milliseconds.");
    }
    let packer = this.#packers.get(partition);
    if (packer === undefined) {
      packer = new BatchPacker();
      this.#packers.set(partition, packer);
    }
    const before = packer.length;
    packer.add(loggedAt, key, value, message.headers === undefined ? null : encodeHeaders(message.headers));
    const size = packer.length - before;
    if (size > messageBytesMax) {
      throw invalid(`A message has ${size} bytes, and the embedded log takes ${messageBytesMax}.`, "Split it.");
    }
    this.bytes += size;
    if (packer.length >= batchBytesMax) this.#finish(partition, packer);
  }

  take(): Batch[] {
    for (const [partition, packer] of this.#packers) this.#finish(partition, packer);
    this.bytes = 0;
    return this.#finished.splice(0);
  }

  #finish(partition: number, packer: BatchPacker): void {
    const first = this.counts.get(partition) ?? 0;
    this.#finished.push({ partition, first, count: packer.count, bytes: packer.packed() });
    this.counts.set(partition, first + packer.count);
    this.#packers.delete(partition);
  }
}

function checked(field: unknown, name: string): Field {
  if (field === null || typeof field === "string" || field instanceof Uint8Array) return field;
  throw invalid(`A message's ${name} is of type ${typeof field}.`, "Give text, bytes or null.");
}

/** FNV-1a over the key's bytes, with the high half folded in. Changing it would move keys between partitions. */
function hash(key: Uint8Array | string): number {
  let state = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) {
    const unit = typeof key === "string" ? key.charCodeAt(index) : (key[index] ?? 0);
    if (unit > 0x7f && typeof key === "string") return hash(Buffer.from(key));
    state = Math.imul(state ^ unit, 0x01000193);
  }
  return (state ^ (state >>> 16)) >>> 0;
}
