import type { Segment } from "../../catalog/entries.ts";
import { type Offsets, subtractOffsets, unionOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { offsetsRead } from "../../catalog/stream/coverage.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { inSegmentParts, type Part } from "../../storage/erased/erase-segment.ts";
import { contentsOfLog, inLogParts } from "../../storage/erased/log-parts.ts";
import { findSegmentsWhere } from "../../storage/index/read-segments.ts";
import type { ScanTask } from "../../storage/tasks/task.ts";

/** A stream as one snapshot has it, and the task that searches it. */
export interface Search {
  readonly task: ScanTask;
  readonly snapshot: Snapshot;
  readonly stream: StreamSpec;
  onProgress(done: number, total: number): void;
}

/** Where some messages are: in a segment, or only in the log. */
export type Tier = Segment | "read" | "unread";

export function unarchivedOffsets(snapshot: Snapshot, stream: string): Offsets {
  return unionOffsets(snapshot.all("read", stream).map(({ offsets }) => offsets));
}

/** Visits every message that a stream has, once, in parts that fit in memory, until `isDone`. */
export async function visitParts(
  { task, snapshot, stream, onProgress }: Search,
  visit: (part: Part, tier: Tier) => Promise<void>,
  isDone = (): boolean => false,
): Promise<void> {
  const segments = await findSegmentsWhere(task.pages, snapshot, stream.name, () => true);
  for (const [at, segment] of segments.entries()) {
    if (isDone()) return;
    await inSegmentParts(task, { snapshot, stream, segment }, (part) => visit(part, segment));
    onProgress(at + 1, segments.length + 1);
  }
  if (isDone()) return;
  const { entry, offsets } = await contentsOfLog(task, stream, streamIn(snapshot, stream.name));
  await inLogParts(task, stream, entry, unarchivedOffsets(snapshot, stream.name), (part) => visit(part, "read"));
  if (isDone()) return;
  await inLogParts(task, stream, entry, subtractOffsets(offsets, offsetsRead(entry)), (part) => visit(part, "unread"));
  onProgress(segments.length + 1, segments.length + 1);
}
