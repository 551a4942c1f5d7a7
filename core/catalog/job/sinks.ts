import { conflict } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import type { SinkCursor, SinkEntry, SinkRejects } from "../entries.ts";
import { listFile, retireFile } from "../objects.ts";
import { noteSchema } from "../schemas.ts";
import type { Draft, Snapshot } from "../snapshot.ts";
import { timeOf } from "../snapshot.ts";
import { trimOutbox } from "./outbox.ts";

// Every change to a sink's entry, and to the files of rows that it has refused, is one of these.

/** A sink's entry, for the process that feeds it. */
export function sinkIn(snapshot: Snapshot, job: string, sink: string): SinkEntry {
  const entry = snapshot.get("sink", sink, job);
  if (entry) return entry;
  throw conflict(`Sink "${sink}" of job "${job}" was removed by a run with another config.`);
}

function update(draft: Draft, job: string, sink: string, change: (entry: SinkEntry) => Partial<SinkEntry>): void {
  const entry = sinkIn(draft, job, sink);
  draft.put("sink", sink, { ...entry, ...change(entry) }, job);
}

/** A new sink takes the changes after a revision. It is never given the present rows at the times in `withheld`. */
export function addSink(draft: Draft, job: string, name: string, revision: number, withheld: Ranges): void {
  const cursor: SinkCursor = { epoch: String(draft.stamp), delivery: 0, revision, given: withheld, statuses: {} };
  draft.put("sink", name, { name, cursor }, job);
}

export function removeSink(draft: Draft, job: string, sink: string): void {
  draft.delete("sink", sink, job);
}

/** The sink has reached a cursor, and these are the files of rows that it has refused so far. */
export function advanceSink(
  draft: Draft,
  job: string,
  sink: string,
  cursor: SinkCursor,
  rejects: readonly string[],
): void {
  update(draft, job, sink, (entry) => ({
    cursor,
    rejects: rejects.length > 0 ? rejects : undefined,
    // What is staged stays until a delivery has been made, since a process that has lost the lease may yet commit it.
    staged: cursor.delivery > entry.cursor.delivery ? undefined : entry.staged,
  }));
}

/** Lists what a sink's rejects become if it commits the delivery with this cursor. `columns` are those of the files. */
export function stageSinkRejects(
  draft: Draft,
  job: string,
  sink: string,
  delivery: { readonly cursor: string; readonly attempt: number },
  files: readonly SinkRejects[],
  columns: Schema,
): void {
  for (const added of files.filter(({ id }) => !draft.get("sinkRejects", id, job))) {
    noteSchema(draft, columns);
    listFile(draft, added.file);
    draft.put("sinkRejects", added.id, added, job);
  }
  update(draft, job, sink, () => ({ staged: { ...delivery, rejects: files.map(({ id }) => id) } }));
}

export function noteSinkFailing(draft: Draft, job: string, sink: string, message: string): void {
  update(draft, job, sink, ({ failure }) => ({ failure: { since: failure?.since ?? timeOf(draft.stamp), message } }));
}

export function noteSinkWorking(draft: Draft, job: string, sink: string): void {
  update(draft, job, sink, () => ({ failure: undefined }));
}

/** Asks whichever process feeds a sink to offer it the rows that it has refused once more. */
export function requestSinkRetry(draft: Draft, job: string, sink: string): void {
  update(draft, job, sink, () => ({ retryAt: draft.stamp }));
}

/** Retires the changes that all of a job's sinks have taken, and the files of rejects that none of them names. */
export function retireDelivered(draft: Draft, job: string): void {
  trimOutbox(draft, job);
  const used = new Set(
    draft.all("sink", job).flatMap(({ rejects = [], staged }) => [...rejects, ...(staged?.rejects ?? [])]),
  );
  for (const { id, file } of draft.all("sinkRejects", job)) {
    if (used.has(id)) continue;
    draft.delete("sinkRejects", id, job);
    retireFile(draft, file);
  }
}
