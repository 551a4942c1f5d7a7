/** CONTINUUM_SEED tries other cases, and CONTINUUM_RUNS multiplies how many. CONTINUUM_SHRINK=0 reports the first. */
export function seeded(seed: number, runs: number): { seed: number; numRuns: number; endOnFailure: boolean } {
  const { CONTINUUM_SEED = "0", CONTINUUM_RUNS = "1", CONTINUUM_SHRINK } = process.env;
  return {
    seed: seed + 1000 * Number(CONTINUUM_SEED),
    numRuns: Math.ceil(runs * Number(CONTINUUM_RUNS)),
    endOnFailure: CONTINUUM_SHRINK === "0",
  };
}

/** A longer search gets a longer time. */
export const searchTimeoutMs = 300_000 * Math.max(1, Number(process.env.CONTINUUM_RUNS ?? 1));
