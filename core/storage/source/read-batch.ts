import type { Batch, Hole, StreamEntry } from "../../catalog/entries.ts";
import type { Guard } from "../../catalog/leases.ts";
import { countOffsets, isEmpty, type Offsets, offsetsOf } from "../../catalog/offsets.ts";
import type { Draft } from "../../catalog/snapshot.ts";
import { listBatch, mergeOlderBatches } from "../../catalog/stream/batches.ts";
import { checkNothingErasedSince, recordDropped } from "../../catalog/stream/erased-values.ts";
import { expiryNoteIn } from "../../catalog/stream/expiry-note.ts";
import { cutHoles } from "../../catalog/stream/holes.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { type ReaderShare, wholeStream } from "../../catalog/stream/reader-share.ts";
import { listSegment } from "../../catalog/stream/segments.ts";
import { recordRead } from "../../catalog/stream/transitions.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { decoderOf } from "../../plan/stream-spec.ts";
import { inOffsets } from "../../sql/offsets-sql.ts";
import type { Relation } from "../../sql/text.ts";
import { contentsOf, writeSegment } from "../archive/write-segment.ts";
import type { MemoryBudget } from "../memory-budget.ts";
import type { StorageTask } from "../tasks/task.ts";
import { type Decoded, decode } from "./decode/decode.ts";
import { type Fetched, fetchSpans, readBytesOf } from "./fetch-spans.ts";
import { measure } from "./measure.ts";
import { measureSpooled } from "./measure-spooled.ts";
import { reportJump } from "./report-jump.ts";
import { reportLosses } from "./report-losses.ts";
import { findSkipped } from "./skip-backlog.ts";

export interface BatchRequest {
  /** Parts of unread holes. */
  readonly holes: readonly Hole[];
  readonly guard: Guard;
  /** Whether they are backlog, which `skipOlderThan` may skip. */
  readonly backlog: boolean;
  /** Whether the log may soon drop them, so that they go to the archive however few they are. */
  readonly atRisk?: boolean;
  readonly share?: ReaderShare;
  /** Runs in the commit, with the number of offsets read. */
  readonly onCommit?: (draft: Draft, offsets: number) => void;
}

export interface ReadOutcome {
  readonly offsets: number;
  readonly bytes: number;
  /** Some offsets have left the log, and a checkpoint will say which. */
  readonly gone: boolean;
}

/** Where a read's records go: to the archive, or else to the fresh records, perhaps in a table of their own. */
interface Place {
  readonly archives: boolean;
  readonly ownTable?: Relation | undefined;
}

/** Reads unread offsets, in one commit. Many go straight to the archive, and a few are kept in memory as a batch. */
export async function readBatch(
  task: StorageTask,
  stream: StreamSpec,
  entry: StreamEntry,
  request: BatchRequest,
): Promise<ReadOutcome> {
  const fetched = await fetchSpans(task, stream, entry, request.holes, async (some) => {
    if (some.spans.length === 0) return;
    const commit = (place: Place): Promise<void> => commitFetched(task, stream, entry, request, some, place);
    if (request.atRisk || isWorthASegment(task.memory, stream, some, request)) await commit({ archives: true });
    else
      await task
        .freshOf(stream)
        .tables.withTable(task, some.count, (ownTable) => commit({ archives: false, ownTable }));
  });
  return { offsets: countOffsets(offsetsOf(fetched.spans)), bytes: fetched.bytes, gone: fetched.gone.length > 0 };
}

/** Decodes what was fetched, leaves out what is to be skipped, and lists the rest as a segment or a batch. */
async function commitFetched(
  task: StorageTask,
  stream: StreamSpec,
  entry: StreamEntry,
  request: BatchRequest,
  fetched: Fetched<Hole>,
  { archives, ownTable }: Place,
): Promise<void> {
  const whole = await decode(task, stream, fetched.messages, !archives, ownTable);
  const skipped = request.backlog ? await findSkipped(task, stream, entry, whole.table, fetched.spans) : {};
  const spans = cutHoles(fetched.spans, skipped).map((hole) => ({ ...hole, onTimeUntil: hole.times.to }));
  const offsets = offsetsOf(spans);
  const decoded = isEmpty(skipped) ? whole : atOffsets(whole, offsets);
  const { times } = fetched.messages;
  const asSpooled =
    times && decoded === whole && !whole.erased ? measureSpooled(times, fetched.count, spans) : undefined;
  const { spans: measuredSpans, ...measured } = asSpooled ?? (await measure(task.sql, stream, decoded.table, spans));
  const batch: Batch = {
    id: task.newId(),
    offsets,
    ...measured,
    bytes: fetched.bytes,
    // These are the commit's stamp, which is not known yet.
    readFrom: 0,
    readTo: 0,
    decoder: decoderOf(stream),
  };
  const segment =
    archives && spans.length > 0
      ? await writeSegment(
          task,
          stream,
          contentsOf(stream, decoded, batch, entry, expiryNoteIn(task.catalog.latest, stream)),
        )
      : undefined;
  if (!archives) await task.freshOf(stream).tables.add(task, ownTable ?? decoded.table, offsets, whole.filteredAt);

  const { result: before, snapshot } = await task.catalog.commit((draft) => {
    request.guard(draft);
    checkNothingErasedSince(draft, stream.name, whole.filteredAt);
    recordDropped(draft, stream.name, whole.erased?.rows ?? 0, offsetsOf(fetched.spans));
    const current = streamIn(draft, stream.name);
    recordRead(draft, stream, measuredSpans, skipped);
    const stamps = { readFrom: draft.stamp, readTo: draft.stamp };
    if (segment) listSegment(draft, stream, { ...segment, ...stamps });
    else if (spans.length > 0) listBatch(draft, stream.name, { ...batch, ...stamps });
    mergeOlderBatches(draft, stream.name, request.share ?? wholeStream);
    request.onCommit?.(draft, countOffsets(offsetsOf(fetched.spans)));
    return current;
  });
  const after = streamIn(snapshot, stream.name);
  reportLosses(task.logger, stream, before.holes, after.holes);
  reportJump(task.logger, stream, { before, after, times: batch.times, spans: measuredSpans });
}

/**
 * Half a segment is enough, or half of the largest read if that is less. With little memory no read is as large as a
 * segment, and a long backlog must not pile up in DuckDB meanwhile. For a backlog a quarter is enough, since no result is
 * waiting for it, and keeping it in memory first would cost several times as much.
 */
function isWorthASegment(
  memory: MemoryBudget,
  stream: StreamSpec,
  { bytes, count }: Fetched<Hole>,
  { backlog }: BatchRequest,
): boolean {
  return bytes >= readBytesOf(memory, stream, bytes / Math.max(count, 1)) / (backlog ? 4 : 2);
}

function atOffsets(decoded: Decoded, offsets: Offsets): Decoded {
  const where = `WHERE ${inOffsets(offsets)}`;
  return {
    table: `(FROM ${decoded.table} ${where})`,
    raw: (anyRejects) => `(FROM ${decoded.raw(anyRejects)} ${where})`,
  };
}
