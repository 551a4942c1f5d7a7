import type { Snapshot } from "../../catalog/snapshot.ts";
import { erasedValuesOf } from "../../catalog/stream/erased-values.ts";
import { erasuresOf, unfinishedErasures } from "../../catalog/stream/erasures.ts";
import { sumCounts } from "../../catalog/stream/read.ts";
import type { ErasedStatus } from "./reports.ts";

/** The part of a stream's reports that says what has been erased. It is empty if nothing has. */
export function erasedReport(snapshot: Snapshot, stream: string): { readonly erased?: ErasedStatus } {
  const values = erasedValuesOf(snapshot, stream);
  if (!values) return {};
  const { accepted, rejected, tombstones } = sumCounts(erasuresOf(snapshot, stream).map(({ removed }) => removed));
  return {
    erased: {
      values: values.hashes,
      removed: accepted + rejected + tombstones,
      dropped: values.dropped,
      unfinished: unfinishedErasures(snapshot, stream).length,
    },
  };
}
