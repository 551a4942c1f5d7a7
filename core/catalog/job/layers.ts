import { intersect, overlaps, type Ranges, size, subtract } from "../../base/time/ranges.ts";
import type { Layer, LayerPage, TableName } from "../entries.ts";
import { type Index, isPage } from "../index/pages.ts";
import { listFile, retireFile } from "../objects.ts";
import type { Draft, Snapshot } from "../snapshot.ts";
import { appendToChangelog, isChangelogEntry, narrowChangelogEntry, removeFromChangelog } from "./changelog.ts";

export function layerIndex(job: string): Index<Layer, LayerPage> {
  return {
    folder: `jobs/${job}/index`,
    roots: (snapshot) => [...snapshot.all("layerPage", job), ...snapshot.all("layer", job)],
    get: (snapshot, id) => snapshot.get("layer", id, job) ?? snapshot.get("layerPage", id, job),
    inherit(page, layer) {
      const ranges = intersect(layer.ranges, page.ranges);
      return size(ranges) === size(layer.ranges) ? layer : { ...layer, ranges, cut: true };
    },
    add: (draft, layer) => keepOrRetire(draft, job, layer),
    remove(draft, layer) {
      if (isPage(layer)) draft.delete("layerPage", layer.id, job);
      else draft.delete("layer", layer.id, job);
    },
  };
}

/** A page stays even with no times left, until it has been unpacked and the files below it retired. */
function keepOrRetire(draft: Draft, job: string, layer: Layer): void {
  if (isPage<LayerPage>(layer)) {
    draft.put("layerPage", layer.id, layer, job);
  } else if (layer.ranges.length > 0) {
    draft.put("layer", layer.id, layer, job);
  } else {
    draft.delete("layer", layer.id, job);
    retireFile(draft, layer.file);
  }
}

/** All that makes up a job's results: its Parquet files, the pages that sum up the older ones, and its changelog. */
export function layersIn(snapshot: Snapshot, job: string): Layer[] {
  const all = [...layerIndex(job).roots(snapshot), ...snapshot.all("changelog", job)];
  return all.filter(({ ranges }) => ranges.length > 0);
}

/** A layer as a later snapshot has it, if that still does. */
export function layerNow(snapshot: Snapshot, job: string, { id }: Layer): Layer | undefined {
  return layerIndex(job).get(snapshot, id) ?? snapshot.get("changelog", id, job);
}

/** Removes these times from some layers. No file is rewritten, and a layer with no times left is retired. */
export function cutLayers(draft: Draft, job: string, layers: readonly Layer[], times: Ranges): void {
  for (const layer of layers.filter(({ ranges }) => overlaps(ranges, times))) {
    const ranges = subtract(layer.ranges, times);
    if (isChangelogEntry(layer)) narrowChangelogEntry(draft, job, layer, ranges);
    else keepOrRetire(draft, job, { ...layer, ranges, cut: true });
  }
}

export function cutTable(draft: Draft, job: string, table: TableName, times: Ranges): void {
  const layers = layersIn(draft, job).filter((layer) => layer.table === table);
  cutLayers(draft, job, layers, times);
}

/** Lists all of a table under another job. Its files stay where they are in the store. */
export function moveTable(draft: Draft, from: string, to: string, table: TableName): void {
  for (const layer of layerIndex(from).roots(draft)) {
    if (layer.table !== table) continue;
    layerIndex(from).remove(draft, layer);
    layerIndex(to).add(draft, layer);
  }
  for (const entry of draft.all("changelog", from)) {
    if (entry.table !== table) continue;
    removeFromChangelog(draft, from, entry);
    appendToChangelog(draft, to, entry);
  }
}

export function listLayer(draft: Draft, job: string, layer: Layer): void {
  listFile(draft, layer.file);
  draft.put("layer", layer.id, layer, job);
}
