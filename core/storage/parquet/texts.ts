import { bitsOf, packBits } from "./bit-packer.ts";
import type { Bounds, ParquetChunk } from "./chunks.ts";
import type { Levels } from "./levels.ts";
import { optionalChunk } from "./optional-chunk.ts";
import { PlainColumn } from "./plain-column.ts";

const lengthBytes = 4;
/** A dictionary is given up at this many entries, or if it would have over half of the values. */
const entriesMax = 4096;
const slots = 2 * entriesMax;
/** Bounds go in the footer, so a chunk with a longer one has none. */
const boundBytesMax = 256;
/** Positions are packed in groups of this many. */
const packedGroup = 32;

/**
 * An optional BYTE_ARRAY column, from its levels and its `count` values in PLAIN. If few of those differ, it is given a
 * dictionary, which is smaller and much quicker to group by.
 */
export function textsChunk(rows: number, levels: Levels, texts: PlainColumn, count: number): ParquetChunk {
  const encoded = withDictionary(texts, count);
  const statistics = { nulls: rows - count, bounds: boundsOf(encoded?.entries ?? texts) };
  if (!encoded) return { ...optionalChunk(rows, levels, texts.values()), statistics };
  const dictionary = { count: encoded.count, parts: [encoded.entries.values()] };
  return { ...optionalChunk(rows, levels, encoded.positions.values()), dictionary, statistics };
}

interface Dictionary {
  readonly entries: PlainColumn;
  readonly count: number;
  /** Each value's place among the entries, as one bit-packed run. */
  readonly positions: PlainColumn;
}

function withDictionary({ view }: PlainColumn, count: number): Dictionary | undefined {
  if (count === 0) return undefined;
  const entries = new PlainColumn(slots);
  /** Where each entry first came among the values. */
  const starts: number[] = [];
  /** A hash table of each entry's place plus one. */
  const table = new Int16Array(slots);
  const places = new Float64Array(Math.ceil(count / packedGroup) * packedGroup);
  for (let index = 0, at = 0; index < count; index++) {
    let slot = hashAt(view, at) & (slots - 1);
    while (table[slot] !== 0 && compareAt(view, starts[(table[slot] as number) - 1] as number, at) !== 0)
      slot = (slot + 1) & (slots - 1);
    const length = view.getInt32(at, true);
    if (table[slot] === 0) {
      if (starts.length === entriesMax || starts.length >= count / 2) return undefined;
      table[slot] = starts.push(at);
      entries.addBytes(view, at + lengthBytes, length);
    }
    places[index] = (table[slot] as number) - 1;
    at += lengthBytes + length;
  }
  const width = Math.max(bitsOf(starts.length - 1), 1);
  const positions = new PlainColumn(slots);
  positions.addByte(width);
  positions.addVarint((places.length / 8) * 2 + 1);
  packBits(places, 0, width, positions);
  return { entries, count: starts.length, positions };
}

/** FNV-1a, of the value whose length is at `at`. */
function hashAt(view: DataView, at: number): number {
  const end = at + lengthBytes + view.getInt32(at, true);
  let hash = 0x811c9dc5 | 0;
  for (let next = at + lengthBytes; next < end; next++) hash = Math.imul(hash ^ view.getUint8(next), 0x01000193);
  return hash ^ (hash >>> 16);
}

/** Orders, by their bytes, the two values whose lengths are at `a` and `b`. */
function compareAt(view: DataView, a: number, b: number): number {
  const aLength = view.getInt32(a, true);
  const bLength = view.getInt32(b, true);
  const end = lengthBytes + Math.min(aLength, bLength);
  for (let next = lengthBytes; next < end; next++) {
    const difference = view.getUint8(a + next) - view.getUint8(b + next);
    if (difference !== 0) return difference;
  }
  return aLength - bLength;
}

function boundsOf(texts: PlainColumn): Bounds | undefined {
  const { view, length } = texts;
  if (length === 0) return undefined;
  let least = 0;
  let greatest = 0;
  for (let at = 0; at < length; at += lengthBytes + view.getInt32(at, true)) {
    if (compareAt(view, at, least) < 0) least = at;
    else if (compareAt(view, at, greatest) > 0) greatest = at;
  }
  if (Math.max(view.getInt32(least, true), view.getInt32(greatest, true)) > boundBytesMax) return undefined;
  const copyAt = (at: number): Uint8Array =>
    new Uint8Array(texts.values().subarray(at + lengthBytes, at + lengthBytes + view.getInt32(at, true)));
  return { least: copyAt(least), greatest: copyAt(greatest) };
}
