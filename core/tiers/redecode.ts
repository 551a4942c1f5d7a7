import type { Segment } from "../catalog/entries.ts";
import type { Guard } from "../catalog/leases.ts";
import { schemaIn } from "../catalog/objects.ts";
import { spansOf } from "../catalog/offsets.ts";
import { type Snapshot, timeOf } from "../catalog/snapshot.ts";
import { mergeBatches, revise, streamIn, updateStream } from "../catalog/streams.ts";
import { invalid } from "../errors.ts";
import { limits } from "../limits.ts";
import { decoderOf } from "../plan/fingerprint.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Runtime } from "../runtime.ts";
import { describeType, sameType, typeIn } from "../schema/data-type.ts";
import { parquet, type Relation, unionAll } from "../sql/text.ts";
import { Task } from "../task.ts";
import { replaceSegments } from "./compact.ts";
import { type Decoded, decode } from "./decode.ts";
import { measure } from "./measure.ts";
import { segmentRows } from "./scan.ts";
import { contentsOf, writeSegment } from "./write-segment.ts";

/** Segments that other columns or another format decoded, newest first. */
export function outdatedSegments(snapshot: Snapshot, stream: StreamSpec): Segment[] {
  const decoder = decoderOf(stream);
  return snapshot
    .all("segment", stream.name)
    .filter((segment) => segment.decoder !== decoder)
    .sort((a, b) => b.readTo - a.readTo);
}

/** Refuses a change of columns that history without its raw messages can't follow. */
export function checkColumnChange(snapshot: Snapshot, stream: StreamSpec): void {
  for (const segment of outdatedSegments(snapshot, stream).filter(({ lossless }) => !lossless)) {
    const stored = schemaIn(snapshot, segment.schema);
    for (const [name, type] of Object.entries(stream.columns)) {
      const was = typeIn(stored, name);
      const widens = was && (sameType(was, type) || (was.kind === "int" && type.kind === "bigint"));
      if (was ? widens && (type.nullable || !was.nullable) : type.nullable) continue;
      const change = was ? `was ${was.nullable ? "nullable " : ""}${describeType(was)}` : "is new";
      throw invalid(
        `Column "${name}" of stream "${stream.name}" ${change}, and history that was archived with raw: false can't be decoded again.`,
        was
          ? "Keep its old type, and add a nullable column beside it."
          : "Declare it .nullable(), and it is null for that history.",
      );
    }
  }
}

/**
 * Decodes a segment's raw messages with today's columns and format. It refuses to turn accepted records into
 * rejects: results would lose them because of a slip in the config.
 */
export function redecode(
  runtime: Runtime,
  stream: StreamSpec,
  snapshot: Snapshot,
  segment: Segment,
  guard: Guard,
  signal?: AbortSignal,
): Promise<Segment> {
  return Task.run(runtime, signal, async (task) => {
    const { decoded, raw } = await decodeAgain(task, task.use(snapshot), stream, segment);
    const onTimeUntil = timeOf(segment.readTo) + limits.futureMs + 1;
    const { spans, ...measured } = await measure(
      task.sql,
      stream,
      decoded.table,
      spansOf(segment.offsets).map((span) => ({ ...span, onTimeUntil })),
    );
    const decoder = decoderOf(stream);
    await refuseNewRejects(task, stream, decoded.table, raw);
    const batch = {
      ...mergeBatches(runtime.host.newId(), [segment]),
      ...measured,
      tombstones: segment.tombstones,
      decoder,
    };
    const contents = contentsOf(
      { ...stream, raw: segment.lossless },
      decoded,
      batch,
      streamIn(snapshot, stream.name).sources,
    );
    const replacement = await writeSegment(task, stream, contents);
    await runtime.catalog.commit((draft) => {
      guard(draft);
      replaceSegments(draft, stream, [segment], replacement);
      if (decoder !== segment.decoder || batch.accepted !== segment.accepted)
        revise(draft, stream.name, [...segment.times, ...batch.times]);
      updateStream(draft, stream.name, ({ newest }) => ({
        newest: Math.max(newest, ...spans.map((span) => span.newest)),
      }));
    });
    return replacement;
  });
}

async function decodeAgain(
  task: Task,
  snapshot: Snapshot,
  stream: StreamSpec,
  segment: Segment,
): Promise<{ decoded: Decoded; raw: Relation | undefined }> {
  const paths = await task.localPaths(segment.raw ? [segment.raw] : []);
  const raw = paths.length > 0 ? parquet(paths) : undefined;
  const again = raw ? await decode(task, stream, `(SELECT * EXCLUDE (reject) FROM ${raw})`) : undefined;
  if (again && segment.lossless) return { decoded: again, raw };
  const typed = await segmentRows(task, snapshot, stream, [segment], segment.offsets);
  const accepted = `(SELECT *, false AS _dead, NULL::VARCHAR AS _reject FROM ${unionAll(typed)})`;
  return {
    decoded: { table: unionAll([accepted, ...(again ? [again.table] : [])]), raw: again?.raw ?? (() => accepted) },
    raw,
  };
}

async function refuseNewRejects(
  task: Task,
  stream: StreamSpec,
  table: Relation,
  raw: Relation | undefined,
): Promise<void> {
  if (!raw) return;
  const [[count, reason] = []] = await task.sql.rows(`SELECT count(*), min(_reject) FROM ${table}
    SEMI JOIN (FROM ${raw} WHERE reject IS NULL) USING (_source, _partition, _offset) WHERE _reject IS NOT NULL`);
  if (!count) return;
  throw invalid(
    `The new columns of stream "${stream.name}" would reject ${count} archived records that were accepted. ${reason}`,
    "Change the columns so that history fits, or give the stream a new name to start afresh. Nothing was changed.",
  );
}
