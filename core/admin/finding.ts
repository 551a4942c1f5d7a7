import type { Ranges } from "../base/time/ranges.ts";
import type { Fault } from "./reports.ts";

/** A fault, with what it keeps from being checked and the way to mend it. */
export interface Finding extends Fault {
  /** The stream's event times, or the job's output times, that can't be read because of it. */
  readonly unreadable: Ranges;
  /** Mends the fault, and returns a sentence that says what became of it. */
  readonly repair?: ((signal: AbortSignal) => Promise<string>) | undefined;
}

export const repairCommand = '"continuum verify --repair"';
