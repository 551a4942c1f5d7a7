import { writeFile } from "node:fs/promises";
import { settleAll } from "../../base/concurrency.ts";
import { assert } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import type { Layer, LayerPage, Page } from "../../catalog/entries.ts";
import { packPage, unpackPage } from "../../catalog/index/pages.ts";
import { planPages } from "../../catalog/index/plan-pages.ts";
import { layerIndex } from "../../catalog/job/layers.ts";
import type { Guard } from "../../catalog/leases.ts";
import { isStored, listFile } from "../../catalog/objects.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { viewJobName } from "../../catalog/views.ts";
import { bytesOfInlineFile } from "../cache/inline-file.ts";
import { loadPage } from "../index/read-index.ts";
import { writePages } from "../index/write-pages.ts";
import type { WriteTask } from "../tasks/task.ts";
import type { TaskContext } from "../tasks/task-runner.ts";

/** A change to the index of a job's results: some pages to unpack, or else the entries of some to write. */
export type ResultPacking =
  { readonly unpack: readonly LayerPage[] } | { readonly pack: readonly (readonly Layer[])[] };

/** A commit cuts times out of a page as a whole. Only unpacking it finds the files that no longer count. */
export function planResultPacking(snapshot: Snapshot, job: string): ResultPacking | undefined {
  const cut = snapshot.all("layerPage", job).filter((page) => page.cut);
  if (cut.length > 0) return { unpack: cut.slice(0, limits.pagesPerCommitMax) };
  // A view's budget bounds its files, and deleting a view must retire them all in one commit.
  if (job.startsWith(viewJobName(""))) return undefined;
  const bases = layerIndex(job)
    .roots(snapshot)
    .filter(({ kind }) => kind === "base");
  for (const table of new Set(bases.map((base) => base.table))) {
    const pack = planPages(
      bases.filter((base) => base.table === table),
      { ageOf: ({ ranges }) => ranges[0]?.from ?? 0, kindOf: ({ schema }) => schema },
    );
    if (pack.length > 0) return { pack };
  }
  return undefined;
}

/** No row changes, so the job's revision doesn't. */
export async function packResults(
  { catalog, tasks }: TaskContext,
  job: string,
  packing: ResultPacking,
  guard: Guard,
  signal?: AbortSignal,
): Promise<void> {
  const index = layerIndex(job);
  if ("unpack" in packing) {
    const all = await settleAll(packing.unpack.map((page) => loadPage<Layer, LayerPage>(tasks.pages, page)));
    await catalog.commit((draft) => {
      guard(draft);
      for (const loaded of all) unpackPage(draft, index, loaded);
    });
    return;
  }
  await tasks.run(signal, async (task) => {
    const stored: Layer[][] = [];
    for (const layers of packing.pack) stored.push(await withFilesInStore(task, job, layers));
    const written = await writePages(task, index.folder, stored);
    await catalog.commit((draft) => {
      guard(draft);
      for (const [at, { page, entries }] of written.entries()) {
        const listed = packing.pack[at] ?? [];
        packPage(draft, index, { page: summarise(page, entries), entries: listed });
        for (const uploaded of entries.filter((layer) => !listed.includes(layer))) listFile(draft, uploaded.file);
      }
    });
  });
}

/** Uploads the files that are in the catalog itself, so that a page stays small. */
async function withFilesInStore(task: WriteTask, job: string, layers: readonly Layer[]): Promise<Layer[]> {
  const inline = layers.flatMap(({ id, table, file }) =>
    isStored(file) ? [] : [{ id, file, path: task.newPath(), folder: `jobs/${job}/${table}` }],
  );
  if (inline.length === 0) return [...layers];
  for (const { path, file } of inline) await writeFile(path, bytesOfInlineFile(file));
  const files = await task.upload(
    inline.map(({ path, folder }) => ({ path, folder, ending: ".parquet", cached: true })),
  );
  const uploaded = new Map(inline.map(({ id }, at) => [id, files[at]]));
  return layers.map((layer) => {
    const file = uploaded.get(layer.id);
    return file ? { ...layer, file } : layer;
  });
}

function summarise(page: Page, layers: readonly Layer[]): LayerPage {
  const [first] = layers;
  assert(first, "a page has entries");
  const ranges = layers.flatMap((layer) => layer.ranges);
  return {
    ...page,
    table: first.table,
    kind: "base",
    ranges: coarsenRanges(ranges, limits.timeBucketsMax),
    cut: false,
    rows: layers.reduce((sum, { rows }) => sum + rows, 0),
    schema: first.schema,
  };
}
