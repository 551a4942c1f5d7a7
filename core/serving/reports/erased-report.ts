import type { Snapshot } from "../../catalog/snapshot.ts";
import { erasedValuesOf } from "../../catalog/stream/erased-values.ts";
import { countErased, unfinishedErasures } from "../../catalog/stream/erasures.ts";
import type { ErasedStatus } from "./reports.ts";

/** The part of a stream's reports that says what has been erased. It is empty if nothing has. */
export function erasedReport(snapshot: Snapshot, stream: string): { readonly erased?: ErasedStatus } {
  const values = erasedValuesOf(snapshot, stream);
  if (!values) return {};
  const { accepted, rejected, tombstones } = countErased(snapshot, stream);
  return {
    erased: {
      values: values.hashes,
      removed: values.isCountLost ? null : accepted + rejected + tombstones,
      dropped: values.dropped,
      unfinished: unfinishedErasures(snapshot, stream).length,
    },
  };
}
