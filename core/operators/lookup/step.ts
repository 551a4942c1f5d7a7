import { z } from "zod";
import { checkOptions } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import type { JoinType, PairingOptions, ReachOptions } from "../join/options.ts";
import {
  joinedColumns,
  keyPairs,
  type Pairing,
  pairingShape,
  parseBound,
  refuseFullJoinWithTable,
  whereField,
} from "../join/pairing.ts";
import type { Step } from "../step.ts";
import type { TableStep } from "../table/step.ts";

/** A join with a table. It pairs each left row with the row that the table had for its key at its time. */
export interface LookupStep extends Pairing {
  readonly kind: "lookup";
  /** In the order of the table's key. */
  readonly leftKeys: readonly string[];
  /** The lookup reads this step's input, which is all of the table's versions, and not its current rows. */
  readonly table: TableStep;
  readonly type: Exclude<JoinType, "full">;
  /** The table is looked up as of this long before the left row's time. Left out if that is zero. */
  readonly lagMs?: number;
}

// A table's row is its latest version, however old, so the options that say just that are allowed.
const asOfShape = z.strictObject({
  before: z.literal("forever"),
  after: z
    .string()
    .regex(/^-|^0+[a-z]+$/)
    .optional(),
});
const shape = pairingShape.extend({
  within: z
    .custom((within) => asOfShape.safeParse(within).success, {
      error: `a table is looked up as of the left row's time, so leave it out, or give { before: "forever", after: "-1ms" } for the row just before that`,
    })
    .optional(),
  pick: z.literal("latest", { error: "a table has one row for each key, so leave it out" }).optional(),
});

export function lookupStep<L, R>(
  name: string,
  left: Step,
  table: TableStep,
  options: PairingOptions<L, R, JoinType> & Partial<ReachOptions>,
): LookupStep {
  if (options?.type === "full") refuseFullJoinWithTable();
  checkOptions(shape, options);
  const { type = "inner" } = options;
  const pairs = keyPairs({ name, type }, left, table, options.on);
  const leftKeys = table.keys.flatMap((key) => pairs.find(([, rightKey]) => rightKey === key)?.[0] ?? []);
  if (leftKeys.length < table.keys.length || pairs.length > table.keys.length) {
    throw invalid(
      `"on" must name the table's key, which is ${table.keys.map((key) => `"${key}"`).join(" and ")}, and nothing else.`,
      'Compare any other columns in the join\'s "where".',
    );
  }
  const lagMs = -parseBound(options.within?.after ?? "0s", '"within.after"');
  const extras = { ...(lagMs > 0 && { lagMs }), ...whereField(name, left.columns, table.columns, options.where) };
  return withTable({ kind: "lookup", name, left, leftKeys, table, type, ...extras, columns: {} }, left, table);
}

/** A lookup with these inputs, and the columns that follow from them. */
export function withTable(step: LookupStep, left: Step, table: TableStep): LookupStep {
  return { ...step, left, table, columns: joinedColumns(step, left.columns, table.columns) };
}
