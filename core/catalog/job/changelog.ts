import type { Ranges } from "../../base/time/ranges.ts";
import type { SinkRejects } from "../entries.ts";
import type { Draft, Snapshot } from "../snapshot.ts";
import type { ChangelogEntry, Layer, OutboxEntry } from "./entries.ts";

/** Lists what a revision has changed. */
export function appendToChangelog(draft: Draft, job: string, entry: ChangelogEntry): void {
  draft.put("changelog", entry.id, entry, job);
}

export function isChangelogEntry(entry: Layer | OutboxEntry | SinkRejects): entry is ChangelogEntry {
  return "revision" in entry && "table" in entry;
}

/** The last revision that every one of a job's sinks has taken. It is Infinity for a job with none. */
export function deliveredRevision(snapshot: Snapshot, job: string): number {
  return Math.min(...snapshot.all("sink", job).map(({ cursor }) => cursor.revision));
}

/** Leaves an entry as a patch at only some of its times. With none, it goes, unless a sink has yet to take it. */
export function narrowChangelogEntry(draft: Draft, job: string, entry: ChangelogEntry, ranges: Ranges): void {
  const isAwaited = entry.table === "rows" && entry.revision > deliveredRevision(draft, job);
  if (ranges.length > 0 || isAwaited) draft.put("changelog", entry.id, { ...entry, ranges, cut: true }, job);
  else removeFromChangelog(draft, job, entry);
}

/** For an entry whose rows are now elsewhere: in a later entry, or packed into the outbox. */
export function removeFromChangelog(draft: Draft, job: string, { id }: Pick<ChangelogEntry, "id">): void {
  draft.delete("changelog", id, job);
}

/** Removes the entries that have been compacted and delivered. */
export function trimChangelog(draft: Draft, job: string): void {
  const delivered = deliveredRevision(draft, job);
  for (const entry of draft.all("changelog", job))
    if (entry.ranges.length === 0 && entry.revision <= delivered) removeFromChangelog(draft, job, entry);
}
