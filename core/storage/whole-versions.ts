import type { TableSpec } from "../plan/stream-spec.ts";

/** A condition that a version is one of the changes that the database dates itself. A write has no `_change`. */
export const isWriteOrDeleteSql = "coalesce(_change = 'delete', true)";

/**
 * A condition that a stored version makes all of its key's earlier ones irrelevant from its time on. Of a database's
 * changes, only a delete and a write with all of its values do. A tombstone or a snapshot's row may turn out to be void.
 */
export function isWholeVersionSql({ isCaptured }: TableSpec): string {
  return isCaptured ? `(_unchanged IS NULL AND ${isWriteOrDeleteSql})` : "true";
}
