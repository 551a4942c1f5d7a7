/** A cursor over Avro's integers. */
interface Counts {
  int(): number;
  long(): unknown;
}

/** Arrays and maps come in blocks. This takes what comes before each, and `takeItems` takes that many items. */
export function eachBlock(cursor: Counts, takeItems: (count: number) => unknown): void {
  for (let count = cursor.int(); count !== 0; count = cursor.int()) {
    // A negative count is followed by the block's size in bytes.
    if (count < 0) cursor.long();
    takeItems(Math.abs(count));
  }
}

/** An item may have no bytes. If so, `take` must have a limit of its own that ends a corrupt count. */
export function eachItem(cursor: Counts, take: () => unknown): void {
  eachBlock(cursor, (count) => {
    for (let left = count; left > 0; left--) take();
  });
}
