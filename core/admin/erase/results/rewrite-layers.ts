import { conflict } from "../../../base/errors.ts";
import { limits } from "../../../base/limits.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import { allTime, overlaps, type Ranges, subtract, union } from "../../../base/time/ranges.ts";
import type { Layer, LayerPage, TableName } from "../../../catalog/entries.ts";
import { isPage } from "../../../catalog/index/pages.ts";
import { isChangelogEntry, narrowChangelogEntry } from "../../../catalog/job/changelog.ts";
import { cutLayers, layerIndex, layerNow, layersIn, listLayer } from "../../../catalog/job/layers.ts";
import { unguarded } from "../../../catalog/leases.ts";
import { schemaIn } from "../../../catalog/schemas.ts";
import type { Draft, Snapshot } from "../../../catalog/snapshot.ts";
import { inRanges, names, type Relation, unionAll } from "../../../sql/text.ts";
import { findItems, planUnpacking } from "../../../storage/index/read-index.ts";
import { compactResults } from "../../../storage/results/compact-results.ts";
import { packResults } from "../../../storage/results/pack-results.ts";
import { patchMarks, readFiles } from "../../../storage/results/read-results.ts";
import { type ResultFile, storeLayer, writeResults } from "../../../storage/results/write-results.ts";
import { type Attempt, attempt, type JobErasure, retrying } from "./job-erasure.ts";

// A result file keeps the rows that patches have replaced, and those whose times have been cut out of it. Folding the
// patches turns the first kind into the second, so that each file can then be judged alone.

/** Compacts the patches that a table has now, at some times. Those that ticks add meanwhile stay. */
export async function foldPatches(erasure: JobErasure, table: TableName, times: Ranges): Promise<void> {
  const { context, signal } = erasure.erasing;
  const { name } = erasure.job;
  const layersAt = (snapshot: Snapshot): Layer[] => layersIn(snapshot, name).filter((layer) => layer.table === table);
  const patchesAt = (snapshot: Snapshot): Layer[] =>
    layersAt(snapshot).filter(({ kind, ranges }) => kind === "patch" && overlaps(ranges, times));
  const first = await retrying(erasure, () => context.catalog.snapshot());
  for (const schema of new Set(patchesAt(first).map((patch) => patch.schema))) {
    await retrying(erasure, async () => {
      // A tick carries the rows of the last small patch over into its own, unless that has been cut.
      const { snapshot } = await context.catalog.commit((draft) => {
        for (const entry of patchesAt(draft).filter(isChangelogEntry))
          narrowChangelogEntry(draft, name, entry, entry.ranges);
      });
      const patched = union(...patchesAt(snapshot).flatMap((patch) => (patch.schema === schema ? [patch.ranges] : [])));
      const others = await findItems(
        context.tasks.pages,
        snapshot,
        layerIndex(name),
        (layer) => layer.table === table && layer.schema !== schema && overlaps(layer.ranges, patched),
      );
      // A base has only one set of columns.
      const mixed = [...others, ...patchesAt(snapshot).filter((patch) => patch.schema !== schema)];
      const folded = subtract(patched, union(...mixed.map(({ ranges }) => ranges)));
      if (folded.length > 0)
        await compactResults(context, snapshot, name, { table, schema, times: folded }, unguarded, signal);
    });
  }
}

/** Retires the files below the index's pages that no longer count, and shows which of the rest have been cut. */
async function unpackCutPages(erasure: JobErasure): Promise<void> {
  const { context, signal } = erasure.erasing;
  const { name } = erasure.job;
  const unpackSome = async (): Promise<boolean> => {
    const cut = (await context.catalog.snapshot()).all("layerPage", name).filter((page) => page.cut);
    const unpack = cut.slice(0, limits.pagesPerCommitMax);
    if (unpack.length > 0) await packResults(context, name, { unpack }, unguarded, signal);
    return unpack.length > 0;
  };
  while (await retrying(erasure, unpackSome));
}

/** One file's rows, each numbered as `_key`. They include those that no longer count. */
export interface FileRows {
  readonly layer: Layer;
  readonly columns: Schema;
  readonly rows: Relation;
}

/** A file that has been written again, and is not listed yet. */
export interface Rewritten {
  readonly columns: Schema;
  /** The rows that counted and were left out, as a patch that deletes them. */
  readonly deletes: ResultFile | undefined;
  /** Lists it in place of the old one. It throws if that has changed. */
  list(draft: Draft): void;
}

