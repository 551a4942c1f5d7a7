import { type DataType, originOf, type Schema } from "../base/schema/data-type.ts";
import type { StreamSpec, TableSpec } from "./stream-spec.ts";

/** How a removal's columns are read. It has only its message's key, and the time of its message or of its change. */
export interface RemovalLayout {
  /** Each key column comes from a field of the message's key. */
  readonly columns: Schema;
  readonly fields: readonly { readonly column: string; readonly path: readonly string[] }[];
  /** For a table with one key column: the field that a key which is not a JSON object stands for. */
  readonly wholeKey: { readonly field: string; readonly isAlwaysText: boolean } | undefined;
}

export function removalLayout(
  { time }: Pick<StreamSpec, "time">,
  { columns, keys }: Pick<TableSpec, "columns" | "keys">,
): RemovalLayout {
  const fields = keys.map((key) => {
    const type = columns[key] as DataType;
    const origin = originOf(key, type);
    const named = origin.part === "value" ? origin.path.slice(-1) : origin.part === "key" ? origin.path : [];
    const isAlwaysText = origin.part === "key" && named.length === 0;
    return { column: key, type, path: named.length > 0 ? named : [key], isAlwaysText };
  });
  const [only, other] = fields;
  const fromKey = fields.map(({ column, type, path }) => [column, { ...type, origin: { part: "key", path } }]);
  const logged: DataType = { kind: "timestamp", nullable: false, origin: { part: "timestamp" } };
  return {
    columns: { [time]: logged, ...Object.fromEntries(fromKey) },
    fields,
    wholeKey: only && !other ? { field: only.path[0] ?? "", isAlwaysText: only.isAlwaysText } : undefined,
  };
}
