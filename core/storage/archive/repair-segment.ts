import type { Batch, Segment } from "../../catalog/entries.ts";
import { isPage, isPageKey } from "../../catalog/index/pages.ts";
import { unguarded } from "../../catalog/leases.ts";
import {
  describeOffsets,
  intersectOffsets,
  isEmpty,
  type Offsets,
  offsetsOf,
  offsetsOverlap,
} from "../../catalog/offsets.ts";
import type { Draft } from "../../catalog/snapshot.ts";
import { listBatch } from "../../catalog/stream/batches.ts";
import { mergeBatches, streamIn } from "../../catalog/stream/read.ts";
import { dropRawSibling, retireSegment } from "../../catalog/stream/segments.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Store } from "../../ports/store.ts";
import type { FileCache } from "../cache/file-cache.ts";
import { findSegmentsWhere, planUnpackingTo } from "../index/read-segments.ts";
import { isAccepted } from "../source/decode/decode.ts";
import type { TaskContext, TaskRunner } from "../tasks/task-runner.ts";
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
  const mayHoldIt = ({ offsets }: Batch): boolean => offsetsOverlap(offsets, segment.offsets);
  const listed = await findSegmentsWhere(context.tasks.pages, snapshot, stream.name, mayHoldIt);
  if (!listed.some(({ id }) => id === segment.id)) return "Another process has replaced it.";
  await redecode(context, stream, snapshot, segment, unguarded, signal);
  return "It was made again from its raw sibling.";
};

/**
 * Hands a segment's offsets back to the log tier, and archives them from there. They count as read throughout,
 * so no result takes a record in twice, and those over what turns out to be lost are kept.
 */
export const rearchive: Repair = async (context, stream, segment, signal) => {
  await changeIfListed(context, stream, segment, (draft) => {
    retireSegment(draft, stream.name, segment);
    listBatch(draft, stream.name, mergeBatches(segment.id, [segment]));
  });
  return archiveAgain(context, stream, segment.offsets, signal);
};

/** Archives offsets that have been handed back to the log tier, and says in a sentence whether any were lost. */
export async function archiveAgain(
  context: ArchiveContext,
  stream: StreamSpec,
  offsets: Offsets,
  signal: AbortSignal,
): Promise<string> {
  await archive(context, stream, unguarded, signal);
  const { holes } = streamIn(await context.catalog.snapshot(), stream.name);
  const lost = intersectOffsets(offsetsOf(holes), offsets);
  return isEmpty(lost)
    ? "Its offsets were archived again from the log."
    : `The log no longer has ${describeOffsets(lost)}, so they are lost. Their results were kept, as a gap.`;
}

async function changeIfListed(
  { catalog, tasks }: TaskContext,
  stream: StreamSpec,
  segment: Segment,
  change: (draft: Draft, listed: Segment) => void,
): Promise<void> {
  const unpack = await planUnpackingTo(tasks.pages, await catalog.snapshot(), stream.name, segment);
  await catalog.commit((draft) => {
    unpack(draft);
    const listed = draft.get("segment", segment.id, stream.name);
    if (listed) change(draft, listed);
  });
}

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
  await changeIfListed(context, stream, segment, (draft, { raw }) => {
    if (raw) dropRawSibling(draft, stream.name, segment);
  });
  return "Its records are kept. Their original messages and its rejects are gone, so it can't be decoded again.";
};

/** The keys of a stream's segments and raw siblings that this process has found to be missing or corrupt. */
export function damagedKeys(files: FileCache, stream: StreamSpec): string[] {
  return [...files.damaged].filter((key) => key.startsWith(`streams/${stream.name}/`) && !isPageKey(key));
}

/** Heals the segment that has a damaged file. A key doesn't say where in the index it is, but damage is rare. */
export async function healByKey(
  context: RepairContext,
  stream: StreamSpec,
  key: string,
  signal: AbortSignal,
): Promise<void> {
  const { catalog, files } = context;
  const hasIt = ({ file, raw }: Segment): boolean => file.key === key || raw?.key === key;
  const search = async (): Promise<Segment | undefined> =>
    (await findSegmentsWhere(files.pages, catalog.latest, stream.name, (entry) => isPage(entry) || hasIt(entry)))[0];
  const segment = catalog.latest.all("segment", stream.name).find(hasIt) ?? (await search());
  if (segment) await heal(context, stream, segment, signal);
  else files.damaged.delete(key);
}

/** Makes a damaged segment again if that loses nothing. Giving anything up is left to an operator. */
async function heal(context: RepairContext, stream: StreamSpec, segment: Segment, signal: AbortSignal): Promise<void> {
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