/** The Parquet files that pass a test, which must also pass for the pages above them. */
export function filesWhere(
  { task, snapshot }: Attempt,
  job: string,
  isWanted: (layer: Layer) => boolean,
): Promise<Layer[]> {
  return findItems(task.pages, snapshot, layerIndex(job), isWanted);
}

/**
 * Writes a file again if `find` gives the `_key` of any of its rows. The new one lacks all that no longer count, and has
 * only what `amend` makes of those that were found.
 */
export function rewriteLayer(
  { task, snapshot }: Attempt,
  job: string,
  layer: Layer,
  find: (file: FileRows) => Promise<Relation>,
  amend?: (found: FileRows) => Promise<Relation>,
): Promise<Rewritten | undefined> {
  return task.scoped(async () => {
    const { table, kind, ranges } = layer;
    const columns = schemaIn(snapshot, layer.schema);
    const marks = kind === "patch" ? patchMarks : [];
    const stored = unionAll(await readFiles(task, snapshot, columns, [{ entry: layer, times: [allTime] }], marks));
    // Few files have any, and without their numbers that is found from only the columns that are searched.
    const any = await find({ layer, columns, rows: `(SELECT *, 0 AS _key FROM ${stored})` });
    if ((await task.sql.rows(`FROM ${any} LIMIT 1`)).length === 0) return undefined;

    const { name: rows } = await task.sql.table(`(SELECT *, row_number() OVER () AS _key FROM ${stored})`);
    const { name: found } = await task.sql.table(await find({ layer, columns, rows }));
    const counted = `(FROM ${rows} WHERE ${inRanges("_time", ranges)})`;
    const chosen = `(FROM ${counted} SEMI JOIN ${found} USING (_key))`;
    const amended = amend ? [await amend({ layer, columns, rows: chosen })] : [];
    const others = `(FROM ${counted} ANTI JOIN ${found} USING (_key))`;
    const kept = await writeResults(task, columns, `(FROM ${unionAll([others, ...amended])} ORDER BY _key)`, kind);
    const removed = `(SELECT ${names(columns)}, _time, _id, true AS _deleted, 0::BIGINT AS _order FROM ${chosen})`;
    const deletes = await writeResults(task, columns, removed, "patch");
    const next = kept && (await storeLayer(task, { job, name: table, columns }, kept, kind, ranges));
    const isAbove = (entry: Layer | LayerPage): boolean => entry.table === table && overlaps(entry.ranges, ranges);
    const unpack = await planUnpacking(task.pages, snapshot, layerIndex(job), isAbove, ({ id }) => id === layer.id);
    const list = (draft: Draft): void => {
      unpack(draft);
      const listed = layerNow(draft, job, layer);
      const isPatched = (other: Layer): boolean =>
        other.table === table &&
        other.kind === "patch" &&
        deletes !== undefined &&
        overlaps(other.ranges, [deletes.times]) &&
        !layerNow(snapshot, job, other);
      if (!listed || subtract(ranges, listed.ranges).length > 0 || layersIn(draft, job).some(isPatched))
        throw conflict(`Results of "${job}" changed while records were being erased from them.`);
      cutLayers(draft, job, [listed], [allTime]);
      if (next) listLayer(draft, job, next);
    };
    return { columns, deletes, list };
  });
}

/** Rewrites the files of a table that have rows at some times which no longer count. */
export async function dropReplacedRows(erasure: JobErasure, table: TableName, times: Ranges): Promise<void> {
  const { name } = erasure.job;
  await foldPatches(erasure, table, [allTime]);
  await unpackCutPages(erasure);
  const find = async ({ layer, rows }: FileRows): Promise<Relation> =>
    `(SELECT _key FROM ${rows} WHERE ${inRanges("_time", subtract(times, layer.ranges))})`;
  const seen = new Set<string>();
  await attempt(erasure, async (attempt) => {
    // A page says nothing of what was cut out of its files before they were packed.
    const isCut = (layer: Layer): boolean => layer.table === table && (layer.cut || isPage(layer));
    const unfolded = attempt.snapshot.all("changelog", name).filter((entry) => isCut(entry) && entry.ranges.length > 0);
    for (const layer of [...(await filesWhere(attempt, name, isCut)), ...unfolded].filter(({ id }) => !seen.has(id))) {
      const file = await rewriteLayer(attempt, name, layer, find);
      if (file) await attempt.task.catalog.commit(file.list);
      seen.add(layer.id);
    }
  });
}
