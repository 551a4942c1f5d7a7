/**
 * Large buffers to use again. Allocating them is costly, since V8 collects its whole heap for every few dozen megabytes
 * of new ones. Spares are held weakly, so one that nobody takes goes with the next collection.
 */
export class BufferPool<T extends object> {
  readonly #make: () => T;
  readonly #kept: WeakRef<T>[] = [];

  constructor(make: () => T) {
    this.#make = make;
  }

  take(): T {
    for (let kept = this.#kept.pop(); kept; kept = this.#kept.pop()) {
      const spare = kept.deref();
      if (spare) return spare;
    }
    return this.#make();
  }

  /** The caller must keep no view of it. */
  give(spare: T): void {
    this.#kept.push(new WeakRef(spare));
  }
}
