import { checkRounding } from "../../../sql/live-decode/rounding.ts";
import { Scanner } from "../../../sql/live-decode/scanner.ts";
import type { Part } from "../live-decode/message-reader.ts";
import { compileLayout, type LayoutReader } from "./compile-layout.ts";
import { type Layout, learnLayout, type Wanted } from "./layout.ts";
import type { StagedColumn } from "./staged-column.ts";

/** A message with none of the layouts tries them all first, so there are few. */
const layoutsMax = 4;
/** Compiling a layout takes about as long as reading this many messages without one. */
const missesPerLayout = 256;
/** A layout with more text than this would make a function too long to compile quickly. */
const layoutBytesMax = 64 * 1024;

/** Reads the JSON of messages whose layouts have been seen before, with the code that was made for each. */
export class LayoutReaders {
  readonly #wanted: Wanted;
  readonly #columns: readonly StagedColumn[];
  /** The one that fitted last is first. */
  readonly #readers: LayoutReader[] = [];
  #scanner = new Scanner(Buffer.alloc(0));
  #misses = 0;
  #missesBeforeNext = missesPerLayout;

  constructor(wanted: Wanted, columns: readonly StagedColumn[]) {
    this.#wanted = wanted;
    this.#columns = columns;
  }

  /** Gives false, with the row still null, for another layout. If it throws a `Verdict`, some of the row may be filled. */
  read(value: Part, row: number): boolean {
    const readers = this.#readers;
    for (let index = 0; index < readers.length; index++) {
      const reader = readers[index] as LayoutReader;
      const scanner = this.#scannerAt(value);
      if (reader(scanner, row)) {
        checkRounding(scanner);
        if (index > 0) readers.unshift(...readers.splice(index, 1));
        return true;
      }
      for (const column of this.#columns) column.set(row, null);
    }
    return false;
  }

  /** Notes a message that the live decoder accepted, and that had no known layout. Now and then it learns that one. */
  noteMiss(value: Part): void {
    if (++this.#misses < this.#missesBeforeNext) return;
    this.#misses = 0;
    // With more layouts than there is room for, a new one seldom pays for itself.
    if (this.#readers.length === layoutsMax) this.#missesBeforeNext *= 2;
    const layout = learnLayout(this.#scannerAt(value), this.#wanted);
    if (textBytesOf(layout) > layoutBytesMax) return;
    try {
      this.#readers.unshift(compileLayout(layout, this.#columns));
      this.#readers.splice(layoutsMax);
    } catch (error) {
      // A process can be started with a flag that forbids making code. The live decoder then reads every message.
      if (!(error instanceof EvalError)) throw error;
      this.#missesBeforeNext = Infinity;
    }
  }

  #scannerAt({ bytes, view, start, length }: Part): Scanner {
    if (this.#scanner.bytes !== bytes) this.#scanner = new Scanner(bytes, 0, 0, view);
    this.#scanner.moveTo(start, start + length);
    return this.#scanner;
  }
}

function textBytesOf({ steps, ending }: Layout): number {
  return steps.reduce((sum, { lead }) => sum + lead.length, ending.length);
}
