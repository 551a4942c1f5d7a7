import { PlainColumn, scratchBytesMax } from "./plain-column.ts";

const firstCapacity = 256;

/** Repetition or definition levels, as runs of one level. A level fits a byte, since nesting is limited. */
export class Levels {
  readonly #runs = new PlainColumn(firstCapacity);
  #level = 0;
  #runLength = 0;

  clear(): void {
    this.#runs.clearAndShrink(scratchBytesMax);
    this.#runLength = 0;
  }

  add(level: number, count = 1): void {
    if (level !== this.#level) this.#endRun();
    this.#level = level;
    this.#runLength += count;
  }

  /** Adds the levels to a page, after their length. */
  writeTo(page: PlainColumn): void {
    this.#endRun();
    page.addInt32(this.#runs.length);
    page.addAll(this.#runs);
  }

  /** The same bytes, as a part of their own. */
  encoded(): Uint8Array {
    const part = new PlainColumn(firstCapacity);
    this.writeTo(part);
    return part.values();
  }

  #endRun(): void {
    if (this.#runLength === 0) return;
    this.#runs.addVarint(this.#runLength * 2);
    this.#runs.addByte(this.#level);
    this.#runLength = 0;
  }
}
