import { intersect, type Ranges, since, subtract, union, until } from "../../../base/time/ranges.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import { resultsSource } from "../../../catalog/job/result-changes.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { StreamTimes } from "../../../catalog/stream/coverage.ts";
import { expiredHistory, vanishedTimes } from "../../../catalog/stream/holes.ts";
import { needingVanished } from "../../../engine/staleness.ts";
import { toWindowEdges } from "../../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../../operators/common/analysis/reach.ts";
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
): Map<Reader, ErasureReach> {
  const touchedIn = new Map([[stream, times]]);
  const expiredIn = new Map([[stream, vanishedTimes(snapshot, stream)]]);
  const history: StreamTimes = (table) => (table === stream ? expiredHistory(snapshot)(table) : []);
  const reach = new Map<Reader, ErasureReach>();
  for (const reader of readers) {
    const { name, plan } = reader;
    const entry = entryToPlanBy(jobIn(snapshot, reader), reader);
    const { extents, keptFrom, gaps } = entry;
    const touched = toWindowEdges(
      plan,
      affectedBy(plan, (source) => touchedIn.get(source) ?? [], { extents }),
    );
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

/** The times that are computed again. */
export function recomputedTimes(snapshot: Snapshot, reader: Reader, { touched, frozen }: ErasureReach): Ranges {
  return intersect(subtract(touched, frozen), since(jobIn(snapshot, reader).keptFrom));
}
