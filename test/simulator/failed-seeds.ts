/** Every seed that has ever failed, by what it found. */
export const failedSeeds = [
  // The cache is deleted between writing a file and uploading it.
  144, 561, 824, 943,
  // Retention passes a quiet stream's records just before the end.
  349,
];
