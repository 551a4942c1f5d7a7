import { BufferPool } from "../../core/base/buffer-pool.ts";
import { kafkaLimits } from "./limits.ts";

const sizeBytes = 4;
/** A full fetch, with room for its headers. */
const spareBytes = kafkaLimits.fetchBytesMax + kafkaLimits.fetchBytesMin;
const spares = new BufferPool(() => Buffer.allocUnsafeSlow(spareBytes).buffer);
const lent = new WeakSet<ArrayBufferLike>();

/** Gathers a socket's chunks into whole replies, each with its size before it. It keeps no view of a chunk. */
export class Frames {
  readonly #size = Buffer.alloc(sizeBytes);
  #frame: Buffer = this.#size;
  #filled = 0;

  *completedBy(chunk: Buffer): Iterable<Buffer> {
    for (let at = 0; at < chunk.length; ) {
      const copied = chunk.copy(this.#frame, this.#filled, at);
      at += copied;
      this.#filled += copied;
      if (this.#frame === this.#size && this.#filled === sizeBytes) {
        this.#frame = frameOf(this.#size.readInt32BE());
        this.#size.copy(this.#frame);
      }
      if (this.#filled < this.#frame.length) continue;
      const whole = this.#frame;
      [this.#frame, this.#filled] = [this.#size, 0];
      yield whole;
    }
  }
}

function frameOf(size: number): Buffer {
  if (size < 0) throw new RangeError(`a reply gave its size as ${size}`);
  const bytes = sizeBytes + size;
  if (bytes < spareBytes / 4 || bytes > spareBytes) return Buffer.allocUnsafe(bytes);
  const spare = spares.take();
  lent.add(spare);
  return Buffer.from(spare, 0, bytes);
}

/** Lets a later reply overwrite the one that these bytes are part of. */
export function recycle({ buffer }: Uint8Array): void {
  if (lent.delete(buffer)) spares.give(buffer as ArrayBuffer);
}
