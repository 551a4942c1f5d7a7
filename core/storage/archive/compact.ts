import { ContinuumError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import { hull, size, union } from "../../base/time/ranges.ts";
import type { Segment } from "../../catalog/entries.ts";
import type { Guard } from "../../catalog/leases.ts";
import { countOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { confirmedTime } from "../../catalog/stream/confirmed-time.ts";
import { mergeBatches, streamIn } from "../../catalog/stream/read.ts";
import { replaceSegments } from "../../catalog/stream/segments.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { decoderOf } from "../../plan/stream-spec.ts";
import { ident, parquet, unionAll } from "../../sql/text.ts";
import type { MemoryBudget } from "../memory-budget.ts";
import { fillOf, fitsInMemory } from "../pieces.ts";
import { segmentRows } from "../scan.ts";
import { positions } from "../source/decode/decode-sql.ts";
import type { CatalogTask, WriteTask } from "../tasks/task.ts";
import type { ArchiveContext } from "./archive.ts";
import { overdueShare } from "./expire.ts";
import { writeSegment } from "./write-segment.ts";

function isSmall(memory: MemoryBudget, stream: StreamSpec, segment: Segment): boolean {
  return fillOf(memory, stream, segment) < 1 / 2;
}

/** Segments are of like size if their kibibytes are within the same power of the fan-in. */
function sizeClassOf({ bytes }: Segment): number {
  const kibibytes = Math.max(bytes / 1024, 1);
  return Math.floor(Math.log(kibibytes) / Math.log(limits.compactionFanIn));
}

/**
 * Whether one segment of all these would span so much of `archive.keep` that its newer records would keep its older
 * ones from expiring. Records that are ahead of the confirmed time don't count, since expiry trims around them.
 */
function wouldDelayExpiry(stream: StreamSpec, segments: readonly Segment[], confirmed: number): boolean {
  const times = segments.flatMap((segment) => segment.times).filter(({ from }) => from <= confirmed);
  return size(hull(union(times))) > (stream.keepMs ?? Infinity) * overdueShare;
}

/**
 * Runs of small segments of like size that are worth merging. Merging only like with like rewrites each
 * record a few times in all, however long the stream runs. Only segments read by the stamp `includedBy`, which every
 * job has taken in, qualify: a merged segment can't say which of its times are new to a job.
 */
export function planCompactions(
  memory: MemoryBudget,
  snapshot: Snapshot,
  stream: StreamSpec,
  includedBy: number,
): Segment[][] {
  const decoder = decoderOf(stream);
  const small = snapshot
    .all("segment", stream.name)
    .filter(
      (segment) => isSmall(memory, stream, segment) && segment.decoder === decoder && segment.readTo <= includedBy,
    )
    .sort((a, b) => a.readTo - b.readTo);
  const confirmed = confirmedTime(snapshot, stream.name);
  const full: Segment[][] = [];
  const runs = new Map<string, Segment[]>();
  for (const segment of small) {
    const key = `${sizeClassOf(segment)} ${segment.lossless}`;
    const grown = [...(runs.get(key) ?? []), segment];
    const run = wouldDelayExpiry(stream, grown, confirmed) ? [segment] : grown;
    const isFull =
      run.length >= limits.compactionFanIn || run.reduce((sum, each) => sum + fillOf(memory, stream, each), 0) >= 1;
    if (isFull) full.push(run);
    runs.set(key, isFull ? [] : run);
  }
  return full;
}

/** Replaces segments with one that holds the same records in order of event time. If memory is short, fewer of them. */
export function compact(
  context: Pick<ArchiveContext, "memory" | "tasks">,
  stream: StreamSpec,
  snapshot: Snapshot,
  segments: readonly Segment[],
  guard: Guard,
  signal?: AbortSignal,
): Promise<void> {
  return context.tasks.run(signal, async (task) => {
    // Another process may have planned the run, with more memory than this one has found that it can use.
    const affordable = takeWhileUnder(segments, (segment) => fillOf(context.memory, stream, segment), 1);
    let count = affordable.length;
    while (count > 1) {
      const some = segments.slice(0, count);
      const { offsets, bytes } = mergeBatches("", some);
      const piece = { offsets, bytes, messages: countOffsets(offsets) };
      if (await fitsInMemory(task, stream, piece, () => merge(task, snapshot, stream, some, guard))) return;
      count = Math.floor(count / 2);
    }
    // Each failure has lowered the size of a full segment. Those that are no longer small won't be planned again.
    const hasTried = affordable.length > 1;
    if (hasTried && !segments.every((segment) => isSmall(context.memory, stream, segment))) return;
    throw new ContinuumError("unavailable", {
      problem: `There is too little memory to merge even two small segments of "${stream.name}".`,
      remedy: 'Nothing was lost. Raise "memory" in the config, or lower "threads".',
    });
  });
}

async function merge(
  task: WriteTask & CatalogTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  segments: readonly Segment[],
  guard: Guard,
): Promise<void> {
  const { host, catalog } = task;
  const batch = mergeBatches(host.newId(), segments);
  const scans = await segmentRows(task, task.pin(snapshot), stream, segments, batch.offsets);
  const siblings = await task.localPaths(segments.flatMap(({ raw }) => raw ?? []));
  const merged = await writeSegment(task, stream, {
    batch,
    sources: streamIn(snapshot, stream.name).sources,
    rows: `(FROM ${unionAll(scans)} ORDER BY ${ident(stream.time)}, ${positions})`,
    raw: siblings.length > 0 ? parquet(siblings) : undefined,
    lossless: segments.every((segment) => segment.lossless),
  });
  await catalog.commit((draft) => {
    guard(draft);
    replaceSegments(draft, stream, segments, [merged]);
  });
}
