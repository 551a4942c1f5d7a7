import { ContinuumError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import { hull, size, union } from "../../base/time/ranges.ts";
import type { Segment } from "../../catalog/entries.ts";
import type { Guard } from "../../catalog/leases.ts";
import { countOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { confirmedTime } from "../../catalog/streams/confirmed-time.ts";
import { mergeBatches, streamIn } from "../../catalog/streams/read.ts";
import { replaceSegments } from "../../catalog/streams/segments.ts";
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

/**
 * Runs of small segments of like size that are worth merging. Merging only like with like rewrites each
 * record a few times in all, however long the stream runs. Only those read by `includedBy` qualify: merging
 * blurs which times are new to a job.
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
    const sizeClass = Math.floor(Math.log(Math.max(segment.bytes / 1024, 1)) / Math.log(limits.compactionFanIn));
    const key = `${sizeClass} ${segment.lossless}`;
    const grown = [...(runs.get(key) ?? []), segment];
    // A segment that spans much of `keep` would hold old records back. Records that are ahead of the stream hold none.
    const times = grown.flatMap((each) => each.times).filter(({ from }) => from <= confirmed);
    const fits = size(hull(union(times))) <= (stream.keepMs ?? Infinity) * overdueShare;
    const run = fits ? grown : [segment];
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
    // A worker may be given more than it has found that it can hold.
    const affordable = takeWhileUnder(segments, (segment) => fillOf(context.memory, stream, segment), 1);
    for (let count = affordable.length; count > 1; count = Math.floor(count / 2)) {
      const some = segments.slice(0, count);
      const { offsets, bytes } = mergeBatches("", some);
      const piece = { offsets, bytes, messages: countOffsets(offsets) };
      if (await fitsInMemory(task, stream, piece, () => merge(task, snapshot, stream, some, guard))) return;
    }
    // Each failure has made a full segment smaller. Those that are no longer small won't be planned again, and can stay.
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
  const parts = await segmentRows(task, task.pin(snapshot), stream, segments, batch.offsets);
  const siblings = await task.localPaths(segments.flatMap(({ raw }) => raw ?? []));
  const merged = await writeSegment(task, stream, {
    batch,
    sources: streamIn(snapshot, stream.name).sources,
    rows: `(FROM ${unionAll(parts)} ORDER BY ${ident(stream.time)}, ${positions})`,
    raw: siblings.length > 0 ? parquet(siblings) : undefined,
    lossless: segments.every((segment) => segment.lossless),
  });
  await catalog.commit((draft) => {
    guard(draft);
    replaceSegments(draft, stream, segments, [merged]);
  });
}
