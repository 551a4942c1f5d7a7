import { z } from "zod";
import { checkOptions, within } from "../base/check-options.ts";
import { invalid } from "../base/errors.ts";
import { type Columns, type RowOf, schemaOf } from "../base/schema/column.ts";
import { isScalar } from "../base/schema/data-type.ts";
import type { MirrorStep } from "../operators/mirror/step.ts";
import { columnOf } from "../plan/expressions/row-ref.ts";
import { type StreamOptions, specOf } from "../plan/stream-spec.ts";

/** The columns that are wanted of an export of a job, which may have more. */
export interface RemoteTableOptions<C extends Columns> {
  readonly columns: C;
  /** The column, or the columns, that tell one row from another. */
  readonly key: NoInfer<(keyof RowOf<C> & string) | readonly (keyof RowOf<C> & string)[]>;
  /** The column that holds each row's time, such as "windowStart". Rows that cover all time have none. */
  readonly time?: StreamOptions<C>["time"];
}

const shape = z.strictObject({
  columns: z.looseObject({}),
  key: z.union([z.string(), z.array(z.string()).min(1)], { error: "expected the name of a column, or several" }),
  time: z.string().optional(),
});

/** Checks the declaration of another site's table. `name` is what its mirror is called here. */
export function mirrorStep<C extends Columns>(
  name: string,
  remote: MirrorStep["remote"],
  options: RemoteTableOptions<C>,
): MirrorStep {
  return within(`Table "${name}"`, () => {
    checkOptions(shape, options);
    const { time } = options;
    const columns = time === undefined ? schemaOf(options.columns) : specOf(name, { ...options, time }).columns;
    const keys = [...new Set([options.key].flat())] as string[];
    const nested = keys.find((key) => !isScalar(columnOf(columns, key)));
    if (nested !== undefined) throw invalid(`Column "${nested}" can't be in the key.`, "Name plain columns.");
    return { kind: "mirror", jobName: name, remote, keys, time, columns };
  });
}
