/** Rounds microseconds down to a multiple of `ms`. Division alone would round up before 1970. */
export function floorTo(time: string, ms: number): string {
  return stepStart(stepNumber(time, ms), ms);
}

/** The first half of `floorTo`. Grouping by it leaves the second half to be done for each group, and not for each row. */
export function stepNumber(time: string, ms: number): string {
  return `((${time} + ${liftFor(ms)}) // ${BigInt(ms) * 1000n})`;
}

export function stepStart(number: string, ms: number): string {
  return `(${number} * ${BigInt(ms) * 1000n} - ${liftFor(ms)})`;
}

/** A multiple of the step that makes every time positive, and still leaves the sum within a BIGINT. */
function liftFor(ms: number): bigint {
  const step = BigInt(ms) * 1000n;
  return ((2n * 10n ** 18n) / step) * step;
}
