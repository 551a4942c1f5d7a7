import { invalid } from "../base/errors.ts";
import type { Simplify } from "../base/schema/column.ts";
import type { Duration } from "../base/time/duration.ts";
import { stepsOf } from "../operators/common/analysis/tree.ts";
import type { JoinType, PairingOptions, ReachOptions } from "../operators/join/options.ts";
import { joinStep } from "../operators/join/step.ts";
import { lookupStep } from "../operators/lookup/step.ts";
import { mirrorLookupStep } from "../operators/mirror/lookup.ts";
import type { Step } from "../operators/step.ts";

export type { JoinType };

/** A join with a table needs no `within`. */
export type JoinOptions<
  Left,
  Right,
  Type extends JoinType,
  IsTable extends boolean,
  D extends Duration = Duration,
> = PairingOptions<Left, Right, Type> & (IsTable extends true ? Partial<ReachOptions<D>> : ReachOptions<D>);

/** The row of an inner or a left join. Its left columns are known even where `Type` is a type parameter. */
export type NestedRow<Left, Name extends string, Right, Type extends "inner" | "left"> = Simplify<
  Left & { [K in Name]: Type extends "left" ? Right | null : Right }
>;

export type JoinedRow<Left, Name extends string, Right, Type extends JoinType> = {
  inner: NestedRow<Left, Name, Right, "inner">;
  left: NestedRow<Left, Name, Right, "left">;
  full: Simplify<{ [K in keyof Left]: Left[K] | null } & { [K in Name]: Right | null }>;
  semi: Left;
  anti: Left;
}[Type];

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
