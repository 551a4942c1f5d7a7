import { overlaps, type Ranges, subtract } from "../../base/time/ranges.ts";
import type { Layer, TableName } from "../entries.ts";
import { listFile, retireFile } from "../objects.ts";
import type { Draft } from "../snapshot.ts";

/** Removes these times from some layers. No file is rewritten, and a layer with no times left is retired. */
export function cutLayers(draft: Draft, job: string, layers: readonly Layer[], times: Ranges): void {
  for (const layer of layers.filter(({ ranges }) => overlaps(ranges, times))) {
    const ranges = subtract(layer.ranges, times);
    if (ranges.length > 0) {
      draft.put("layer", layer.id, { ...layer, ranges, cut: true }, job);
    } else {
      draft.delete("layer", layer.id, job);
      retireFile(draft, layer.file);
    }
  }
}

export function cutTable(draft: Draft, job: string, table: TableName, times: Ranges): void {
  const layers = draft.all("layer", job).filter((layer) => layer.table === table);
  cutLayers(draft, job, layers, times);
}

export function listLayer(draft: Draft, job: string, layer: Layer): void {
  listFile(draft, layer.file);
  draft.put("layer", layer.id, layer, job);
}
