import type { OutboxEntry } from "../entries.ts";
import { listFile, retireFile } from "../objects.ts";
import type { Draft, Snapshot } from "../snapshot.ts";
import { deliveredRevision, trimChangelog } from "./changelog.ts";
import type { ChangelogEntry } from "./entries.ts";

export function listOutboxEntry(draft: Draft, job: string, entry: OutboxEntry): void {
  listFile(draft, entry.file);
  draft.put("outbox", entry.id, entry, job);
}

export function retireOutboxEntry(draft: Draft, job: string, entry: OutboxEntry): void {
  draft.delete("outbox", entry.id, job);
  retireFile(draft, entry.file);
}

/** Changes to a job's rows, in either of the two places where they wait for its sinks. */
export type QueuedChanges = OutboxEntry | ChangelogEntry;

/** The changes after a revision, oldest first. */
export function changesAfter(snapshot: Snapshot, job: string, revision: number): QueuedChanges[] {
  const packed = snapshot.all("outbox", job).filter((entry) => entry.revision > revision);
  const live = snapshot.all("changelog", job).filter((entry) => entry.revision > revision && entry.table === "rows");
  return [...packed, ...live].sort((a, b) => a.revision - b.revision);
}

/** Whether new code, a re-run or a repair made some changes. All that the live path makes come from new records. */
export function isFromRerun(changes: QueuedChanges): boolean {
  return "rerun" in changes && changes.rerun;
}

/** Retires the changes that every one of a job's sinks has taken. */
export function trimOutbox(draft: Draft, job: string): void {
  const delivered = deliveredRevision(draft, job);
  for (const entry of draft.all("outbox", job)) if (entry.revision <= delivered) retireOutboxEntry(draft, job, entry);
  trimChangelog(draft, job);
}
