import { invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { takeWhileUnder } from "../base/take-while-under.ts";
import { coarsenRanges } from "../base/time/buckets.ts";
import { intersect, union } from "../base/time/ranges.ts";
import type { Batch } from "../catalog/entries.ts";
import { isPage } from "../catalog/index/pages.ts";
import {
  byPartition,
  includesOffsets,
  type Offsets,
  offsetsOf,
  offsetsOverlap,
  type PartitionKey,
  subtractOffsets,
  unionOffsets,
} from "../catalog/offsets.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { offsetsRead } from "../catalog/stream/coverage.ts";
import { unreadTimes } from "../catalog/stream/holes.ts";
import { batchesIn, streamIn } from "../catalog/stream/read.ts";
import { segmentIndex } from "../catalog/stream/segments.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { readySpans } from "../serving/feed/plan-feed.ts";
import { rowMarks } from "../sql/changes.ts";
import { inOffsets } from "../sql/offsets-sql.ts";
import { emptyRows, ident, names, type Relation } from "../sql/text.ts";
import type { PageReader } from "../storage/cache/page-cache.ts";
import { unpacked } from "../storage/index/read-index.ts";
import { unpackedWhere } from "../storage/index/read-segments.ts";
import { recordsAt } from "../storage/scan.ts";
import type { ScanTask, WriteTask } from "../storage/tasks/task.ts";
import { describeExport, mapped, signature } from "./export-rows.ts";
import { leavingOutRejects } from "./leave-out-rejects.ts";
import type { AnswerOf, QuestionOf } from "./messages.ts";
import type { Export } from "./site-spec.ts";

// Serves an exported stream as a log, which site-log.ts reads at the other site. The partitions of all of the stream's
// sources are numbered in the order in which they appeared.

/** The stream behind an export. It refuses a job's results, in words that any caller may see. */
export function exportedStream({ name, source }: Export): StreamSpec {
  if (!("plan" in source)) return source;
  throw invalid(
    `"${name}" is a job's results, which are revised, so a job can't read it as a stream.`,
    'Give remote() a "key", the columns that tell its rows apart, to read it as a table.',
  );
}

/** Offsets that were read and are in no tier any more. */
function expiredOffsets(snapshot: Snapshot, stream: string): Offsets {
  return subtractOffsets(
    offsetsRead(streamIn(snapshot, stream)),
    unionOffsets(batchesIn(snapshot, stream).map(({ offsets }) => offsets)),
  );
}

/** Which offsets of each partition can be read, and what the reader needs for its own frontier and holes. */
export async function exportOffsets(
  pages: PageReader,
  snapshot: Snapshot,
  exported: Export,
): Promise<AnswerOf<"offsets">> {
  const { name } = exportedStream(exported);
  const entry = streamIn(snapshot, name);
  const ready = readySpans(entry);
  const expired = expiredOffsets(snapshot, name);
  // Records that were read ahead of a backlog can't be given until it has been.
  const behind = offsetsOf(
    byPartition(entry.partitions).map(([partitionKey, { end }], at) => ({
      lane: partitionKey,
      from: ready[at]?.to ?? end,
      to: end,
    })),
  );
  const isPartlyBehind = ({ offsets }: Batch): boolean =>
    offsetsOverlap(offsets, behind) && !includesOffsets(behind, offsets);
  const waiting = batchesIn(await unpackedWhere(pages, snapshot, name, isPartlyBehind), name).flatMap(
    ({ offsets, times }) => (offsetsOverlap(offsets, behind) ? times : []),
  );
  const unread = coarsenRanges(union(unreadTimes(entry), waiting), limits.timeBucketsMax);
  return {
    ...describeExport(exported),
    id: signature(snapshot, "log", name),
    // The reader assumes that records still to come are after the frontier, so it must not pass any that are unread.
    frontier: Math.min(entry.frontier, unread[0]?.from ?? Infinity),
    unread: [...unread],
    partitions: ready.map(({ lane, from, to }, partition) => ({
      partition,
      start: Math.min(expired[lane]?.at(-1)?.to ?? from, to),
      stable: to,
      end: to,
    })),
    holes: entry.holes
      .filter(({ kind, wanted }) => kind !== "unread" || wanted)
      .map(({ lane, from, to, times, accepted = false }) => ({
        partition: ready.findIndex((span) => span.lane === lane),
        from,
        to,
        times,
        accepted,
      })),
  };
}

/** Where a reply of large records ends: after about a segment's bytes, so that a job's read always fits the budget. */
async function endOfBytes(
  pages: PageReader,
  snapshot: Snapshot,
  stream: string,
  partitionKey: PartitionKey,
  from: number,
): Promise<number> {
  // A page stands at its first offset, so that it is unpacked if any of its segments is among the next.
  const placeOf = (batch: Batch): number => {
    const ahead = intersect(batch.offsets[partitionKey] ?? [], [{ from, to: Infinity }]);
    return (isPage(batch) ? ahead[0] && ahead[0].from + 1 : ahead.at(-1)?.to) ?? from;
  };
  const nextBatches = (seen: Snapshot): Batch[] => {
    const ahead = batchesIn(seen, stream).filter((batch) => placeOf(batch) > from);
    return takeWhileUnder(
      ahead.sort((a, b) => placeOf(a) - placeOf(b)),
      ({ bytes }) => bytes,
      limits.segmentBytesDefault,
    );
  };
  const taken = nextBatches(await unpacked(pages, snapshot, segmentIndex(stream), nextBatches));
  // An old segment can hold many times those bytes, so only a share of the offsets is taken then.
  const bytes = taken.reduce((sum, batch) => sum + batch.bytes, 0);
  const share = Math.min((2 * limits.segmentBytesDefault) / bytes, 1);
  const last = taken.at(-1);
  return last ? from + Math.ceil((placeOf(last) - from) * share) : from;
}

/** The next of a partition's records, with `_offset`. */
export async function exportRecords(
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  exported: Export,
  { columns, id, partition, from, to }: QuestionOf<"records">,
): Promise<{ rows: Relation; answer: Omit<AnswerOf<"records">, "rows"> }> {
  const stream = exportedStream(exported);
  const span = readySpans(streamIn(snapshot, stream.name))[partition];
  const none = `(SELECT ${names(columns)}, NULL::BIGINT AS _offset FROM ${emptyRows(columns)})`;
  const available = span && unionOffsets(batchesIn(snapshot, stream.name).map(({ offsets }) => offsets))[span.lane];
  const range = available?.find((each) => each.from <= from && from < each.to);
  if (!span || !range || from >= span.to || id !== signature(snapshot, "log", stream.name))
    return { rows: none, answer: { next: from, gone: true } };
  const end = Math.min(to, span.to, range.to, await endOfBytes(task.pages, snapshot, stream.name, span.lane, from));
  const next = Math.max(Math.min(end, from + limits.siteReadOffsetsMax), from);
  const offsets = offsetsOf([{ lane: span.lane, from, to: next }]);
  const records = await recordsAt(task, snapshot, stream, offsets);
  const answer = { next, gone: false };
  if (!records) return { rows: none, answer };
  const marked = `(SELECT *, epoch_us(${ident(stream.time)}) AS _time, _offset::VARCHAR AS _id FROM ${records} WHERE ${inOffsets(offsets)})`;
  const rows = await leavingOutRejects(task, `Export "${exported.name}"`, async (checking) => {
    const all = await mapped(checking, exported.plan, marked, [...rowMarks, "_offset"]);
    return `(SELECT ${names(columns)}, _offset FROM ${all})`;
  });
  return { rows: `(FROM ${rows} ORDER BY _offset)`, answer };
}
