import { assert } from "../../base/errors.ts";
import type { Page, Segment, SegmentPage } from "../../catalog/entries.ts";
import { isPage, packPage } from "../../catalog/index/pages.ts";
import { planPages } from "../../catalog/index/plan-pages.ts";
import type { Guard } from "../../catalog/leases.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { vanishedTimes } from "../../catalog/stream/holes.ts";
import { mergeBounds } from "../../catalog/stream/key-bounds.ts";
import { archivedIn, countSegments, mergeBatches } from "../../catalog/stream/read.ts";
import { segmentIndex } from "../../catalog/stream/segments.ts";
import { summariseTimes } from "../../catalog/stream/summary-times.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { planUnpacking } from "../index/read-index.ts";
import { writePages } from "../index/write-pages.ts";
import type { ArchiveContext } from "./archive.ts";
import { isOld, runsOnceOld } from "./compact.ts";
import { ageOfAll, mayExpireSoon } from "./expire.ts";

type Archived = Segment | SegmentPage;

/** With more pages than this to write, as in an earlier release's catalog, packing goes before other rewriting. */
const behindPagesMin = 4;

export function isFarBehind(planned: readonly (readonly Archived[])[]): boolean {
  return planned.length > behindPagesMin && !planned[0]?.some(isPage);
}

/**
 * The entries of the pages that a stream needs next. A page can't say which of its times are new to a job, so it has only
 * segments that were read by the stamp `includedBy`, which every running job has taken in.
 */
export function planPacking(snapshot: Snapshot, stream: StreamSpec, includedBy: number): Archived[][] {
  const isSoonGone = mayExpireSoon(snapshot, stream);
  const candidates = archivedIn(snapshot, stream.name).filter(
    (entry) => isPage(entry) || (entry.readTo <= includedBy && !isSoonGone(entry)),
  );
  let stamps: readonly number[] | undefined;
  // An idle view, or a job that has left the config, may never catch up. So a page is wholly new to it, or not at all.
  const eraOf = ({ readTo }: Archived): number => {
    stamps ??= coveredStamps(snapshot, stream.name);
    return stamps.findIndex((stamp) => stamp >= readTo);
  };
  return planPages(candidates, {
    ageOf: ({ readFrom }) => readFrom,
    kindOf: (entry) => [eraOf(entry), entry.decoder, entry.schema, entry.timeColumn, entry.lossless].join(),
  });
}

/** In order, the stamps up to which the results of any job or view in the catalog include a stream. */
function coveredStamps(snapshot: Snapshot, stream: string): number[] {
  const coverages = snapshot
    .all("job")
    .flatMap(({ slices, state, inherited }) => [
      ...slices.map(({ coverage, published }) => coverage ?? published),
      state?.coverage,
      inherited,
    ]);
  const stamps = coverages.flatMap((each) => (each && Object.hasOwn(each.streams, stream) ? [each.stamp] : []));
  return [...new Set(stamps)].sort((a, b) => a - b);
}

/** Writes the planned pages, and lists them in place of their entries with one commit. */
export function packSegments(
  context: Pick<ArchiveContext, "catalog" | "memory" | "tasks">,
  stream: StreamSpec,
  snapshot: Snapshot,
  planned: readonly (readonly Archived[])[],
  guard: Guard,
  signal?: AbortSignal,
): Promise<void> {
  const index = segmentIndex(stream.name);
  // Compaction has had its turn at what is old already, unless packing went first. To ask again would never end.
  const isStillToCome = (stamp: number): boolean => isFarBehind(planned) || !isOld(snapshot, stamp);
  const mergeableAt = (entries: readonly Archived[]): number | undefined => {
    const segments = entries.filter((entry): entry is Segment => !isPage(entry));
    const runs = runsOnceOld(context.memory, snapshot, stream, segments);
    const own = runs.map((run) => Math.max(...run.map(({ readTo }) => readTo))).filter(isStillToCome);
    const stamps = [...own, ...entries.flatMap((entry) => (isPage(entry) ? (entry.mergeableAt ?? []) : []))];
    return stamps.length > 0 ? Math.min(...stamps) : undefined;
  };
  return context.tasks.run(signal, async (task) => {
    const packed = (await writePages(task, index.folder, planned)).map(({ page, entries }) => ({
      page: { ...summarise(snapshot, stream, page, entries), mergeableAt: mergeableAt(entries) },
      entries,
    }));
    await context.catalog.commit((draft) => {
      guard(draft);
      for (const loaded of packed) packPage(draft, index, loaded);
    });
  });
}

function summarise(snapshot: Snapshot, stream: StreamSpec, page: Page, entries: readonly Archived[]): SegmentPage {
  const [first] = entries;
  assert(first, "a page has entries");
  const buckets = entries.flatMap(({ times }) => times);
  const { times, gapMs } = summariseTimes(buckets, vanishedTimes(snapshot, stream.name));
  const timeless = entries.map((entry) => ({ ...entry, times: [], reads: [] }));
  return {
    ...mergeBatches(page.id, timeless),
    ...page,
    ...ageOfAll(snapshot, stream, entries),
    reads: undefined,
    times,
    gapMs: Math.max(gapMs, ...entries.map((entry) => (isPage(entry) ? entry.gapMs : 0))),
    segments: countSegments(entries),
    bounds: mergeBounds(
      schemaIn(snapshot, first.schema),
      entries.filter(({ accepted }) => accepted > 0).map(({ bounds }) => bounds),
    ),
    schema: first.schema,
    timeColumn: first.timeColumn,
    lossless: first.lossless,
  };
}

/** Brings the segments of one page that passes a test into the catalog, where the other chores find them. */
export async function unpackSegments(
  { catalog, tasks }: Pick<ArchiveContext, "catalog" | "tasks">,
  stream: StreamSpec,
  snapshot: Snapshot,
  isDue: (page: SegmentPage) => boolean,
  guard: Guard,
): Promise<void> {
  const mayHoldIt = (entry: Archived): boolean => !isPage(entry) || isDue(entry);
  const isIt = (entry: Archived, depth: number): boolean => !isPage(entry) && depth > 0;
  const unpack = await planUnpacking(tasks.pages, snapshot, segmentIndex(stream.name), mayHoldIt, isIt);
  await catalog.commit((draft) => {
    guard(draft);
    unpack(draft);
  });
}
