import { formatInstant, formatRange } from "../../base/time/instant.ts";
import type { RerunEntry } from "../../catalog/cluster/entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { RerunStatus } from "./reports.ts";

export function rerunStatus(
  snapshot: Snapshot,
  { id, range, dryRun, state, startedAt, basis, error }: RerunEntry,
): RerunStatus {
  const chunks = basis?.chunks ?? [];
  const rowsIn = (some: typeof chunks): number => some.reduce((sum, { rows }) => sum + rows, 0);
  return {
    id,
    ...formatRange(range),
    dryRun,
    state,
    startedAt: formatInstant(startedAt),
    done: rowsIn(chunks.filter((_, index) => snapshot.get("chunk", String(index), id))),
    total: rowsIn(chunks),
    failure: error?.problem ?? null,
  };
}
