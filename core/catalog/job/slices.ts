import { intersect, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { Slice } from "../entries.ts";

/** Changes the slices at some times, and merges neighbours that are then alike. */
export function changeSlices(
  slices: readonly Slice[],
  times: Ranges,
  change: Partial<Pick<Slice, "version" | "coverage">>,
): Slice[] {
  const changed = (slice: Slice): Slice => {
    if (change.coverage === undefined) return { ...slice, ...change };
    const published = change.coverage === null ? (slice.coverage ?? slice.published) : undefined;
    return { ...slice, ...change, published };
  };
  const pieces = slices.flatMap((slice) => [
    ...subtract([slice], times).map((range) => ({ ...slice, ...range })),
    ...intersect([slice], times).map((range) => ({ ...changed(slice), ...range })),
  ]);
  const merged: Slice[] = [];
  for (const piece of pieces.sort((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    const isAlike =
      last?.version === piece.version &&
      last.coverage?.stamp === piece.coverage?.stamp &&
      last.published?.stamp === piece.published?.stamp;
    if (last && isAlike) merged[merged.length - 1] = { ...last, to: piece.to };
    else merged.push(piece);
  }
  return merged;
}

/** Whether no refresh has published anything for a slice yet. A new job's one slice has a coverage of stamp 0. */
export function isNeverComputed({ coverage }: Pick<Slice, "coverage">): boolean {
  return coverage?.stamp === 0;
}

export function neverComputedTimes(slices: readonly Slice[]): Ranges {
  return union(slices.filter(isNeverComputed));
}

/** The times at which two lists of a job's slices differ in version or coverage. */
export function timesThatDiffer(before: readonly Slice[], after: readonly Slice[]): Ranges {
  if (before === after) return [];
  const differs = (a: Slice, b: Slice): boolean => a.version !== b.version || a.coverage?.stamp !== b.coverage?.stamp;
  return union(...before.map((slice) => intersect([slice], union(after.filter((other) => differs(slice, other))))));
}
