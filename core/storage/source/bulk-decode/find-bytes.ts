/** Prefixes differ at their ends, so it begins there. */
export function hasPrefix(bytes: Uint8Array, start: number, prefix: Uint8Array): boolean {
  for (let at = prefix.length - 1; at >= 0; at--) if (bytes[start + at] !== prefix[at]) return false;
  return true;
}

/** Whether some headers' bytes have one of the names anywhere in them. Finding that is far quicker than taking them apart. */
export function mentions(bytes: Uint8Array, start: number, end: number, names: readonly Uint8Array[]): boolean {
  for (const name of names) {
    const first = name[0];
    for (let at = start; at + name.length <= end; at++)
      if (bytes[at] === first && hasPrefix(bytes, at, name)) return true;
  }
  return false;
}
