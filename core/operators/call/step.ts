import type { Table } from "apache-arrow";
import { invalid } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import type { Row } from "../../base/schema/values.ts";
import type { Fold } from "../aggregate/functions.ts";
import type { UnaryStep } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Runs a plain TypeScript function over each row: `map`, `flatMap`, `filter` or `mapBatches`. */
export interface CallStep extends UnaryStep {
  readonly kind: "call";
  readonly call: Call;
}

export type Call =
  | { readonly mode: "map" | "flatMap" | "filter"; readonly fn: (row: Row) => unknown }
  | { readonly mode: "mapBatches"; readonly fn: (batch: Table) => unknown }
  /** Replaces each named list of values with what the user's aggregate makes of it. */
  | { readonly mode: "fold"; readonly folds: Readonly<Record<string, Fold>> };

export function callStep(input: Step, mode: Exclude<Call["mode"], "fold">, columns: Schema, fn: unknown): Step {
  if (typeof fn === "function") return { kind: "call", input, columns, call: { mode, fn } as Call };
  throw invalid("It was given no function.", `Call it as ${mode}(${mode === "filter" ? "" : "columns, "}fn).`);
}
