import type { Logger } from "../../base/logger.ts";
import { type Bucket, joinBuckets } from "../../base/time/buckets.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { StreamEntry } from "../../catalog/entries.ts";
import { parsePartitionKey } from "../../catalog/offsets.ts";
import type { MeasuredSpan } from "../../catalog/stream/confirmed-time.ts";
import { confirmation, usualGap } from "../../catalog/stream/confirmed-time.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";

/** A record is far ahead if it follows the others by more than a day, and by more than this many usual gaps. */
const farMsMin = 24 * 3_600_000;
const farGaps = 30;

/** What one commit has added to a stream. */
export interface Addition {
  readonly before: StreamEntry;
  readonly after: StreamEntry;
  readonly times: readonly Bucket[];
  readonly spans: readonly MeasuredSpan[];
}

/** Warns if a few records have taken the frontier far ahead of all the others, and names the newest of them. */
export function reportJump(logger: Logger, stream: StreamSpec, addition: Addition): void {
  const { before, after, spans } = addition;
  const span = spans.find(({ newest }) => newest === after.newest);
  if (stream.progress !== "events" || after.newest === before.newest || !span) return;
  const previous = timeJumpedFrom(addition);
  if (previous === undefined) return;

  const { source, partition } = parsePartitionKey(span.lane);
  const isImport = after.sources.some(({ id, kind }) => id === source && kind === "import");
  const place = isImport
    ? `Record ${span.newestOffset + 1} of this import into "${stream.name}"`
    : `The record at offset ${span.newestOffset} of "${stream.name}", partition ${partition},`;
  const time = formatInstant(after.newest);
  logger.warn(
    { stream: stream.name, source, partition, offset: String(span.newestOffset), time },
    `${place} is dated ${time}, far ahead of the others, which reach ${formatInstant(previous)}. It moves the frontier, so earlier results are called complete, and later records still revise them, unless a job seals them by itself. Nothing expires by it unless more records confirm its time.`,
  );
}

/** The newest time before the last wide gap, if too few records lie past that gap to confirm it. */
function timeJumpedFrom({ before, after, times }: Addition): number | undefined {
  const farMs = Math.max(farMsMin, farGaps * usualGap(after.progression?.recent ?? []));
  const known = before.newest > allTime.from ? [{ from: before.newest, to: before.newest + 1, rows: 0 }] : [];
  // A table lists time 0 for the rows of a snapshot, though no record is there.
  const onTime = times.filter(({ from, rows }) => rows > 0 && from <= after.newest);
  const [ahead, others] = joinBuckets([...known, ...onTime], farMs).toReversed();
  if (!ahead || !others || ahead.from <= before.newest || ahead.rows > confirmation.records / 2) return undefined;
  return others.to - 1;
}
