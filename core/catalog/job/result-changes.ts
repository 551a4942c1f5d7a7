import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import { overlaps, type Range, type Ranges, union } from "../../base/time/ranges.ts";
import type { ChangedTimes, ResultChanges } from "../entries.ts";
import type { Snapshot } from "../snapshot.ts";

// A job that other jobs read numbers each commit that changes its rows, and keeps a short list of when those rows were. To
// a reader, those numbers are what offsets are to a stream: its coverage says how many of the changes it includes.

const prefix = "job/";

/** Plans and coverages know each of their sources by a name. This is that of a job's results, which no stream can have. */
export function resultsSource(job: string): string {
  return prefix + job;
}

/** The job whose results a source is, or undefined for a stream. */
export function jobOfSource(source: string): string | undefined {
  return source.startsWith(prefix) ? source.slice(prefix.length) : undefined;
}

/** How many changes a job has numbered. Undefined if no job has ever read it. */
export function countResultChanges(snapshot: Snapshot, job: string): number | undefined {
  const changes = snapshot.get("job", job)?.changes;
  return changes && (changes.at(-1)?.to ?? 0);
}

/** The entries of a job's list that have any of the changes with these numbers. */
export function resultChangesIn(snapshot: Snapshot, job: string, numbers: Range): ResultChanges[] {
  return (snapshot.get("job", job)?.changes ?? []).filter(({ from, to }) => overlaps([{ from, to }], union([numbers])));
}

/** Adds a change to a job's list. If the list is then too long, two neighbours become one. */
export function withResultChange(list: readonly ResultChanges[], change: ChangedTimes): ResultChanges[] {
  const count = (list.at(-1)?.to ?? 0) + 1;
  const all = [...list, entryOf({ from: count - 1, to: count }, [change])];
  if (all.length <= limits.resultChangesMax) return all;
  // A merged entry makes a reader that has some of its changes redo them all. Few readers are far behind, so entries may
  // grow in proportion to their age.
  const costs = all.slice(1).map(({ to }, at) => (to - (all[at]?.from ?? 0)) / (count - to + 1));
  const at = costs.indexOf(Math.min(...costs));
  const pair = all.slice(at, at + 2);
  return all.toSpliced(at, 2, entryOf({ from: pair[0]?.from ?? 0, to: pair[1]?.to ?? 0 }, pair));
}

function entryOf(numbers: Range, changes: readonly ChangedTimes[]): ResultChanges {
  const coarse = (field: keyof ChangedTimes): Ranges =>
    coarsenRanges(union(...changes.map((change) => change[field] ?? [])), limits.timeBucketsMax);
  const byErasure = changes.some((change) => change.byErasure?.length) && { byErasure: coarse("byErasure") };
  return { ...numbers, times: coarse("times"), byRecords: coarse("byRecords"), ...byErasure };
}
