import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { rowsWithin } from "../../base/time/buckets.ts";
import { formatInstant, formatRange } from "../../base/time/instant.ts";
import { allTime, hull, intersect, overlaps, type Range, type Ranges, since, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunBasis } from "../../catalog/cluster/entries.ts";
import type { Hole } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import { countOffsets, offsetsOf } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { vanishedTimes } from "../../catalog/streams/holes.ts";
import { bucketsIn, streamIn } from "../../catalog/streams/read.ts";
import { wholeWindows } from "../../operators/common/analysis/output-windows.ts";
import { affectedBy, reachOf } from "../../operators/common/analysis/reach.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import { divide, rowCounter } from "../compute/chunks.ts";
import { extentOf } from "../status.ts";

export interface RerunPlan extends Pick<RerunBasis, "times" | "chunks" | "report"> {
  readonly skipped: ReadonlyMap<string, readonly Hole[]>;
}

/** The dry run and the real one share this. It refuses a range whose input is gone. */
export function planRerun(snapshot: Snapshot, job: JobSpec, range: Range, rowsMax: number, chunksMin = 1): RerunPlan {
  const { plan } = job;
  const entry = jobIn(snapshot, job);
  const times = intersect(wholeWindows(plan, [range]), since(entry.keptFrom));
  const gone = intersect(
    times,
    affectedBy(plan, (stream) => vanishedTimes(snapshot, stream), entry),
  ).at(-1);
  if (gone?.to === allTime.to) {
    throw invalid(
      `"${job.name}" depends on all of its input, and some has expired or been lost, so it can't be re-run.`,
      `The results were left as they are.${processesOf(plan).length > 0 ? ' A new version with onChange: "rebuild" computes them from the records of its saved calls.' : ""}`,
    );
  }
  if (gone || times.length === 0) {
    const from = formatInstant(gone?.to ?? entry.keptFrom);
    throw invalid(
      gone
        ? `Input of "${job.name}" before ${from} has expired or been lost, so its results there can't be computed again.`
        : `"${job.name}" keeps no results before ${from}.`,
      gone?.to === times.at(-1)?.to
        ? "Choose a later range. The results were left as they are."
        : `Run it again with --from ${from}.`,
    );
  }
  const countRows = rowCounter(plan, entry.extents, (stream) => bucketsIn(snapshot, stream));
  const reach = [...reachOf(plan, times, entry.extents)];
  const skippedIn = (stream: string, ranges: Ranges): Hole[] =>
    streamIn(snapshot, stream).holes.filter((hole) => hole.kind === "skipped" && overlaps([hole.times], ranges));
  // An open end is shown as the end of the data.
  const shown = (ranges: Ranges, extent: Ranges): Range => {
    const [{ from, to } = range] = hull(ranges);
    return {
      from: from === allTime.from ? (extent[0]?.from ?? from) : from,
      to: to === allTime.to ? (extent.at(-1)?.to ?? to) : to,
    };
  };
  const reads = reach.map(([stream, ranges]) => {
    const segments = snapshot.all("segment", stream).filter((segment) => overlaps(segment.times, ranges));
    return {
      stream,
      ...formatRange(shown(ranges, union(bucketsIn(snapshot, stream)))),
      archiveRows: Math.round(
        rowsWithin(
          segments.flatMap((segment) => segment.times),
          ranges,
        ),
      ),
      segments: segments.length,
      logRows: Math.round(
        rowsWithin(
          snapshot.all("read", stream).flatMap((batch) => batch.times),
          ranges,
        ),
      ),
      skippedOffsets: countOffsets(offsetsOf(skippedIn(stream, ranges))),
    };
  });
  return {
    times,
    chunks: divide(
      plan,
      times,
      countRows,
      Math.min(rowsMax, Math.max(countRows(times) / chunksMin, limits.rerunChunkRowsMin)),
    ).map((chunk) => ({
      times: chunk,
      rows: Math.ceil(countRows(chunk)),
    })),
    skipped: new Map(reach.map(([stream, ranges]) => [stream, skippedIn(stream, ranges)])),
    report: { ...formatRange(shown(times, extentOf(snapshot, plan, entry))), reads },
  };
}
