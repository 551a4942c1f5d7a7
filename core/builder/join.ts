import { invalid } from "../base/errors.ts";
import type { Simplify } from "../base/schema/column.ts";
import { stepsOf } from "../operators/common/analysis/tree.ts";
import { joinStep, type PairingOptions, type ReachOptions } from "../operators/join/step.ts";
import { lookupStep } from "../operators/lookup/step.ts";
import { mirrorLookupStep } from "../operators/mirror/lookup.ts";
import type { Step } from "../operators/step.ts";

export type JoinType = "inner" | "left";

/** A join with a table needs no `within`. */
export type JoinOptions<Left, Right, Type extends JoinType, IsTable extends boolean> = PairingOptions<
  Left,
  Right,
  Type
> &
  (IsTable extends true ? Partial<ReachOptions> : ReachOptions);

export type JoinedRow<Left, Name extends string, Right, Type extends JoinType> = Simplify<
  Left & { [K in Name]: Type extends "left" ? Right | null : Right }
>;

/** The step that `join` stands for, which depends on whether its right side is a table, another site's, or any flow. */
export function anyJoinStep<Left, Right>(
  name: string,
  left: Step,
  right: Step,
  options: PairingOptions<Left, Right, JoinType> & Partial<ReachOptions>,
): Step {
  if (right.kind === "table") return lookupStep<Left, Right>(name, left, right, options);
  const inMirror = mirrorLookupStep<Left, Right>(name, left, right, options);
  if (inMirror) return inMirror;
  if (options?.within === undefined && stepsOf(right).some(({ kind }) => kind === "table")) {
    throw invalid(
      'It has no "within", and its right side is not a table itself, but steps on one.',
      "Join the table itself, and put those steps after the join.",
    );
  }
  return joinStep<Left, Right>(name, left, right, options as typeof options & ReachOptions);
}
