import { intersect, type Ranges, since, subtract, union, until } from "../../../base/time/ranges.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import { jobOfSource, resultsSource } from "../../../catalog/job/result-changes.ts";
import { sealedTimesIn } from "../../../catalog/job/seal.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { StreamTimes } from "../../../catalog/stream/coverage.ts";
import { expiredHistory, vanishedTimes } from "../../../catalog/stream/holes.ts";
import { needingVanished } from "../../../engine/staleness.ts";
import { toWindowEdges } from "../../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../../operators/common/analysis/reach.ts";
import { readsAdjustmentsOf } from "../../../operators/common/analysis/tree.ts";
import { entryToPlanBy, type Reader } from "./readers.ts";

/** The output times of one job that an erasure concerns. */
export interface ErasureReach {
  /** Those that the removed records can have affected. */
  readonly touched: Ranges;
  /** Those that may include records with an erased value, and have input that has expired or been lost. */
  readonly expired: Ranges;
  /** Those whose rows no refresh can be relied on to rid of such records. */
  readonly frozen: Ranges;
}

/** `readers` are in reading order, and `times` cover the event times of the removed records. */
export function planReach(
  snapshot: Snapshot,
  readers: readonly Reader[],
  stream: string,
  times: Ranges,
  changesSealed: boolean,
): Map<Reader, ErasureReach> {
  const touchedIn = new Map([[stream, times]]);
  const expiredIn = new Map([[stream, vanishedTimes(snapshot, stream)]]);
  const history: StreamTimes = (table) => (table === stream ? expiredHistory(snapshot)(table) : []);
  const reach = new Map<Reader, ErasureReach>();
  for (const reader of readers) {
    const { name, plan } = reader;
    const entry = entryToPlanBy(jobIn(snapshot, reader), reader);
    const { extents, keptFrom, gaps } = entry;
    const touchedInput: StreamTimes = (source) => {
      const rows = touchedIn.get(source) ?? [];
      const job = jobOfSource(source);
      if (!changesSealed || job === undefined || !readsAdjustmentsOf(plan, job)) return rows;
      return union(rows, bookedAfter(snapshot, job, union(rows, expiredIn.get(source) ?? [])));
    };
    const touched = toWindowEdges(plan, affectedBy(plan, touchedInput, { extents }));
    const unchangeable = needingVanished(snapshot, plan, entry);
    // Nothing says whose the expired records were.
    const fromExpired = affectedBy(plan, (source) => expiredIn.get(source) ?? [], { extents, history });
    const expired = union(fromExpired, intersect(touched, unchangeable));
    touchedIn.set(resultsSource(name), touched);
    expiredIn.set(resultsSource(name), expired);
    reach.set(reader, {
      touched,
      expired,
      frozen: intersect(expired, union(unchangeable, gaps, until(keptFrom))),
    });
  }
  return reach;
}

/** The times at which adjustments to a job's rows at some times may have been booked. */
function bookedAfter(snapshot: Snapshot, job: string, times: Ranges): Ranges {
  const [sealed] = sealedTimesIn(snapshot, job);
  const [first] = times;
  return sealed && first && first.from < sealed.to ? [{ from: first.from, to: sealed.to + 1 }] : [];
}

/** The times that are computed again. */
export function recomputedTimes(snapshot: Snapshot, reader: Reader, { touched, frozen }: ErasureReach): Ranges {
  return intersect(subtract(touched, frozen), since(jobIn(snapshot, reader).keptFrom));
}
