/** A cursor over Avro's integers. */
interface Counts {
  int(): number;
  long(): unknown;
}

/**
 * Calls `take` for each item of an array or a map. They come in blocks, and a negative count is followed by the block's size
 * in bytes. An item may have no bytes, so `take` must have a limit of its own that ends a corrupt count.
 */
export function eachItem(cursor: Counts, take: () => unknown): void {
  for (let count = cursor.int(); count !== 0; count = cursor.int()) {
    if (count < 0) cursor.long();
    for (let left = Math.abs(count); left > 0; left--) take();
  }
}
