import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { checkOptions } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import type { StepBase } from "../common/step-shapes.ts";
import { keyPairs, type PairingOptions } from "../join/step.ts";
import type { Step } from "../step.ts";
import type { TableStep } from "../table/step.ts";

/** A join with a table. It pairs each left row with the row that the table had for its key at its time. */
export interface LookupStep extends StepBase {
  readonly kind: "lookup";
  readonly name: string;
  readonly left: Step;
  /** In the order of the table's key. */
  readonly leftKeys: readonly string[];
  /** The lookup reads this step's input, which is all of the table's versions, and not its current rows. */
  readonly table: TableStep;
  readonly type: "inner" | "left";
}

// A table's row is its latest version, however old, so the options that say just that are allowed.
const shape = z.strictObject({
  on: z.record(z.string(), z.string()),
  type: z.enum(["inner", "left"]).optional(),
  within: z
    .custom((within) => isDeepStrictEqual(within, { before: "forever" }), {
      error: "a table is looked up as of the left row's time, so leave it out",
    })
    .optional(),
  pick: z.literal("latest", { error: "a table has one row for each key, so leave it out" }).optional(),
});

export function lookupStep<L, R>(
  name: string,
  left: Step,
  table: TableStep,
  options: PairingOptions<L, R, "inner" | "left">,
): LookupStep {
  checkOptions(shape, options);
  const pairs = keyPairs(name, left, table, options.on);
  const leftKeys = table.keys.flatMap((key) => pairs.find(([, rightKey]) => rightKey === key)?.[0] ?? []);
  if (leftKeys.length < table.keys.length || pairs.length > table.keys.length) {
    throw invalid(
      `"on" must name the table's key, which is ${table.keys.map((key) => `"${key}"`).join(" and ")}, and nothing else.`,
      "Compare any other columns after the join, with where.",
    );
  }
  return withTable(
    { kind: "lookup", name, left, leftKeys, table, type: options.type ?? "inner", columns: {} },
    left,
    table,
  );
}

/** A lookup with these inputs, and the columns that follow from them. */
export function withTable(step: LookupStep, left: Step, table: TableStep): LookupStep {
  const partner = { kind: "struct", fields: table.columns, nullable: step.type === "left" } as const;
  return { ...step, left, table, columns: { ...left.columns, [step.name]: partner } };
}
