export const wordBytes = 4;

/** Some bytes as words, which are quicker to compare. The last word overlaps the one before, if it has to. */
export interface Spelling {
  readonly length: number;
  readonly words: Int32Array;
  readonly lastWord: number;
}

/** No text is as long as this, so nothing matches it. */
export const noSpelling: Spelling = { length: 2 ** 30 - 1, words: new Int32Array(0), lastWord: 0 };

export function spellingOf(bytes: Buffer): Spelling {
  const { length } = bytes;
  if (length < wordBytes) return noSpelling;
  const words = Int32Array.from({ length: Math.ceil(length / wordBytes) - 1 }, (_, at) =>
    bytes.readInt32LE(at * wordBytes),
  );
  return { length, words, lastWord: bytes.readInt32LE(length - wordBytes) };
}
