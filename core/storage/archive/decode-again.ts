import type { ContinuumError } from "../../base/errors.ts";
import { invalid } from "../../base/errors.ts";
import type { Offsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Segment } from "../../catalog/stream/entries.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { inOffsets } from "../../sql/offsets-sql.ts";
import type { Relation } from "../../sql/text.ts";
import { parquet, unionAll } from "../../sql/text.ts";
import { segmentRows } from "../scan.ts";
import type { Decoded } from "../source/decode/decode.ts";
import { decode } from "../source/decode/decode.ts";
import type { ScanTask, SqlTask } from "../tasks/task.ts";

/**
 * Decodes a segment's messages at some offsets with today's columns and format. `raw` is the raw sibling at those
 * offsets, if there is one, with the `reject` that each message had before.
 */
export async function decodeAgain(
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  segment: Segment,
  offsets: Offsets,
): Promise<{ decoded: Decoded; raw: Relation | undefined }> {
  const paths = await task.localPaths(segment.raw ? [segment.raw] : []);
  const raw = paths.length > 0 ? `(FROM ${parquet(paths)} WHERE ${inOffsets(offsets)})` : undefined;
  const again = raw ? await decode(task, stream, { relation: `(SELECT * EXCLUDE (reject) FROM ${raw})` }) : undefined;
  if (again && segment.lossless) return { decoded: again, raw };
  // The sibling has only the rejects, so the accepted records come from the segment's own rows.
  const typed = await segmentRows(task, snapshot, stream, [segment], offsets);
  const accepted = `(SELECT *, false AS _dead, NULL::VARCHAR AS _reject FROM ${unionAll(typed)})`;
  return {
    decoded: { table: unionAll([accepted, ...(again ? [again.table] : [])]), raw: again?.raw ?? (() => accepted) },
    raw,
  };
}

/** Throws if `table` rejects any message that was accepted when `raw` was written. */
export async function refuseNewRejects(
  task: SqlTask,
  stream: StreamSpec,
  table: Relation,
  raw: Relation | undefined,
): Promise<void> {
  if (!raw) return;
  const [[count, reason] = []] = await task.sql.rows(`SELECT count(*), min(_reject) FROM ${table}
    SEMI JOIN (FROM ${raw} WHERE reject IS NULL) USING (_source, _partition, _offset) WHERE _reject IS NOT NULL`);
  if (count) throw wouldReject(stream, Number(count), String(reason));
}

export function wouldReject(stream: StreamSpec, count: number, reason: string): ContinuumError {
  return invalid(
    `The new columns or format of stream "${stream.name}" would reject at least ${count} of the records that were accepted. ${reason}`,
    "Change them so that history fits, or give the stream a new name to start afresh.",
  );
}
