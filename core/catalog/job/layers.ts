import { overlaps, type Ranges, subtract } from "../../base/time/ranges.ts";
import type { Layer, TableName } from "../entries.ts";
import { listFile, retireFile } from "../objects.ts";
import type { Draft, Snapshot } from "../snapshot.ts";
import { isChangelogEntry, narrowChangelogEntry } from "./changelog.ts";

/** All that makes up a job's results: its Parquet files, and its changelog. */
export function layersIn(snapshot: Snapshot, job: string): Layer[] {
  return [...snapshot.all("layer", job), ...snapshot.all("changelog", job).filter(({ ranges }) => ranges.length > 0)];
}

/** A layer as a later snapshot has it, if that still does. */
export function layerNow(snapshot: Snapshot, job: string, { id }: Layer): Layer | undefined {
  return snapshot.get("layer", id, job) ?? snapshot.get("changelog", id, job);
}

/** Removes these times from some layers. No file is rewritten, and a layer with no times left is retired. */
export function cutLayers(draft: Draft, job: string, layers: readonly Layer[], times: Ranges): void {
  for (const layer of layers.filter(({ ranges }) => overlaps(ranges, times))) {
    const ranges = subtract(layer.ranges, times);
    if (isChangelogEntry(layer)) {
      narrowChangelogEntry(draft, job, layer, ranges);
    } else if (ranges.length > 0) {
      draft.put("layer", layer.id, { ...layer, ranges, cut: true }, job);
    } else {
      draft.delete("layer", layer.id, job);
      retireFile(draft, layer.file);
    }
  }
}

export function cutTable(draft: Draft, job: string, table: TableName, times: Ranges): void {
  const layers = layersIn(draft, job).filter((layer) => layer.table === table);
  cutLayers(draft, job, layers, times);
}

export function listLayer(draft: Draft, job: string, layer: Layer): void {
  listFile(draft, layer.file);
  draft.put("layer", layer.id, layer, job);
}
