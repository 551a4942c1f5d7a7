/** A mistyped setting must fail, since a law that tries no case would pass. */
function numberIn(variable: string, usual: number, isValid: (value: number) => boolean, wanted: string): number {
  const value = Number(process.env[variable] || usual);
  if (isValid(value)) return value;
  throw new Error(`${variable} must be ${wanted}, and is "${process.env[variable]}".`);
}

const chosenSeed = numberIn("CONTINUUM_SEED", 0, Number.isSafeInteger, "a whole number");
const runsFactor = numberIn("CONTINUUM_RUNS", 1, (value) => value > 0 && value < Infinity, "a number above 0");

/**
 * The options of fast-check for a property that usually tries `runs` cases from `seed`. CONTINUUM_SEED tries other
 * cases, and CONTINUUM_RUNS multiplies how many. CONTINUUM_SHRINK=0 reports the first that fails, as it is.
 */
export function seeded(seed: number, runs: number): { seed: number; numRuns: number; endOnFailure: boolean } {
  return {
    seed: seed + 1000 * chosenSeed,
    numRuns: Math.ceil(runs * runsFactor),
    endOnFailure: process.env.CONTINUUM_SHRINK === "0",
  };
}

/** The longest that a timer can be set for, about 25 days. */
const timerMsMax = 2 ** 31 - 1;

/** A longer search gets a longer time. */
export const scaledTimeoutMs = (usualMs: number): number => Math.min(usualMs * Math.max(1, runsFactor), timerMsMax);

export const searchTimeoutMs = scaledTimeoutMs(300_000);
