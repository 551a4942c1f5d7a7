const mix = 0x5bd1e995;

/** The Java client's choice, by murmur2, so that our records join those of other producers with the same key. */
export function partitionOfKey(key: Uint8Array | string, partitions: number): number {
  const bytes = typeof key === "string" ? Buffer.from(key) : Buffer.from(key.buffer, key.byteOffset, key.length);
  const tail = bytes.length % 4;
  let hash = 0x9747b28c ^ bytes.length;
  for (let at = 0; at < bytes.length - tail; at += 4) {
    const word = Math.imul(bytes.readInt32LE(at), mix);
    hash = Math.imul(hash, mix) ^ Math.imul(word ^ (word >>> 24), mix);
  }
  if (tail > 0) hash = Math.imul(hash ^ bytes.readUIntLE(bytes.length - tail, tail), mix);
  hash = Math.imul(hash ^ (hash >>> 13), mix);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}
