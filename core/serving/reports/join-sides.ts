import { foreverMs } from "../../base/time/duration.ts";
import type { JoinStep } from "../../operators/join/step.ts";
import type { LookupStep } from "../../operators/lookup/step.ts";
import type { Step } from "../../operators/step.ts";

/** A join as one of its sides sees it: a partner lies from `beforeMs` before a record to `afterMs` after. */
export interface Side {
  readonly step: JoinStep | LookupStep;
  readonly join: string;
  readonly side: "left" | "right";
  readonly own: Step;
  /** In a join with a table, all of the table's versions. */
  readonly other: Step;
  readonly ownKeys: readonly string[];
  readonly otherKeys: readonly string[];
  readonly beforeMs: number;
  readonly afterMs: number;
}

/** A join with a table has only a left side, since a table's rows wait for nothing. */
export function sidesOf(step: JoinStep | LookupStep): [Side] | [Side, Side] {
  const ofLeft = { step, join: step.name, side: "left", own: step.left, ownKeys: step.leftKeys } as const;
  if (step.kind === "lookup") {
    const { table, lagMs = 0 } = step;
    return [{ ...ofLeft, other: table.input, otherKeys: table.keys, beforeMs: foreverMs, afterMs: -lagMs }];
  }
  const { left, right, leftKeys, rightKeys, beforeMs, afterMs } = step;
  const ofRight = { step, join: step.name, side: "right", own: right, ownKeys: rightKeys } as const;
  return [
    { ...ofLeft, other: right, otherKeys: rightKeys, beforeMs, afterMs },
    { ...ofRight, other: left, otherKeys: leftKeys, beforeMs: afterMs, afterMs: beforeMs },
  ];
}
