import type { Row } from "../../base/schema/values.ts";

/** A row that only one side of a comparison has, or that the two have with different values. */
export interface RowChange {
  readonly change: "added" | "changed" | "removed";
  /** Null for a row that was added. */
  readonly before: Row | null;
  /** Null for a row that was removed. */
  readonly after: Row | null;
  /** The columns in which a changed row differs. */
  readonly columns: readonly string[];
}

export interface ChangeCounts {
  readonly added: number;
  readonly changed: number;
  readonly removed: number;
}

export function totalOf({ added, changed, removed }: ChangeCounts): number {
  return added + changed + removed;
}

/** How two sets of rows differ. The counts are of all differences, however many are listed. */
export interface Comparison<Change extends RowChange = RowChange> extends ChangeCounts {
  /** Each column in which some rows changed, with their number. */
  readonly byColumn: readonly { readonly column: string; readonly changed: number }[];
  /** Each day that has differences, such as `2026-03-01`. It is null for rows that have no time. */
  readonly byDay: readonly (ChangeCounts & { readonly day: string | null })[];
  /** In time order, up to the limit. */
  readonly rows: readonly Change[];
  /** Whether the limit left some out of `rows`. */
  readonly truncated: boolean;
}

/** Every difference, in time order, for more than fit in memory. */
export interface AllChanges<Change extends RowChange = RowChange> {
  /** The columns of a flat file of them, such as `change`, `before.total` and `after.total`. */
  readonly columns: readonly string[];
  batches(): AsyncIterable<Change[]>;
  toParquet(file: string): Promise<void>;
}

export interface ListingOptions<Change extends RowChange = RowChange> {
  /** How many differences the report lists: 10,000 by default. */
  readonly limit?: number | undefined;
  /** Is given all of them, which it can read until it resolves. If the work is tried again, so is this. */
  readonly onChanges?: ((all: AllChanges<Change>) => Promise<void>) | undefined;
}
