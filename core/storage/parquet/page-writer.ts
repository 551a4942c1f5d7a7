import type { Value } from "../../base/live/values.ts";
import { Levels } from "./levels.ts";
import { PlainColumn, scratchBytesMax } from "./plain-column.ts";
import { eachItem, type Leaf } from "./row-layout.ts";

const firstCapacity = 1024;

/**
 * Writes one leaf's values as a Parquet data page, with buffers that are used again for the next.
 *
 * Two numbers place each value in its row. The definition level counts the steps to it that exist: one for each value
 * that isn't null, and one for each list that isn't empty. The repetition level is 0 at the start of a row, and
 * otherwise the depth of the list that has moved to its next item.
 */
export class PageWriter {
  readonly #repetitions = new Levels();
  readonly #definitions = new Levels();
  readonly #values = new PlainColumn(firstCapacity);
  #count = 0;

  /** Adds the page to `page`, and gives its count of values. `column` has each row's value of the leaf's column. */
  write(page: PlainColumn, leaf: Leaf, column: readonly Value[]): number {
    this.#repetitions.clear();
    this.#definitions.clear();
    this.#values.clearAndShrink(scratchBytesMax);
    this.#count = 0;
    for (const value of column) this.#visit(leaf, value, 1, 0, 0, 0);
    if (leaf.isBoolean) this.#values.packBits();
    if (leaf.isInList) this.#repetitions.writeTo(page);
    this.#definitions.writeTo(page);
    page.addAll(this.#values);
    return this.#count;
  }

  /** `value` is what the first `steps` of the leaf's path lead to, and it is inside `lists` lists. */
  #visit(leaf: Leaf, value: Value, steps: number, lists: number, repetition: number, definition: number): void {
    if (value === null) {
      this.#addLevels(leaf, repetition, definition);
    } else if (steps === leaf.path.length) {
      this.#addLevels(leaf, repetition, definition + 1);
      leaf.add(this.#values, value);
    } else {
      this.#descend(leaf, value as readonly Value[], steps, lists, repetition, definition + 1);
    }
  }

  #descend(
    leaf: Leaf,
    inner: readonly Value[],
    steps: number,
    lists: number,
    repetition: number,
    definition: number,
  ): void {
    const step = leaf.path[steps] as number;
    if (step !== eachItem) {
      this.#visit(leaf, inner[step] ?? null, steps + 1, lists, repetition, definition);
      return;
    }
    if (inner.length === 0) this.#addLevels(leaf, repetition, definition);
    for (let at = 0; at < inner.length; at++) {
      this.#visit(leaf, inner[at] ?? null, steps + 1, lists + 1, at === 0 ? repetition : lists + 1, definition + 1);
    }
  }

  #addLevels(leaf: Leaf, repetition: number, definition: number): void {
    if (leaf.isInList) this.#repetitions.add(repetition);
    this.#definitions.add(definition);
    this.#count++;
  }
}
