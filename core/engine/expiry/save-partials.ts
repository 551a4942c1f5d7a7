import { stat } from "node:fs/promises";
import { limits } from "../../base/limits.ts";
import { allTime, since } from "../../base/time/ranges.ts";
import type { Layer, SavedAggregate, SavedPiece } from "../../catalog/job/entries.ts";
import type { SavedFiles } from "../../catalog/job/saved-aggregates.ts";
import { savedPartialsTable, savedRejectsTable } from "../../catalog/job/saved-aggregates.ts";
import { unionOffsets } from "../../catalog/offsets.ts";
import { schemaId } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { makeSaved, mergeSaved } from "../../operators/aggregate/saved-partials.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { withFallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import { rejectColumns } from "../../operators/common/evaluation/rejects.ts";
import { rowsOf } from "../../operators/evaluate.ts";
import { netChanges } from "../../sql/changes.ts";
import { OutOfMemoryError } from "../../sql/explain-error.ts";
import { portable } from "../../sql/portable.ts";
import { micros, parquet, type Relation, unionAll } from "../../sql/text.ts";
import { type ResultTable, readResults } from "../../storage/results/read-results.ts";
import { type ResultFile, storeLayer, writeResults } from "../../storage/results/write-results.ts";
import type { ScanTask, SqlTask, WriteTask } from "../../storage/tasks/task.ts";
import { evaluationOf } from "../compute/compute.ts";
import type { Expiring, Saver } from "./plan-saving.ts";
import { expiringTimes } from "./plan-saving.ts";

/** What an aggregate will have saved once some more records have expired. */
export interface Saving extends SavedFiles, Pick<SavedAggregate, "schema" | "pieces"> {}

/** Reduces the records that are about to expire to an aggregate's partials, and stores those. It lists nothing. */
export async function savePartials(
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  saver: Saver,
  expiring: Expiring,
): Promise<Saving> {
  const { job, key, saved } = saver;
  const offsets = unionOffsets(expiring.segments.map((segment) => segment.offsets));
  const coverage = { stamp: snapshot.stamp, streams: { [expiring.stream.name]: offsets } };
  const evaluation = { ...evaluationOf(task, snapshot, job, coverage), timesToRead: () => expiringTimes(expiring) };
  const { rows, columns, rejects } = await withFallbacks(evaluation, () => reduce(evaluation, saver));

  const table = { job: job.name, name: savedPartialsTable(key), columns };
  const earlier = saved?.pieces ?? [];
  const number = (earlier.at(-1)?.number ?? 0) + 1;
  const added = await writePiece(task, table, rows, number);
  const { piece, kept } = added ? await mergeNewest(evaluation, saver, table, added) : { piece: added, kept: earlier };

  const layers: Layer[] = [];
  if (piece) layers.push(await storeLayer(task, table, piece.file, "base", [allTime]));
  const rejectsTable = { job: job.name, name: savedRejectsTable(key), columns: rejectColumns };
  if (rejects) layers.push(await storeLayer(task, rejectsTable, rejects, "base", [allTime]));
  return {
    layers,
    schemas: [columns, rejectColumns],
    schema: schemaId(columns),
    replacesFrom: earlier[kept.length]?.number ?? number,
    pieces: piece ? [...kept, { number, bytes: piece.bytes }] : kept,
  };
}

async function reduce(evaluation: Evaluation, { step }: Saver) {
  const { task, coverage } = evaluation;
  const rejected: Relation[] = [];
  const input = await rowsOf({ ...evaluation, rejects: rejected }, step.input, [allTime], coverage);
  const partials = await task.sql.table(makeSaved(step, input));
  const rejects =
    rejected.length > 0
      ? await writeResults(task, rejectColumns, netChanges(rejectColumns, unionAll(rejected)), "base")
      : undefined;
  return { ...(await portable(task.sql, partials.name)), rejects };
}

interface WrittenPiece extends SavedPiece {
  readonly file: ResultFile;
}

async function writePiece(
  task: SqlTask,
  { columns }: ResultTable,
  partials: Relation,
  number: number,
): Promise<WrittenPiece | undefined> {
  const numbered = `(SELECT *, ${micros(number)} AS _time, '' AS _id FROM ${partials})`;
  const file = await writeResults(task, columns, numbered, "base");
  return file && { number, file, bytes: (await stat(file.path)).size };
}

/** Merges a new piece with the latest ones of like size. It gives the piece to store, and the earlier ones that stay. */
async function mergeNewest(
  { task, snapshot }: Evaluation,
  { step, saved }: Saver,
  table: ResultTable,
  added: WrittenPiece,
): Promise<{ readonly piece: WrittenPiece | undefined; readonly kept: readonly SavedPiece[] }> {
  const earlier = saved?.pieces ?? [];
  const kept = piecesToKeep(earlier, added.bytes);
  const first = earlier[kept.length];
  if (!first) return { piece: added, kept };
  const all = unionAll([await readResults(task, snapshot, table, since(first.number)), parquet([added.file.path])]);
  try {
    return { piece: await writePiece(task, table, mergeSaved(step, all), added.number), kept };
  } catch (error) {
    if (!(error instanceof OutOfMemoryError)) throw error;
    return { piece: added, kept: earlier.map((piece) => ({ ...piece, isFull: true })) };
  }
}

/**
 * A piece is merged only once the later ones come near its size. So where partials grow with history, as a quantile's do,
 * each value is written a few times in all, and not at every expiry.
 */
function piecesToKeep(pieces: readonly SavedPiece[], addedBytes: number): readonly SavedPiece[] {
  let mergedBytes = addedBytes;
  for (const [at, { bytes, isFull }] of [...pieces.entries()].reverse()) {
    if (isFull || bytes > mergedBytes * limits.compactionFanIn) return pieces.slice(0, at + 1);
    mergedBytes += bytes;
  }
  return [];
}
