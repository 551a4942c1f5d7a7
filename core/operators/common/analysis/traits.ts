import type { Ranges } from "../../../base/time/ranges.ts";
import type { Extents } from "../../../catalog/job/extents.ts";
import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import type { ChangedRecords, MissingRecords, Pruner, Sharder, TimeOrigin } from "../../operator.ts";
import type { Step } from "../../step.ts";
import type { Grouping, KeyedStep, UnaryStep } from "../step-shapes.ts";
import type { ColumnUse } from "./column-uses.ts";
import { windowInput, windowsAffected } from "./window-reach.ts";

// Groups of answers that several operators share. An operator's analysis spreads those that describe it, and writes the
// rest itself.

/** The step is a source: it reads stored rows, and no other step. */
export const hasNoInputs = {
  inputs: (): readonly Step[] => [],
  withInputs: <S extends Step>(step: S): S => step,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: (): boolean => false,
  inputTimes: (): readonly Ranges[] => [],
  distortedTimes: (): Ranges => [],
  prune: <S extends Step>(step: S): S => step,
};

/** The step reads one other step, its `input`. */
export const hasOneInput = {
  inputs: (step: UnaryStep): readonly Step[] => [step.input],
  withInputs: <S extends UnaryStep>(step: S, replace: (input: Step) => Step): S => ({
    ...step,
    input: replace(step.input),
  }),
};

/** Each of its rows comes from one input row, and has that row's time. */
export const worksRowByRow = {
  isStateful: false,
  timeOrigin: (step: UnaryStep): TimeOrigin => ({ inputs: [step.input] }),
  affectedTimes: (step: UnaryStep, changed: ChangedRecords): Ranges => changed.inInput(step.input),
  inputTimes: (_step: UnaryStep, output: Ranges): readonly Ranges[] => [output],
  distortedTimes: (step: UnaryStep, missing: MissingRecords): Ranges => missing.distortedIn(step.input),
  shard: (step: Step, sharder: Sharder): Step | undefined => sharder.inputs(step),
};

/** Its rows for one key depend on many input rows, all with that key. So it can be sharded by any of its `keys`. */
export const worksByKey = {
  isStateful: true,
  distortedTimes: (step: Step, missing: MissingRecords): Ranges => missing.affectedIn(step),
  shard: (step: Step & KeyedStep, sharder: Sharder): Step | undefined => sharder.byAnyColumn(step, step.keys),
  shardByColumn(step: Step & KeyedStep, column: string, sharder: Sharder): Step | undefined {
    // A window's own columns replace any of the input's that have their names.
    const isInputKey = step.keys.includes(column) && column !== "windowStart" && column !== "windowEnd";
    return isInputKey ? sharder.inputsByColumn(step, column) : undefined;
  },
};

/** It divides its input into windows, and each of its rows has the time at which its window starts. */
export const worksByWindow = {
  timeOrigin: ({ window, input }: Grouping): TimeOrigin => (window.kind === "own" ? { inputs: [input] } : { window }),
  affectedTimes: (step: Grouping, changed: ChangedRecords): Ranges =>
    windowsAffected(step, changed.inInput(step.input), changed.extents),
  inputTimes: (step: Grouping, output: Ranges, extents: Extents): readonly Ranges[] => [
    windowInput(step, output, extents),
  ],
};

/** It computes no expression and no sum, so no value can make its SQL fail. */
export const hasNoExpressions = {
  expressions: (): readonly ExprNode[] => [],
  canOverflow: (): boolean => false,
  hoistFallible: <S extends Step>(step: S): S => step,
};

/** It needs every column of its input, whichever of its own are used later. */
export const needsAllColumns = {
  prune: <S extends Step & UnaryStep>(step: S, _uses: readonly ColumnUse[], pruner: Pruner): S => ({
    ...step,
    input: pruner.forAllColumns(step.input),
  }),
};

/** The same, and it stays one step where several others read it, as it must if a user's function is to run once. */
export const staysShared = {
  prune: (step: Step, _uses: readonly ColumnUse[], pruner: Pruner): Step => pruner.keepShared(step),
};
