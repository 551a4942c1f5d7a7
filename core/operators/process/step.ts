import { z } from "zod";
import { checkName, checkOptions } from "../../base/check-options.ts";
import { type Columns, type InputRow, type RowOf, schemaOf } from "../../base/schema/column.ts";
import type { Row } from "../../base/schema/values.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { UnaryStep } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/** Runs a plain TypeScript function over each key's rows in time order, with a state for each key. */
export interface ProcessStep extends UnaryStep {
  readonly kind: "process";
  readonly name: string;
  readonly keys: readonly string[];
  readonly onEvent: (record: Row, state: State, emit: (row: unknown) => void) => unknown;
}

/** One key's entries. Values are copied in and out, and may hold JSON, bigints, dates, maps and sets. */
export interface State {
  get<T>(name: string): T | undefined;
  set(name: string, value: unknown): void;
  has(name: string): boolean;
  delete(name: string): void;
}

export interface ProcessOptions<R, C extends Columns> {
  /** Leave it out for one state over the whole stream. */
  readonly key?: (keyof R & string) | readonly (keyof R & string)[];
  /** The columns of the rows that `emit` takes. */
  readonly columns: C;
  /** Called for each of a key's records in time order. If it throws, its writes and rows are discarded. */
  onEvent(record: R, state: State, emit: (row: NoInfer<InputRow<RowOf<C>>>) => void): void;
}

const shape = z.strictObject({
  key: z.union([z.string(), z.array(z.string())]).optional(),
  columns: z.looseObject({}),
  onEvent: z.function(),
});

export function processStep<R, C extends Columns>(
  input: Step,
  name: string,
  options: ProcessOptions<R, C>,
): ProcessStep {
  checkOptions(shape, options);
  const keys: string[] = [options.key ?? []].flat();
  for (const key of keys) columnOf(input.columns, key);
  const onEvent = options.onEvent as ProcessStep["onEvent"];
  return {
    kind: "process",
    name: checkName(name, "process step"),
    input,
    keys,
    columns: schemaOf(options.columns),
    onEvent,
  };
}
