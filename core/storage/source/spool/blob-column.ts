import { PlainColumn, uint32 } from "../../parquet/plain-column.ts";
import { varint } from "../../parquet/thrift.ts";

/** Past this length one native copy beats a loop, even though it needs a view made for it. */
const loopBytesMax = 160;

/** An optional BYTE_ARRAY column. A row that is never added is null, and costs nothing. */
export class BlobColumn extends PlainColumn {
  private bits: Uint8Array = new Uint8Array(32);

  /** The definition levels, as a single bit-packed run after its length, and then the values. */
  page(rows: number): Uint8Array[] {
    const presence = this.presence(rows);
    const run = Buffer.from(varint(presence.length * 2 + 1, []));
    return [uint32(run.length + presence.length), run, presence, this.values()];
  }

  /** One bit for each row, lowest first, set where there is a value. */
  private presence(rows: number): Uint8Array {
    const bits = new Uint8Array(Math.ceil(rows / 8));
    bits.set(this.bits.subarray(0, bits.length));
    return bits;
  }

  override clear(): void {
    super.clear();
    this.bits.fill(0);
  }

  addBlob(row: number, source: Uint8Array, sourceView: DataView, start: number, length: number): void {
    const slot = row >>> 3;
    if (slot >= this.bits.length) this.bits = this.presence(row * 4);
    this.bits[slot] = (this.bits[slot] ?? 0) | (1 << (row & 7));

    const at = this.extend(4 + length) + 4;
    const view = this.view;
    view.setInt32(at - 4, length, true);
    if (length < 8) {
      for (let index = 0; index < length; index++) view.setUint8(at + index, sourceView.getUint8(start + index));
    } else if (length > loopBytesMax || !copyWords(sourceView, start, view, at, length)) {
      this.bytes.set(new Uint8Array(source.buffer, source.byteOffset + start, length), at);
    }
  }
}

/**
 * Copies at least eight bytes as doubles, the widest word that needs no BigInt. The last word overlaps the one
 * before. Gives false on meeting a NaN, the one value whose bits JavaScript may change.
 */
function copyWords(source: DataView, start: number, target: DataView, at: number, length: number): boolean {
  const last = length - 8;
  for (let index = 0; index < last; index += 8) {
    const word = source.getFloat64(start + index, true);
    if (Number.isNaN(word)) return false;
    target.setFloat64(at + index, word, true);
  }
  const word = source.getFloat64(start + last, true);
  target.setFloat64(at + last, word, true);
  return !Number.isNaN(word);
}
