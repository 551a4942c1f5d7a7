import { assert } from "../../base/errors.ts";
import { withRetries } from "../../base/supervise.ts";
import type { Batch } from "../../catalog/entries.ts";
import { unguarded } from "../../catalog/leases.ts";
import { retireUnlisted } from "../../catalog/objects.ts";
import { includesOffsets, isEmpty, type Offsets, unionOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { erasedValuesOf } from "../../catalog/stream/erased-values.ts";
import {
  type Erasure,
  erasureIn,
  type Removal,
  recordSegmentErased,
  recordUnarchivedErased,
} from "../../catalog/stream/erasures.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { replaceSegments } from "../../catalog/stream/segments.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { RunContext } from "../../scheduler/run.ts";
import { archive } from "../../storage/archive/archive.ts";
import { eraseFromSegment, type ListedSegment } from "../../storage/erased/erase-segment.ts";
import { findErased, type Matcher, matcherOf } from "../../storage/erased/find-erased.ts";
import { inLogParts } from "../../storage/erased/log-parts.ts";
import { purgeLog } from "../../storage/erased/purge-log.ts";
import { findSegmentsWhere, planUnpackingTo } from "../../storage/index/read-segments.ts";
import type { StorageTask } from "../../storage/tasks/task.ts";
import type { EraseContext } from "./context.ts";
import { readersOfStream } from "./results/readers.ts";
import { sumRemovals } from "./survey.ts";
import { findUnlisted } from "./unlisted-objects.ts";

/**
 * Removes an erasure's messages from the stream's tiers. `clean` are archived offsets that are known to have none. Each step
 * does only what is left, so all can be done again after a kill.
 */
export async function eraseRecords(
  erasing: EraseContext,
  stream: StreamSpec,
  erasure: Erasure,
  clean: Offsets = {},
): Promise<void> {
  const { context, signal } = erasing;
  const retrying = <T>(work: () => Promise<T>): Promise<T> =>
    withRetries(context, `erasing from "${stream.name}"`, signal, work);
  const inTask = <T>(work: (task: StorageTask) => Promise<T>): Promise<T> =>
    retrying(() => context.tasks.run(signal, work));

  await inTask((task) => countUnarchived(task, stream, erasure));
  // A batch's entry counts its records, and archiving it is what makes that count right again.
  await retrying(() => archiveIfCounted(context, stream, erasure, signal));
  await eraseFromSegments(erasing, stream, erasure, clean);
  await inTask((task) => retireSuperseded(erasing, task, stream));
  await inTask((task) => purgeLog(task, stream));
  await retrying(() => forgetErased(context, stream, signal));
}

async function currentMatcher(task: StorageTask, snapshot: Snapshot, stream: StreamSpec): Promise<Matcher> {
  const values = erasedValuesOf(snapshot, stream.name);
  assert(values, "an erasure's values are remembered");
  return matcherOf(task, values);
}

/** Batches that were unarchived when it began lose their messages whenever they are next read, so only the log can count them. */
async function countUnarchived(task: StorageTask, stream: StreamSpec, erasure: Erasure): Promise<void> {
  const snapshot = await task.snapshot();
  const { unarchived } = erasureIn(snapshot, erasure);
  if (!unarchived) return;
  const matcher = await currentMatcher(task, snapshot, stream);
  const removals: Removal[] = [];
  const gone = await inLogParts(task, stream, streamIn(snapshot, stream.name), unarchived.offsets, async (part) => {
    removals.push(await part.measure(await findErased(task, stream, matcher, part)));
  });
  if (!isEmpty(gone)) removals.push({ ...sumRemovals([]), times: unarchived.times });
  await task.catalog.commit((draft) => recordUnarchivedErased(draft, erasure, sumRemovals(removals)));
}

async function archiveIfCounted(
  context: RunContext,
  stream: StreamSpec,
  erasure: Erasure,
  signal: AbortSignal,
): Promise<void> {
  const snapshot = await context.catalog.snapshot();
  const { removed, times } = erasureIn(snapshot, erasure);
  const hasAny = times.length > 0 || removed.rejected + removed.tombstones > 0;
  if (hasAny && snapshot.all("read", stream.name).some(({ readFrom }) => readFrom <= erasure.stamp))
    await archive(context, stream, unguarded, signal);
}

/**
 * Other work may replace a segment meanwhile, so this goes by offsets: whatever is made from clean segments is clean, and
 * work that began with one that has been replaced can't commit.
 */
async function eraseFromSegments(
  { context, signal, onProgress }: EraseContext,
  stream: StreamSpec,
  erasure: Erasure,
  known: Offsets,
): Promise<void> {
  let clean = known;
  let done = 0;
  const isSuspect = ({ readFrom, offsets }: Batch): boolean =>
    readFrom <= erasure.stamp && !includesOffsets(clean, offsets);
  const round = async (task: StorageTask): Promise<void> => {
    const snapshot = await task.snapshot();
    const segments = await findSegmentsWhere(task.pages, snapshot, stream.name, isSuspect);
    const matcher = await currentMatcher(task, snapshot, stream);
    const total = done + segments.length;
    for (const segment of segments) {
      await task.scoped(() => replaceIfFound(task, { snapshot, stream, segment }, erasure, matcher));
      clean = unionOffsets([clean, segment.offsets]);
      onProgress?.({ task: `Erasing from ${stream.name}`, done: ++done, total });
    }
  };
  await withRetries(context, `erasing from "${stream.name}"`, signal, () => context.tasks.run(signal, round));
}

async function replaceIfFound(
  task: StorageTask,
  listed: ListedSegment,
  erasure: Erasure,
  matcher: Matcher,
): Promise<void> {
  const { stream, segment } = listed;
  const erased = await eraseFromSegment(task, listed, matcher);
  if (!erased) return;
  // The pages above the segment go too, and with them its keys' bounds.
  const unpack = await planUnpackingTo(task.pages, await task.catalog.snapshot(), stream.name, segment);
  await task.catalog.commit((draft) => {
    unpack(draft);
    replaceSegments(draft, stream, [segment], erased.replacements);
    recordSegmentErased(draft, erasure, erased.removal);
  });
}

/** Makes garbage of the objects that nothing lists or needs, so that the scrub deletes them. */
async function retireSuperseded(
  { context, project }: EraseContext,
  task: StorageTask,
  { name }: StreamSpec,
): Promise<void> {
  const jobs = readersOfStream(await task.snapshot(), name, project.jobs).map((reader) => reader.name);
  const { superseded } = await findUnlisted(task, context.store, name, jobs);
  await task.catalog.commit((draft) => {
    for (const key of superseded) retireUnlisted(draft, key);
  });
}

/** Drops the messages with an erased value that this process has in memory. */
export async function forgetErased(context: RunContext, stream: StreamSpec, signal: AbortSignal): Promise<void> {
  context.heldMessages.clear(stream.name);
  await context.tasks.run(signal, (task) => task.freshOf(stream).dropErased(task));
}
