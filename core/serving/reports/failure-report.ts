import { formatInstant } from "../../base/time/instant.ts";
import type { FailureEntry } from "../../catalog/entries.ts";
import { byPartition, parsePartitionKey } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import type { FailureStatus } from "./reports.ts";

/** How many unreachable partitions a report names. The rest are only counted. */
const partitionsShown = 5;

function report(notes: readonly FailureEntry[], retrying: boolean): FailureStatus[] {
  return notes
    .toSorted((a, b) => a.since - b.since)
    .map(({ doing, since, message }) => ({ doing, since: formatInstant(since), message, retrying }));
}

export function jobFailures(snapshot: Snapshot, job: string, retrying: boolean): FailureStatus[] {
  return report(snapshot.all("failure", job), retrying);
}

/** What runs have noted, and the parts of the log that the last checkpoint couldn't reach. */
export function streamFailures(snapshot: Snapshot, stream: string, retrying: boolean): FailureStatus[] {
  const { partitions, upstream, recovery } = streamIn(snapshot, stream);
  // One try at a backlog lasts until all of it is read, so progress since the note is what shows that it works again.
  const hasRecovered = ({ doing, notedAt }: FailureEntry): boolean =>
    doing.startsWith("reading the backlog") && recovery !== undefined && recovery.at > notedAt;
  const failures = report(
    snapshot.all("failure", stream).filter((note) => !hasRecovered(note)),
    retrying,
  );

  const unreachable = byPartition(partitions).filter(([, partition]) => partition.unreachable);
  const message = unreachable[0]?.[1].unreachable?.reason;
  if (message !== undefined) {
    const shown = unreachable.slice(0, partitionsShown).map(([key]) => parsePartitionKey(key).partition);
    const more = unreachable.length > shown.length ? ` and ${unreachable.length - shown.length} more` : "";
    const doing = `reading partition${shown.length > 1 ? "s" : ""} ${shown.join(", ")}${more} of "${stream}"`;
    failures.push({ doing, since: null, message, retrying });
  }
  if (upstream?.down !== undefined)
    failures.push({ doing: `reading "${stream}" from its site`, since: null, message: upstream.down, retrying });
  return failures;
}
