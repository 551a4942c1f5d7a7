import { BadValueError, isSumOverflow, OutOfMemoryError } from "../../../sql/explain-error.ts";
import type { Checking } from "./evaluation.ts";

/**
 * Slower ways to compute the same rows. Work begins with none, so that clean data that fits in memory pays nothing for
 * them. Each is turned on when DuckDB fails in a way that it prevents.
 */
export class Fallbacks {
  /** Rows with a bad value are found and set aside, where otherwise they fail the statement. */
  guardsValues = false;
  /** Aggregates whose partials can outgrow memory or 38 digits are computed straight from their rows. */
  aggregatesDirectly = false;
  /** Results are written in small row groups, since a large group of wide rows is in memory whole. */
  writesSmallGroups = false;
  /** Results are computed from nothing, since the live path's state for them doesn't fit in memory. */
  recomputes = false;
  /** Input rows in one statement. It falls each time that a piece of work still doesn't fit in memory. */
  rowsMax = Infinity;
  /** Steps that group their rows do so in this many passes, each for a share of the keys. It is for a window too large to fit. */
  keyPasses = 1;

  /** Turns on the fallback that prevents an error. False if there is none, or it was on already. */
  enableFor(error: unknown): boolean {
    if (!this.writesSmallGroups && error instanceof OutOfMemoryError) {
      this.writesSmallGroups = true;
      this.aggregatesDirectly = true;
      return true;
    }
    if (!this.aggregatesDirectly && isSumOverflow(error)) {
      this.aggregatesDirectly = true;
      return true;
    }
    if (!(error instanceof BadValueError) || this.guardsValues) return false;
    this.guardsValues = true;
    return true;
  }
}

/** Does some work, and does it again for as long as it fails in a way that another fallback prevents. */
export async function withFallbacks<T>({ task, fallbacks }: Checking, work: () => Promise<T>): Promise<T> {
  while (true) {
    const tables = task.sql.mark();
    try {
      return await work();
    } catch (error) {
      if (!fallbacks.enableFor(error)) throw error;
      await task.sql.dropSince(tables);
    }
  }
}
