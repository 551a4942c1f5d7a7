/** A map with up to this many entries is simply copied. */
const copiedSizeMax = 32;

/**
 * A map whose copies cost about the square root of its size, so that a commit doesn't copy an entry for each of a
 * thousand streams. A fork shares its parent's entries, and keeps its own changes apart until there are many. The parent
 * must not change afterwards.
 */
export class ForkedMap<V> {
  readonly #shared: ReadonlyMap<string, V>;
  /** Undefined marks a deletion. */
  readonly #changes: Map<string, V | undefined>;

  constructor(shared: ReadonlyMap<string, V> = new Map(), changes = new Map<string, V | undefined>()) {
    this.#shared = shared;
    this.#changes = changes;
  }

  get(key: string): V | undefined {
    return this.#changes.has(key) ? this.#changes.get(key) : this.#shared.get(key);
  }

  /** Undefined deletes. */
  set(key: string, value: V | undefined): void {
    this.#changes.set(key, value);
  }

  fork(): ForkedMap<V> {
    const { size } = this.#shared;
    const hasFewChanges = size > copiedSizeMax && this.#changes.size ** 2 < 4 * size;
    return hasFewChanges ? new ForkedMap(this.#shared, new Map(this.#changes)) : new ForkedMap(this.toMap());
  }

  /** The entries, in the order in which they were first set. */
  toMap(): ReadonlyMap<string, V> {
    if (this.#changes.size === 0) return this.#shared;
    const all = new Map(this.#shared);
    for (const [key, value] of this.#changes) {
      if (value === undefined) all.delete(key);
      else all.set(key, value);
    }
    return all;
  }
}
