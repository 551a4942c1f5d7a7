import type { Segment } from "../../catalog/entries.ts";
import { unguarded } from "../../catalog/leases.ts";
import { describeOffsets, intersectOffsets, isEmpty, offsetsOf } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { listBatch } from "../../catalog/stream/batches.ts";
import { mergeBatches, streamIn } from "../../catalog/stream/read.ts";
import { dropRawSibling, retireSegment } from "../../catalog/stream/segments.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Store } from "../../ports/store.ts";
import type { FileCache } from "../cache/file-cache.ts";
import { isAccepted } from "../source/decode/decode.ts";
import type { TaskRunner } from "../tasks/task-runner.ts";
import type { ArchiveContext } from "./archive.ts";
import { archive } from "./archive.ts";
import { redecode } from "./redecode.ts";

/** Repairs also need to know which files were found damaged, and where those are. */
export interface RepairContext extends ArchiveContext {
  readonly files: FileCache;
  readonly store: Store;
}

/** Mends a damaged segment, and says in a sentence what it did. */
type Repair = (context: ArchiveContext, stream: StreamSpec, segment: Segment, signal: AbortSignal) => Promise<string>;

/** For a segment whose typed rows are damaged, and whose raw sibling has every message. */
export const rebuildFromRaw: Repair = async (context, stream, segment, signal) => {
  const snapshot = await context.catalog.snapshot();
  if (!snapshot.get("segment", segment.id, stream.name)) return "Another process has replaced it.";
  await redecode(context, stream, snapshot, segment, unguarded, signal);
  return "It was made again from its raw sibling.";
};

/**
 * Hands a segment's offsets back to the log tier, and archives them from there. They count as read throughout,
 * so no result takes a record in twice, and those over what turns out to be lost are kept.
 */
export const rearchive: Repair = async (context, stream, segment, signal) => {
  await context.catalog.commit((draft) => {
    if (!draft.get("segment", segment.id, stream.name)) return;
    retireSegment(draft, stream.name, segment);
    listBatch(draft, stream.name, mergeBatches(segment.id, [segment]));
  });
  await archive(context, stream, unguarded, signal);
  const { holes } = streamIn(await context.catalog.snapshot(), stream.name);
  const lost = intersectOffsets(offsetsOf(holes), segment.offsets);
  return isEmpty(lost)
    ? "Its offsets were archived again from the log."
    : `The log no longer has ${describeOffsets(lost)}, so they are lost. Their results were kept, as a gap.`;
};

function isAllInLog(tasks: TaskRunner, stream: StreamSpec, segment: Segment, signal: AbortSignal): Promise<boolean> {
  return tasks.run(signal, async (task) => {
    const entry = streamIn(await task.snapshot(), stream.name);
    const { table, gone } = await task.freshOf(stream).load(task, entry, segment.offsets);
    const [[accepted = 0] = []] = await task.sql.numbers(`SELECT count(*) FROM ${table} WHERE ${isAccepted}`);
    return isEmpty(gone) && accepted >= segment.accepted;
  });
}

/** For a segment whose raw sibling is damaged. Its typed rows are whole, so it is replaced only if the log has them all. */
export const replaceRaw: Repair = async (context, stream, segment, signal) => {
  if (await isAllInLog(context.tasks, stream, segment, signal)) return rearchive(context, stream, segment, signal);
  await context.catalog.commit((draft) => {
    if (draft.get("segment", segment.id, stream.name)?.raw) dropRawSibling(draft, stream.name, segment);
  });
  return "Its records are kept. Their original messages and its rejects are gone, so it can't be decoded again.";
};

/** A segment of which this process has found a file to be missing or corrupt. */
export function damagedSegment(files: FileCache, snapshot: Snapshot, stream: StreamSpec): Segment | undefined {
  if (files.damaged.size === 0) return undefined;
  return snapshot
    .all("segment", stream.name)
    .find(({ file, raw }) => files.damaged.has(file.key) || (raw && files.damaged.has(raw.key)));
}

/** Makes a damaged segment again if that loses nothing. Giving anything up is left to an operator. */
export async function heal(
  context: RepairContext,
  stream: StreamSpec,
  segment: Segment,
  signal: AbortSignal,
): Promise<void> {
  const { files, store, logger } = context;
  files.damaged.delete(segment.file.key);
  const isRawDamaged = segment.raw !== undefined && files.damaged.delete(segment.raw.key);
  const canRebuild = segment.raw !== undefined && !isRawDamaged && segment.lossless;
  const isInLog = await isAllInLog(context.tasks, stream, segment, signal);
  if (!isInLog && !canRebuild) return;
  const repair = isInLog ? rearchive : rebuildFromRaw;
  const outcome = await repair(context, stream, segment, signal);
  logger.warn({ stream: stream.name }, `The segment ${store.locate(segment.file.key)} was damaged. ${outcome}`);
}
