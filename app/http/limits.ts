const KiB = 1024;
const MiB = 1024 * KiB;
const second = 1000;

export const httpLimits = {
  bodyBytesMax: 64 * KiB,
  /** A cursor of the global log grows with the partitions, and travels in the address. */
  headerBytesMax: 128 * KiB,
  connectionsMax: 4096,
  rowsDefault: 10_000,
  rowsMax: 100_000,
  /** Requests that query records or results: those at work, and those waiting for a turn. */
  queriesAtOnceMax: 4,
  queriesWaitingMax: 256,
  /** Answers with rows that a site is making for others, or sending them. Each holds a table. */
  siteAnswersMax: 32,
  /** Replies that clients have yet to take. Past it, the clients that have been slowest are cut off. */
  unsentBytesMax: 128 * MiB,
  /** How long a client may take over sending a request. */
  requestMsMax: 30 * second,
  /** A stream of events that has nothing to say sends a comment this often, so that proxies keep it open. */
  heartbeatMs: 15 * second,
  /** Counting pending matches reads records, so the metrics do it at most this often. */
  pendingEveryMs: 30 * second,
  tokenLengthMin: 16,
} as const;
