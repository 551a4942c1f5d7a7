import type { JobSpec } from "../../builder/job.ts";
import type { SinkCursor, SinkRejects } from "../../catalog/entries.ts";
import { sinkIn } from "../../catalog/job/sinks.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Sink, SinkConnector } from "../../ports/sink.ts";
import { currentEntry } from "../versions.ts";
import { rejectsIn } from "./sink-rejects.ts";

/** How far a sink has got. */
export interface SinkPosition {
  cursor: SinkCursor;
  /** Whether the next delivery tells it to drop all that it has, and fills it again. */
  reset: boolean;
  /** The rows that it has refused, as of `cursor`. */
  rejects: readonly SinkRejects[];
}

/**
 * Where a sink goes on from once it is connected. `stored` is the cursor that it keeps, if any. Where that can't be
 * matched with the catalog's, the sink is filled again, unless it takes no history.
 */
export function resumePosition(
  snapshot: Snapshot,
  job: JobSpec,
  connector: SinkConnector<never>,
  sink: Sink,
  stored: string | undefined,
): SinkPosition {
  const { revision } = currentEntry(snapshot, job);
  const { cursor, rejects: rejectIds, staged } = sinkIn(snapshot, job.name, connector.name);
  const inCatalog = { cursor, rejects: rejectsIn(snapshot, job.name, rejectIds), reset: false };
  const takesHistory = connector.history ?? true;
  if (!sink.cursor) return { ...inCatalog, reset: takesHistory && cursor.delivery === 0 };

  const sinkCursor = stored === undefined ? undefined : (JSON.parse(stored) as SinkCursor);
  // A sink can be past the job's own revision only if the catalog was restored from a backup.
  if (sinkCursor?.epoch === cursor.epoch && sinkCursor.revision <= revision) {
    if (sinkCursor.delivery === cursor.delivery) return inCatalog;
    // It is ahead of the catalog if we stopped between its commit and ours.
    if (sinkCursor.delivery > cursor.delivery && !staged) return { ...inCatalog, cursor: sinkCursor };
    // Staged rejects count only if they are from the attempt that the sink committed. If not, its rejects are unknown.
    if (staged?.cursor === stored)
      return { cursor: sinkCursor, rejects: rejectsIn(snapshot, job.name, staged?.rejects), reset: false };
  }
  if (!takesHistory) return inCatalog;
  return { cursor: { ...cursor, given: [], statuses: {} }, rejects: [], reset: true };
}
