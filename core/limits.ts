const KiB = 1024;
const MiB = 1024 * KiB;
const second = 1000;
const minute = 60 * second;

/** Everything that grows has its bound here. docs/limits.md explains the ones that users meet. */
export const limits = {
  /** The smallest unit that any limit on bytes is given in. */
  bytesMin: KiB,
  /** A segment is buffered before upload, so this bounds memory for each read. */
  segmentBytesDefault: 64 * MiB,
  /** How long a record may stay in the log alone. */
  segmentAgeMsDefault: 5 * minute,
} as const;
