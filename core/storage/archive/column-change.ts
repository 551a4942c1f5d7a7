import { invalid } from "../../base/errors.ts";
import { type DataType, describeType, type Schema, sameType, typeIn } from "../../base/schema/data-type.ts";
import type { Batch, Segment } from "../../catalog/entries.ts";
import { isEmpty } from "../../catalog/offsets.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { archivedIn, mergeBatches, streamIn } from "../../catalog/stream/read.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { decoderOf } from "../../plan/stream-spec.ts";
import { findSegmentsWhere } from "../index/read-segments.ts";
import { inPieces } from "../pieces.ts";
import type { CatalogTask, ScanTask } from "../tasks/task.ts";
import type { ArchiveContext } from "./archive.ts";
import { decodeAgain, refuseNewRejects, wouldReject } from "./decode-again.ts";

/**
 * Refuses a change of columns or format that history can't follow. It tries all of that history and writes
 * nothing, so after a refusal the old config works as it did.
 */
export async function checkColumnChange(
  context: Pick<ArchiveContext, "catalog" | "logger" | "tasks">,
  stream: StreamSpec,
  signal?: AbortSignal,
): Promise<void> {
  const snapshot = await context.catalog.snapshot();
  const decoder = decoderOf(stream);
  const isOutdated = (batch: Batch): boolean => batch.decoder !== decoder;
  const archived = archivedIn(snapshot, stream.name).filter(isOutdated);
  for (const { lossless, schema } of archived) if (!lossless) checkTypes(stream, schemaIn(snapshot, schema));
  const batches = snapshot.all("read", stream.name).filter(isOutdated);
  if (batches.length > 0) await context.tasks.run(signal, (task) => tryLog(task, snapshot, stream, batches));
  const lossless = await findSegmentsWhere(
    context.tasks.pages,
    snapshot,
    stream.name,
    (entry) => isOutdated(entry) && entry.lossless,
  );
  if (lossless.length > 0) {
    const message = `Checking the new columns of "${stream.name}" against its archive.`;
    context.logger.info({ stream: stream.name, segments: lossless.length }, message);
  }
  for (const segment of lossless)
    await context.tasks.run(signal, (task) => trySegment(task, snapshot, stream, segment));
}

/** History without raw messages can't be decoded again, so each column must be able to hold its values as they are. */
function checkTypes(stream: StreamSpec, stored: Schema): void {
  for (const [name, type] of Object.entries(stream.columns)) {
    const was = typeIn(stored, name);
    if (was ? canHold(was, type) : type.nullable) continue;
    const change = was ? `was ${was.nullable ? "nullable " : ""}${describeType(was)}` : "is new";
    throw invalid(
      `Column "${name}" of stream "${stream.name}" ${change}, and history that was archived with raw: false can't be decoded again.`,
      was
        ? "Keep its old type, and add a nullable column beside it."
        : "Declare it .nullable(), and it is null for that history.",
    );
  }
}

function canHold(was: DataType, type: DataType): boolean {
  const isSameOrWider = sameType(was, type) || (was.kind === "int" && type.kind === "bigint");
  return isSameOrWider && keepsNulls(was, type);
}

function keepsNulls(was: DataType, type: DataType): boolean {
  if (was.nullable && !type.nullable) return false;
  if (was.kind === "list" && type.kind === "list") return keepsNulls(was.item, type.item);
  if (was.kind !== "struct" || type.kind !== "struct") return true;
  return Object.entries(was.fields).every(([name, field]) => keepsNulls(field, type.fields[name] ?? field));
}

async function trySegment(
  task: ScanTask & CatalogTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  segment: Segment,
): Promise<void> {
  await inPieces(task, stream, segment, async ({ offsets }) => {
    const { decoded, raw } = await decodeAgain(task, task.pin(snapshot), stream, segment, offsets);
    await refuseNewRejects(task, stream, decoded.table, raw);
  });
}

/** The catalog has only counts for records that are not archived yet, so those are what is compared. */
async function tryLog(
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  batches: readonly Batch[],
): Promise<void> {
  const { offsets, rejected } = mergeBatches("", batches);
  if (isEmpty(offsets)) return;
  const { table } = await task.freshOf(stream).load(task, streamIn(snapshot, stream.name), offsets);
  const [[count, reason] = []] = await task.sql.rows(`SELECT count(_reject), mode(_reject) FROM ${table}`);
  if (Number(count) > rejected) throw wouldReject(stream, Number(count) - rejected, String(reason));
}
