import type { Activity } from "../../base/activity.ts";
import { limits } from "../../base/limits.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { allTime, overlaps } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage } from "../../catalog/job/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { streamLease } from "../../catalog/leases.ts";
import type { Offsets, PartitionKey, Span } from "../../catalog/offsets.ts";
import {
  byPartition,
  includesOffsets,
  offsetsOf,
  parsePartitionKey,
  partitionKeyOf,
  subtractOffsets,
} from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { coveredOffsets, offsetsRead } from "../../catalog/stream/coverage.ts";
import type { StreamEntry } from "../../catalog/stream/entries.ts";
import { logSourceOf, streamIn } from "../../catalog/stream/read.ts";
import { sourcesOfTopic } from "../../catalog/stream/sources.ts";
import { streamsOf } from "../../operators/common/analysis/tree.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { SourceContext } from "../../storage/source/checkpoint.ts";

// A view's clients see its changes before they are committed. If that commit never comes, as after a crash, the published
// rows are older than some that a client has seen. They are then not shown until they have caught up.

/** Records that a client may have seen in the rows at some times. */
export interface Floor {
  readonly times: Ranges;
  readonly included: Coverage["streams"];
}

export const noFloor: Floor = { times: [], included: {} };

/** Whether a view's published rows have all of a floor's records that can still be read. */
export function isAboveFloor(snapshot: Snapshot, job: JobSpec, { times, included }: Floor): boolean {
  const slices = jobIn(snapshot, job).slices.filter((slice) => overlaps([slice], times));
  return Object.entries(included).every(([stream, offsets]) => {
    const needed = stillReadable(streamIn(snapshot, stream), offsets);
    return slices.every((slice) => {
      // Rows that are to be computed again, as after an erasure, stay published until then.
      const coverage = slice.coverage ?? slice.published;
      return !coverage || includesOffsets(coveredOffsets(coverage, stream), needed);
    });
  });
}

function stillReadable(entry: StreamEntry, offsets: Offsets): Offsets {
  const gone = byPartition(entry.partitions).flatMap(([lane, { start, end }]) => {
    const isOfOldTopic = parsePartitionKey(lane).source !== logSourceOf(entry)?.id;
    return [{ lane, from: 0, to: start }, ...(isOfOldTopic ? [{ lane, from: end, to: Infinity }] : [])];
  });
  return subtractOffsets(offsets, offsetsOf([...gone, ...entry.holes.filter(({ kind }) => kind !== "unread")]));
}

/**
 * What another process may have shown of a view: at most all that the logs hold now. A process that is still running has
 * only the newest of those records uncommitted, but after a crash they can be anywhere in the backlog. It is undefined
 * if a partition that matters can't be reached.
 */
export async function floorOfLogs(
  context: Pick<SourceContext, "catalog" | "logOf"> & { readonly activity: Activity },
  job: JobSpec,
  afterCrash: boolean,
): Promise<Floor | undefined> {
  const included: Record<string, Offsets> = {};
  for (const stream of streamsOf(job.plan)) {
    // With no run, nobody is going to read the records. Between two runs, a stream has no lease for a moment.
    const willBeRead = context.activity.liveRuns.size > 0 || context.catalog.latest.get("lease", streamLease(stream));
    if (stream.remote || !willBeRead) continue;
    const topic = await (await context.logOf(stream)).describe(stream.topic);
    const entry = streamIn(context.catalog.latest, stream.name);
    const source = sourcesOfTopic(entry, topic?.id).at(-1);
    const spans: Span[] = [];
    for (const state of source ? (topic?.partitions ?? []) : []) {
      const lane = partitionKeyOf(source?.id ?? 0, state.partition);
      const from = afterCrash ? 0 : headStart(stream, entry, lane);
      if ("stable" in state)
        spans.push({
          lane,
          from: Math.max(from, state.start, source?.starts?.[state.partition] ?? 0),
          to: state.stable,
        });
      // A head commits all that it has read before it notes that a partition can't be reached.
      else if (afterCrash || !entry.partitions[lane]?.unreachable) return undefined;
    }
    included[stream.name] = offsetsOf(spans);
  }
  return { times: [allTime], included };
}

/** Where a head's uncommitted records can begin. It may have committed that offsets exist before it has read them. */
function headStart(stream: StreamSpec, entry: StreamEntry, lane: PartitionKey): number {
  const stable = entry.partitions[lane]?.stable ?? 0;
  const readTo = offsetsRead(entry)[lane]?.at(-1)?.to ?? 0;
  // A stream that is read in order has no head while it has a backlog.
  const hasNoHead = stream.order === "oldest-first" && stable - readTo > limits.liveOffsetsMax;
  return hasNoHead ? stable : readTo;
}
