import { fingerprint } from "../../../base/fingerprint.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import { vanishedTimes } from "../../../catalog/stream/holes.ts";
import { streamIn } from "../../../catalog/stream/read.ts";
import type { Step } from "../../step.ts";
import { sourcesOf } from "./tree.ts";

/**
 * A fingerprint of which of a plan's records have expired or been lost. Processes that share one piece of work compare
 * it, to be sure that they can read the same records.
 */
export function vanishedMark(snapshot: Snapshot, plan: Step): string {
  const gone = sourcesOf(plan).map((name) => [
    streamIn(snapshot, name).expired.accepted,
    vanishedTimes(snapshot, name),
  ]);
  return fingerprint(JSON.stringify(gone));
}
