import type { TableSpec } from "../plan/stream-spec.ts";

/**
 * A condition that a stored version makes all of its key's earlier ones irrelevant from its time on. Of a database's
 * changes, some don't: an update that leaves columns as they were, a truncate, and a tombstone, which may be void.
 */
export function isWholeVersionSql({ isCaptured }: TableSpec): string {
  return isCaptured ? "(_unchanged IS NULL AND coalesce(_change NOT IN ('tombstone', 'truncate'), true))" : "true";
}
