import type { PlainColumn } from "./plain-column.ts";

/** The bits that a whole number needs. */
export function bitsOf(value: number): number {
  return value < 2 ** 32 ? 32 - Math.clz32(value) : 32 + bitsOf(Math.floor(value / 2 ** 32));
}

/**
 * Adds whole numbers to a page, each as its excess over `least`, in the same number of bits, lowest first. There must be a
 * multiple of 32.
 */
export function packBits(numbers: Float64Array, least: number, width: number, page: PlainColumn): void {
  const start = page.extend((numbers.length * width) / 8);
  if (width > 32) packWide(numbers, least, width, page.view, start);
  else if (width > 0) packNarrow(numbers, least, width, page.view, start);
}

function packNarrow(numbers: Float64Array, least: number, width: number, view: DataView, start: number): void {
  let at = start;
  let word = 0;
  let filled = 0;
  for (let index = 0; index < numbers.length; index++) {
    const excess = ((numbers[index] as number) - least) | 0;
    word |= excess << filled;
    filled += width;
    if (filled < 32) continue;
    view.setInt32(at, word, true);
    at += 4;
    filled -= 32;
    word = filled === 0 ? 0 : (excess >>> (width - filled)) | 0;
  }
}

/** A double has no room for such a number beside the bits that are waiting, so it goes a byte at a time. */
function packWide(numbers: Float64Array, least: number, width: number, view: DataView, start: number): void {
  let at = start;
  let waiting = 0;
  let filled = 0;
  for (let index = 0; index < numbers.length; index++) {
    let rest = (numbers[index] as number) - least;
    for (let left = width; left > 0; left -= 8) {
      waiting |= (rest & 0xff) << filled;
      filled += Math.min(left, 8);
      rest = Math.floor(rest / 256);
      if (filled < 8) continue;
      view.setUint8(at++, waiting);
      waiting >>>= 8;
      filled -= 8;
    }
  }
}
