/** Every seed that has ever failed, by what it found. */
export const failedSeeds = [
  // The cache is deleted between writing a file and uploading it.
  144, 561, 824, 943,
  // Retention passes a quiet stream's records just before the end.
  349,
  // A window before a `process` step loses a record that it had taken in.
  1053,
  // At the end, a range that only an older level refreshes is both stale and a gap.
  1236,
  // At the end, a run has yet to notice that a command took its sink's lease and gave it up.
  4140,
  // A slow re-run swaps in without records that live results, and a sink, already have.
  4358, 6744,
];

/** The same with `--expiry`. */
export const failedExpirySeeds = [
  // A `process` step takes in records after some of its input has expired.
  35, 234,
  // A segment expires before a new version has taken it in.
  482,
  // A window before a join loses some of its records, and what is left of it has another key.
  589,
  // A late record starts a session that reaches expired ones.
  1556, 1832,
];
