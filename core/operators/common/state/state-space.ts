import type { Clock } from "../../../base/clock.ts";
import { messageOf } from "../../../base/errors.ts";
import type { Logger } from "../../../base/logger.ts";
import type { OpenSpillFile, SpillFile } from "../../../ports/spill-file.ts";
import type { FileCache } from "../../../storage/cache/file-cache.ts";

/** Operator state, as the space that holds it sees it. */
export interface Evictable {
  readonly isPinned: boolean;
  readonly heapBytes: number;
  readonly diskBytes: number;
  evictSome(): void;
  clear(): void;
}

export interface StateSpaceContext {
  readonly clock: Clock;
  readonly files: FileCache;
  readonly logger: Logger;
  readonly openSpillFile: OpenSpillFile;
}

export interface StateSpaceOptions {
  readonly heapBytesMax: number;
  /** For views: what their state may take on disk together, and the error for the one that has most of that. */
  readonly disk?: { readonly bytesMax: number; error(): Error };
}

/** A row takes about this many times more in the heap than as text. */
const heapExpansion = 4;

/** The memory and the disk that the operator state of many jobs, or of many views, shares. */
export class StateSpace {
  readonly #context: StateSpaceContext;
  readonly #options: StateSpaceOptions;
  readonly #states = new Set<Evictable>();
  #heapBytes = 0;

  constructor(context: StateSpaceContext, options: StateSpaceOptions) {
    this.#context = context;
    this.#options = options;
  }

  /** One key's state must be in memory while it is used, and must leave room for others. */
  get entryBytesMax(): number {
    return this.#options.heapBytesMax / 2;
  }

  /** The same, for its rows as a fill has them. */
  get filledBytesMax(): number {
    return (2 * this.entryBytesMax) / heapExpansion;
  }

  now(): number {
    return this.#context.clock.now();
  }

  openSpillFile(): SpillFile {
    return this.#context.openSpillFile(this.#context.files.newPath("sqlite"));
  }

  reportLostState(error: unknown): void {
    const message = "Operator state could not be kept on disk, so it will be computed again.";
    this.#context.logger.warn({}, `${message} ${messageOf(error)}`);
  }

  noteChange(state: Evictable, addedBytes: number): void {
    this.#heapBytes += addedBytes;
    if (state.heapBytes > 0 || state.diskBytes > 0) this.#states.add(state);
    else this.#states.delete(state);
  }

  /** Evicts from the largest states until all of them fit. */
  makeRoom(): void {
    while (this.#heapBytes > this.#options.heapBytesMax) {
      const largest = this.#largest((state) => (state.isPinned ? 0 : state.heapBytes));
      if (!largest) return;
      largest.evictSome();
    }
  }

  /** Past the limit on disk, the state that has most of it is dropped. If that is the caller's, it throws instead. */
  checkDisk(grown: Evictable): void {
    const { disk } = this.#options;
    if (!disk) return;
    this.#states.add(grown);
    const total = [...this.#states].reduce((sum, state) => sum + state.diskBytes, 0);
    if (total <= disk.bytesMax) return;
    const largest = this.#largest((state) => (state.isPinned && state !== grown ? 0 : state.diskBytes));
    if (largest === grown) throw disk.error();
    largest?.clear();
  }

  #largest(sizeOf: (state: Evictable) => number): Evictable | undefined {
    let largest: Evictable | undefined;
    let largestSize = 0;
    for (const state of this.#states) {
      const size = sizeOf(state);
      if (size <= largestSize) continue;
      largest = state;
      largestSize = size;
    }
    return largest;
  }
}
