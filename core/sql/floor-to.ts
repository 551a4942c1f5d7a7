/** Rounds microseconds down to a multiple of `ms`. Division alone would round up before 1970. */
export function floorTo(time: string, ms: number): string {
  const step = BigInt(ms) * 1000n;
  // A multiple of the step that makes every time positive, and still leaves the sum within a BIGINT.
  const lift = ((2n * 10n ** 18n) / step) * step;
  return `(((${time} + ${lift}) // ${step}) * ${step} - ${lift})`;
}
