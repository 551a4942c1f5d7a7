import { union } from "../../base/time/ranges.ts";
import { hasNoExpressions, staysShared } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { UnionStep } from "./step.ts";

export const unionAnalysis: Analysis<UnionStep> = {
  ...hasNoExpressions,
  ...staysShared,
  inputs: (step) => step.inputs,
  withInputs: (step, replace) => ({ ...step, inputs: step.inputs.map((input) => replace(input)) }),
  isStateful: false,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => false,
  timeOrigin: ({ inputs }) => ({ inputs }),
  affectedTimes: (step, changed) => union(...step.inputs.map((input) => changed.inInput(input))),
  inputTimes: (step, output) => step.inputs.map(() => output),
  distortedTimes: (step, missing) => union(...step.inputs.map((input) => missing.distortedIn(input))),
  shard: (step, sharder) => sharder.inputs(step),
  shardByColumn: (step, column, sharder) => sharder.inputsByColumn(step, column),
};
