import { conflict } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { allTime, type Ranges } from "../../base/time/ranges.ts";
import type { EffectMemoryEntry, Handover, SinkCursor, SinkEntry, SinkRejects } from "../entries.ts";
import { listFile, retireFile } from "../objects.ts";
import { noteSchema } from "../schemas.ts";
import type { Draft, Snapshot } from "../snapshot.ts";
import { timeOf } from "../snapshot.ts";
import { givenTableName } from "./given-table.ts";
import { cutTable, moveTable } from "./layers.ts";
import { changesAfter, trimOutbox } from "./outbox.ts";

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
  if (draft.get("sink", sink, job)?.memory) cutTable(draft, job, givenTableName(sink), [allTime]);
  draft.delete("sink", sink, job);
}

/** Sets which calls an effect has left to make for its job. The job that takes it over must have its entry already. */
export function beginHandover(draft: Draft, job: string, effect: string, handover: Handover): void {
  update(draft, job, effect, () => ({ handover }));
  update(draft, handover.to, effect, () => ({ awaits: job }));
}

/** The old job has caught up, and its present revision is the last for which the effect is called. */
export function limitHandover(draft: Draft, job: string, effect: string): void {
  const until = draft.get("job", job)?.revision ?? 0;
  update(draft, job, effect, ({ handover }) => ({ handover: handover && { ...handover, until } }));
}

export function finishHandoverIfDrained(draft: Draft, job: string, effect: string): void {
  const { cursor, memory, handover } = sinkIn(draft, job, effect);
  if (typeof handover?.until !== "number" || memory?.due) return;
  if (cursor.revision >= handover.until || changesAfter(draft, job, cursor.revision).length === 0)
    finishHandover(draft, job, effect);
}

/** Gives an effect's memory to the job that has taken it over. Calls that the old job has not made by now are missed. */
export function finishHandover(draft: Draft, job: string, effect: string): void {
  const { handover, memory } = sinkIn(draft, job, effect);
  if (handover && draft.get("sink", effect, handover.to)?.awaits === job) {
    moveTable(draft, job, handover.to, givenTableName(effect));
    const moved = { generation: draft.stamp, writes: memory?.writes ?? 0 };
    update(draft, handover.to, effect, () => ({ awaits: undefined, memory: moved }));
  }
  removeSink(draft, job, effect);
  retireDelivered(draft, job);
}

export function memoryOf(snapshot: Snapshot, job: string, effect: string): EffectMemoryEntry {
  return sinkIn(snapshot, job, effect).memory ?? { generation: 0, writes: 0 };
}

function updateMemory(draft: Draft, job: string, effect: string, change: Partial<EffectMemoryEntry>): void {
  update(draft, job, effect, () => ({ memory: { ...memoryOf(draft, job, effect), ...change } }));
}

/** Makes a sink an effect, unless it is one. */
export function startMemory(draft: Draft, job: string, effect: string): void {
  if (!sinkIn(draft, job, effect).memory) renewMemory(draft, job, effect);
}

/** Something other than the effect's own calls has changed its table. */
export function renewMemory(draft: Draft, job: string, effect: string): void {
  updateMemory(draft, job, effect, { generation: draft.stamp });
}

/** The effect's table has every write up to this one. */
export function noteGivenWrites(draft: Draft, job: string, effect: string, writes: number): void {
  updateMemory(draft, job, effect, { writes });
}

/** An effect has been called for every change up to a cursor, except for the rows that its table has as due. */
export function advanceEffect(
  draft: Draft,
  job: string,
  effect: string,
  cursor: SinkCursor,
  due: Ranges | undefined,
): void {
  update(draft, job, effect, () => ({ cursor }));
  updateMemory(draft, job, effect, { due });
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

/** Gives a file of rejects other contents, under the id by which its sink names it. */
export function replaceSinkRejects(draft: Draft, job: string, rejects: SinkRejects): void {
  retireFile(draft, draft.get("sinkRejects", rejects.id, job)?.file);
  listFile(draft, rejects.file);
  draft.put("sinkRejects", rejects.id, rejects, job);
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
