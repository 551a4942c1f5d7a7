import type { Step } from "../step.ts";

/** Where a step is in the user's code. */
export interface Place {
  /** For messages and rejects: `step 2 (select)`. */
  readonly label: string;
  /** Goes into the ids of its rejects. */
  readonly id: string;
}

/** The key under which a step holds its place. JSON leaves a symbol out, so it is no part of a job's version. */
export const place: unique symbol = Symbol("place");

export function placeOf(step: Step): Place {
  return step[place] ?? { label: step.kind, id: step.kind };
}
