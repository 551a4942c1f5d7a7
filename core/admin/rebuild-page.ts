import { conflict } from "../base/errors.ts";
import type { Batch, Page, Segment, SegmentPage } from "../catalog/entries.ts";
import { isPageKey, retirePage } from "../catalog/index/pages.ts";
import { listedFiles, retireUnlisted } from "../catalog/objects.ts";
import { includesOffsets, isEmpty, subtractOffsets, unionOffsets } from "../catalog/offsets.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { listBatch } from "../catalog/stream/batches.ts";
import { mergeBatches, sumCounts } from "../catalog/stream/read.ts";
import { adoptSegment, listSegment, segmentIndex } from "../catalog/stream/segments.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { StoredObject } from "../ports/store.ts";
import { rewriteSegment } from "../storage/archive/redecode.ts";
import { archiveAgain, type RepairContext } from "../storage/archive/repair-segment.ts";
import { planUnpackingTo } from "../storage/index/read-segments.ts";
import { isReadable, wholeCatalog } from "../storage/index/whole-catalog.ts";
import type { StorageTask } from "../storage/tasks/task.ts";
import { type FoundSegment, findSegments } from "./find-segments.ts";

/**
 * Lists the segments below a damaged page again, from the footers of the objects that nothing else lists. The offsets of
 * any that are missing too go back to the log tier. Returns a sentence that says what was done.
 */
export async function rebuildPage(
  context: RepairContext,
  stream: StreamSpec,
  page: SegmentPage,
  signal: AbortSignal,
): Promise<string> {
  const { catalog } = context;
  const outcome = await context.tasks.run(signal, async (task) => {
    const { snapshot, unlisted } = await unlistedObjects(context, task, stream, page);
    if (!snapshot.get("segmentPage", page.id, stream.name)) return undefined;
    const objects = unlisted.filter(({ key }) => !isPageKey(key));
    const ignore = (): void => {};
    const found = withinPage(page, await findSegments(context, task, stream, objects, ignore, ignore));
    const whole = found.filter(({ isRawOnly }) => !isRawOnly);
    const rebuilt: Segment[] = [];
    for (const { segment } of found.filter(({ isRawOnly }) => isRawOnly)) {
      const rewrite = () => rewriteSegment(task, snapshot, stream, segment, segment.offsets);
      rebuilt.push((await task.scoped(rewrite)).replacement);
    }
    const rest = restOf(page, [...whole.map(({ segment }) => segment), ...rebuilt]);

    // A footer is written before the commit that gives its segment's stamps, so the page's stand in for them.
    const stamps = { readFrom: page.readFrom, readTo: page.readTo, reads: undefined };
    const unpack = await planUnpackingTo(task.pages, await catalog.snapshot(), stream.name, page);
    await catalog.commit((draft) => {
      unpack(draft);
      if (!draft.get("segmentPage", page.id, stream.name)) throw conflict(`A page of "${stream.name}" has moved.`);
      retirePage(draft, segmentIndex(stream.name), page);
      for (const { segment, footer } of whole)
        adoptSegment(draft, stream.name, { ...segment, ...stamps }, footer.columns);
      for (const segment of rebuilt) listSegment(draft, stream, { ...segment, ...stamps });
      for (const { key } of unlisted) if (isPageKey(key)) retireUnlisted(draft, key);
      if (!isEmpty(rest.offsets)) listBatch(draft, stream.name, rest);
    });
    return { count: found.length, rest };
  });
  if (!outcome) return "Another process has replaced it.";
  const { count, rest } = outcome;
  const listed = `${count} of its ${page.segments} segments were listed again from their footers.`;
  return isEmpty(rest.offsets) ? listed : `${listed} ${await archiveAgain(context, stream, rest.offsets, signal)}`;
}

/** The store is listed before the snapshot is taken, so that an object which is being added is among its uploads. */
async function unlistedObjects(
  { store }: Pick<RepairContext, "store">,
  task: StorageTask,
  stream: StreamSpec,
  damaged: SegmentPage,
): Promise<{ snapshot: Snapshot; unlisted: StoredObject[] }> {
  const objects: StoredObject[] = [];
  for await (const object of store.list(`streams/${stream.name}/`)) objects.push(object);
  const isWhole = (page: Page) => page.id !== damaged.id && isReadable(task.pages, page);
  const { snapshot } = await wholeCatalog(task.pages, await task.snapshot(), isWhole);
  const listed = listedFiles(snapshot).map(({ key }) => key);
  const known = new Set([...listed, ...snapshot.ids("garbage"), ...snapshot.ids("upload")]);
  return { snapshot, unlisted: objects.filter(({ key }) => !known.has(key)) };
}

/** The best of some segments that have only the page's offsets, and none of them twice. */
function withinPage(page: SegmentPage, bestFirst: readonly FoundSegment[]): FoundSegment[] {
  let wanted = page.offsets;
  return bestFirst.filter(({ segment }) => {
    if (!includesOffsets(wanted, segment.offsets)) return false;
    wanted = subtractOffsets(wanted, segment.offsets);
    return true;
  });
}

/** What a page had beside some segments. Its times are not known apart from theirs, so it has the page's. */
function restOf(page: SegmentPage, segments: readonly Segment[]): Batch {
  const found = sumCounts(segments);
  return {
    ...mergeBatches(page.id, [page]),
    offsets: subtractOffsets(page.offsets, unionOffsets(segments.map(({ offsets }) => offsets))),
    bytes: segments.reduce((left, { bytes }) => Math.max(left - bytes, 0), page.bytes),
    accepted: page.accepted - found.accepted,
    rejected: Math.max(page.rejected - found.rejected, 0),
    tombstones: page.tombstones - found.tombstones,
  };
}
