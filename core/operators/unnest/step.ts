import { z } from "zod";
import { checkOptions } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import { checkColumnNames } from "../../base/schema/column.ts";
import { type DataType, describeType } from "../../base/schema/data-type.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { UnaryStep } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Gives a row for each item of a list, or of a JSON array. */
export interface UnnestStep extends UnaryStep {
  readonly kind: "unnest";
  /** The input's column that has the items. The step's rows don't have it. */
  readonly list: string;
  /** The column for the item. */
  readonly item: string;
  /** The column for the item's place in its list, if that is wanted. */
  readonly position?: string;
  /** Whether a row with no items gives one row, in which the item and its position are null. */
  readonly keepsEmpty: boolean;
}

export interface UnnestOptions<As extends string, Position extends string, KeepEmpty extends boolean> {
  /** The item's column. By default it has the list's name. */
  readonly as?: As;
  /** A column for the item's place in its list, counting from 0. */
  readonly position?: Position;
  /** Keeps a row whose list is empty or null, with a null item. By default such a row gives none. */
  readonly keepEmpty?: KeepEmpty;
}

const shape = z.strictObject({
  as: z.string().optional(),
  position: z.string().optional(),
  keepEmpty: z.boolean().optional(),
});

export function unnestStep(input: Step, list: string, options: UnnestOptions<string, string, boolean>): UnnestStep {
  checkOptions(shape, options);
  const { as: item = list, position, keepEmpty: keepsEmpty = false } = options;
  const type = itemTypeOf(list, columnOf(input.columns, list));
  const added: [string, DataType][] = [[item, { ...type, nullable: type.nullable || keepsEmpty }]];
  if (position !== undefined) added.push([position, { kind: "int", nullable: keepsEmpty }]);
  const columns = Object.entries(input.columns).flatMap((column) => (column[0] === list ? added : [column]));
  checkColumnNames(columns.map(([name]) => name));
  return {
    kind: "unnest",
    input,
    list,
    item,
    ...(position !== undefined && { position }),
    keepsEmpty,
    columns: Object.fromEntries(columns),
  };
}

function itemTypeOf(name: string, type: DataType): DataType {
  if (type.kind === "list") return type.item;
  if (type.kind === "json") return { kind: "json", nullable: true };
  throw invalid(
    `Column "${name}" is ${describeType(type)}, which has no items.`,
    "Name a list or a JSON column. For a list inside a struct, make it a column first, with extend.",
  );
}

/** Whether one of the step's columns is made from the list, and not passed on from its input. */
export function isFromList({ item, position }: UnnestStep, column: string): boolean {
  return column === item || column === position;
}
