import { conflict } from "../base/errors.ts";
import { allTime, union } from "../base/time/ranges.ts";
import { unguarded } from "../catalog/leases.ts";
import {
  byPartition,
  describeOffsets,
  isEmpty,
  type Offsets,
  offsetsOf,
  offsetsOverlap,
  type Span,
  spansOf,
  subtractOffsets,
  unionOffsets,
} from "../catalog/offsets.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { batchesIn, streamIn } from "../catalog/stream/read.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { ArchiveContext } from "../storage/archive/archive.ts";
import { archive } from "../storage/archive/archive.ts";
import type { ScanTask } from "../storage/tasks/task.ts";
import { type Finding, repairCommand } from "./finding.ts";

/** Every offset that a checkpoint has noted must be in exactly one segment, `read` batch or hole. */
export function checkTiling(snapshot: Snapshot, stream: StreamSpec): Finding[] {
  const { partitions, holes, expired } = streamIn(snapshot, stream.name);
  const spans = [...batchesIn(snapshot, stream.name).flatMap(({ offsets }) => spansOf(offsets)), ...holes];
  const noted = offsetsOf(
    byPartition(partitions).map(([key, { start, end }]) => ({ lane: key, from: start, to: end })),
  );
  // The offsets of expired segments are not kept, so they can't be told from ones that went astray.
  const expires = stream.keepMs !== undefined || expired.accepted + expired.rejected + expired.tombstones > 0;
  const wrong: [Offsets, string][] = [
    [listedTwice(spans), "more than once"],
    [subtractOffsets(offsetsOf(spans), noted), "outside what its checkpoints have seen"],
    [expires ? {} : subtractOffsets(noted, offsetsOf(spans)), "in no tier and no hole"],
  ];
  return wrong
    .filter(([offsets]) => !isEmpty(offsets))
    .map(([offsets, how]) => ({
      kind: "offsets",
      source: stream.name,
      problem: `The catalog has ${describeOffsets(offsets)} of "${stream.name}" ${how}.`,
      remedy: 'The catalog is damaged. Make a new one with "continuum restore".',
      unreadable: [allTime],
    }));
}

function listedTwice(spans: readonly Span[]): Offsets {
  const reached = new Map<string, number>();
  const twice: Span[] = [];
  for (const { lane, from, to } of spans.toSorted((a, b) => a.from - b.from)) {
    const end = reached.get(lane) ?? from;
    twice.push({ lane, from, to: Math.min(to, end) });
    reached.set(lane, Math.max(to, end));
  }
  return offsetsOf(twice);
}

/** Records that have been read and not yet archived must still be in the log. */
export async function checkLogTier(
  context: ArchiveContext,
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
): Promise<Finding[]> {
  const batches = snapshot.all("read", stream.name);
  if (batches.length === 0) return [];
  const read = unionOffsets(batches.map(({ offsets }) => offsets));
  const { gone } = await task.freshOf(stream).load(task, streamIn(snapshot, stream.name), read);
  if (isEmpty(gone)) return [];
  const latest = await context.catalog.snapshot();
  if (!latest.all("read", stream.name).some(({ offsets }) => offsetsOverlap(offsets, gone)))
    throw conflict(`Offsets of "${stream.name}" were archived and trimmed during the check.`);
  return [
    {
      kind: "offsets",
      source: stream.name,
      problem: `The log no longer has ${describeOffsets(gone)} of "${stream.name}", and they were never archived.`,
      remedy: `A live run that read them archives them from memory. If there is none, ${repairCommand} records the loss.`,
      unreadable: union(batches.flatMap(({ times }) => times)),
      repair: (signal) => archive(context, stream, unguarded, signal).then(() => "The loss is now on record."),
    },
  ];
}
