import { createHmac } from "node:crypto";

// An erased value is remembered as the first 128 bits of its HMAC-SHA-256, in hex. Text is normalised first, since some
// systems write an accent as a character of its own.

export const hashLength = 32;
const blockBytes = 64;

export function keyedHash(secret: string, text: string): string {
  return createHmac("sha256", secret).update(text.normalize("NFC")).digest("hex").slice(0, hashLength);
}

/** The same in SQL. DuckDB has only the plain hash, so this spells RFC 2104 out, for a secret of at most one block. */
export function keyedHashSql(secret: string, text: string): string {
  const padded = (pad: number): string => {
    const block = Buffer.alloc(blockBytes);
    block.write(secret);
    return `unhex('${Buffer.from(block.map((byte) => byte ^ pad)).toString("hex")}')`;
  };
  return `left(sha256(${padded(0x5c)} || unhex(sha256(${padded(0x36)} || encode(nfc_normalize(${text}))))), ${hashLength})`;
}
