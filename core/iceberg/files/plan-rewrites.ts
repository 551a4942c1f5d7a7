import { limits } from "../../base/limits.ts";
import type { DataFile } from "../state.ts";

/** Past this share of deleted rows, a file costs its readers more than writing it again costs us. */
const deletedShareMax = 1 / 3;

/**
 * The sets of files to write again as one. Small files are merged only with others of like size, so a row is copied a few
 * times in all, and not at each publication. To `purge` is to leave no deleted row in any file.
 */
export function planRewrites(files: readonly DataFile[], mergeBytesMax: number, purge: boolean): DataFile[][] {
  const bySize = new Map<number, DataFile[]>();
  const isSmall = (data: DataFile): boolean =>
    liveRows(data) < limits.layerRowsMax / 2 && data.file.bytes < mergeBytesMax / limits.compactionFanIn;
  for (const data of files.filter(isSmall)) {
    const sizeClass = Math.floor(Math.log(liveRows(data)) / Math.log(limits.compactionFanIn));
    bySize.set(sizeClass, [...(bySize.get(sizeClass) ?? []), data]);
  }
  const merges = [...bySize.values()].flatMap(fullSets);
  const merged = new Set(merges.flat());
  const isWorn = ({ rows, deletes }: DataFile): boolean => (deletes?.rows ?? 0) > (purge ? 0 : rows * deletedShareMax);
  return [...merges, ...files.filter((data) => !merged.has(data) && isWorn(data)).map((data) => [data])];
}

function liveRows({ rows, deletes }: DataFile): number {
  return rows - (deletes?.rows ?? 0);
}

/** Divides files into sets of neighbours in time, and leaves out those that don't fill one. */
function fullSets(files: readonly DataFile[]): DataFile[][] {
  const sorted = files.toSorted((a, b) => a.times.to - b.times.to);
  const size = limits.compactionFanIn;
  return Array.from({ length: Math.floor(sorted.length / size) }, (_, at) => sorted.slice(at * size, (at + 1) * size));
}
