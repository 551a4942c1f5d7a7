import { z } from "zod";
import { checkName, checkOptions, within } from "../base/check-options.ts";
import { invalid } from "../base/errors.ts";
import { remembered } from "../base/remembered.ts";
import type { Columns, RowOf } from "../base/schema/column.ts";
import { type DataType, isScalar, mapValues, type Schema } from "../base/schema/data-type.ts";
import type { Duration } from "../base/time/duration.ts";
import type { CapturedChange, StreamLayout } from "../ports/format.ts";
import type { Condition } from "./expressions/expr-functions.ts";
import { conditionNode, type ExprNode, plain } from "./expressions/expr-node.ts";
import { canFail } from "./expressions/fallible.ts";
import { columnOf, type RowRef, withRow } from "./expressions/row-ref.ts";
import { removalLayout } from "./removal-layout.ts";
import { declaredColumns, type StreamOptions, type StreamSpec, specOf, streamShape } from "./stream-spec.ts";

// A table is stored as a stream whose records are the versions of its rows. A removal is a version too, with only a key
// and a time, so that it has a position, and is archived and replayed like any other.

type Name<C> = keyof C & string;

export interface TableOptions<C extends Columns, D extends Duration = Duration> extends StreamOptions<C, D> {
  /** The column, or the columns, that tell one row from another. */
  readonly key: NoInfer<Name<C> | readonly Name<C>[]>;
  /** Whether a version removes its row. A tombstone always does. */
  readonly deleted?: (row: RowRef<NoInfer<RowOf<C>>>) => Condition;
}

/** What a stored version's `_change` is, unless it is a plain write. */
export type VersionKind = "tombstone" | Exclude<CapturedChange["kind"], "write">;

/** A snapshot's rows also count as versions from this time, so that they serve lookups from before it was taken. */
export const snapshotsFrom = 0;

const shape = streamShape.extend({
  key: z.union([z.string(), z.array(z.string()).min(1)], { error: "expected the name of a column, or several" }),
  deleted: z.function().optional(),
});

export function tableSpec<C extends Columns>(name: string, options: TableOptions<C>): StreamSpec {
  checkName(name, "table");
  return within(`Table "${name}"`, () => {
    checkOptions(shape, options);
    const stream = specOf(name, options);
    if (stream.skipOlderThanMs !== undefined)
      throw invalid("It skips old records, and those may be current versions.", 'Leave out "skipOlderThan".');
    const keys = [...new Set([options.key].flat())] as string[];
    for (const key of keys) checkKey(stream, key);
    const isCaptured = stream.format?.capturesChanges ?? false;
    const values = mapValues(stream.columns, (type, column) => ({ ...type, nullable: column !== stream.time }));
    const deleted = options.deleted && deletedCondition(withRow(values, options.deleted));
    const table = { columns: stream.columns, keys, deleted, isCaptured };
    return Object.freeze({ ...stream, columns: { ...values, ...versionColumns(isCaptured) }, table });
  });
}

/** What a stored version has beside its values: its kind, and the columns that it leaves as they were. */
export function versionColumns(isCaptured: boolean): Schema {
  const _change: DataType = { kind: "string", nullable: true };
  return isCaptured ? { _change, _unchanged: { kind: "list", item: plain("string"), nullable: true } } : { _change };
}

function checkKey({ columns }: StreamSpec, key: string): void {
  const type = columnOf(columns, key);
  if (isScalar(type) && !type.nullable) return;
  throw invalid(`Column "${key}" can't be in the key.`, "Name plain columns that are not nullable.");
}

function deletedCondition(condition: unknown): ExprNode {
  const expr = conditionNode(condition, "deleted");
  if (!canFail(expr)) return expr;
  throw invalid(
    '"deleted" has arithmetic or a sql template, which can fail, and a version that failed could be neither kept nor removed.',
    "Only compare columns, as in (row) => row.state.eq('closed').",
  );
}

/** What a stream's format is told of it. */
export const layoutOf = remembered((stream: StreamSpec): StreamLayout => {
  const { topic, table } = stream;
  const removal = table && removalLayout(stream, table);
  // A column that has the whole key as text reads none of its fields.
  const fromFields = removal && !removal.wholeKey?.isAlwaysText;
  return { topic, columns: declaredColumns(stream), tombstoneColumns: fromFields ? removal.columns : {} };
});
