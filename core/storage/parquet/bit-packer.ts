import type { PlainColumn } from "./plain-column.ts";

const wordBits = 32;

/** The bits that a whole number needs. */
export function bitsOf(value: number): number {
  return value < 2 ** wordBits ? wordBits - Math.clz32(value) : wordBits + bitsOf(Math.floor(value / 2 ** wordBits));
}

/** Adds whole numbers with no sign to a page, each in the same number of bits, lowest first. There must be a multiple of 32. */
export function packBits(numbers: Float64Array, width: number, page: PlainColumn): void {
  const start = page.extend((numbers.length * width) / 8);
  const { view } = page;
  let at = start;
  let word = 0;
  let filled = 0;
  for (let index = 0; index < numbers.length; index++) {
    let rest = numbers[index] as number;
    // A number of over 32 bits goes in two parts.
    for (let left = width; left > 0; left -= wordBits) {
      const bits = Math.min(left, wordBits);
      word |= rest << filled;
      filled += bits;
      if (filled >= wordBits) {
        view.setInt32(at, word, true);
        at += 4;
        filled -= wordBits;
        word = filled === 0 ? 0 : rest >>> (bits - filled);
      }
      if (left > wordBits) rest = Math.floor(rest / 2 ** wordBits);
    }
  }
}
