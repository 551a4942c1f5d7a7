import { invalid } from "../../base/errors.ts";
import { rowsWithin } from "../../base/time/buckets.ts";
import { formatInstant, formatRange } from "../../base/time/instant.ts";
import { allTime, hull, intersect, overlaps, type Range, type Ranges, since, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunBasis, RerunReport } from "../../catalog/cluster/entries.ts";
import type { Hole } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { jobOfSource } from "../../catalog/job/result-changes.ts";
import { sealedTimes, sealedTo } from "../../catalog/job/seal.ts";
import { countOffsets, offsetsOf } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { sourceBuckets } from "../../catalog/source-buckets.ts";
import { expiredHistory, vanishedTimes } from "../../catalog/stream/holes.ts";
import { archivedIn, bucketsIn, countSegments, streamIn } from "../../catalog/stream/read.ts";
import { wholeWindows } from "../../operators/common/analysis/output-windows.ts";
import { reachOf } from "../../operators/common/analysis/reach.ts";
import { processesOf, sourcesOf } from "../../operators/common/analysis/tree.ts";
import { divide, storedRowCounter } from "../compute/chunks.ts";
import { unsavedReason } from "../expiry/unsaved-reason.ts";
import { checkFitsSeal } from "../seal/check-new-code.ts";
import { affectedByVanished, needingVanished } from "../staleness.ts";
import { currentCoverage, extentOf } from "../status.ts";
import { divideForFleet } from "./fleet-chunks.ts";
import { planCallTimes } from "./plan-calls.ts";
import { rerunTimes } from "./rerun-times.ts";

export interface RerunPlan extends Pick<RerunBasis, "times" | "chunks" | "report"> {
  /** By stream, the skipped holes within its reach. A real run reads them first. */
  readonly skipped: ReadonlyMap<string, readonly Hole[]>;
}

/**
 * What a re-run of a range computes and reads. The dry run and the real one share it. Each chunk takes at most `rowsMax`
 * input rows, and there are enough of them to keep some `workers` busy, as far as the range can be divided.
 */
export function planRerun(snapshot: Snapshot, job: JobSpec, range: Range, rowsMax: number, workers = 0): RerunPlan {
  const { plan } = job;
  const entry = jobIn(snapshot, job);
  const times = intersect(rerunTimes(snapshot, job, range), since(entry.keptFrom));
  checkFitsSeal(snapshot, job);
  const called = planCallTimes(snapshot, job, { range, times, coverage: currentCoverage(snapshot, job) });
  checkCanRerun(snapshot, job, times, called.from);

  const countRows = storedRowCounter(snapshot, plan, entry.extents);
  const chunks =
    workers > 0 ? divideForFleet(plan, times, countRows, rowsMax, workers) : divide(plan, times, countRows, rowsMax);
  const reach = [...reachOf(plan, times, entry.extents)];
  const reads = called === allTime ? reach : [...reachOf(plan, times, entry.extents, [called])];
  return {
    times,
    chunks: chunks.map((chunk) => ({ times: chunk, rows: Math.ceil(countRows(chunk)) })),
    skipped: new Map(reach.map(([stream, ranges]) => [stream, skippedHoles(snapshot, stream, ranges)])),
    report: {
      ...formatRange(rangeToShow(times, extentOf(snapshot, plan, entry), range)),
      ...(overlaps(times, sealedTimes(entry)) && { sealedTo: formatInstant(sealedTo(entry)) }),
      reads: reads.map(([stream, ranges]) => describeRead(snapshot, stream, ranges, range)),
    },
  };
}

/** Refuses times whose input has expired or been lost, and a range in which the job keeps no results. */
function checkCanRerun(snapshot: Snapshot, job: JobSpec, times: Ranges, callsFrom: number): void {
  const { plan } = job;
  const entry = jobIn(snapshot, job);
  const options = { extents: entry.extents, history: expiredHistory(snapshot) };
  const isFromFirstRecord = callsFrom === allTime.from;
  const gone = isFromFirstRecord
    ? intersect(times, affectedByVanished(snapshot, plan, entry, options)).at(-1)
    : goneBesideSavedCalls(snapshot, job, times, callsFrom).at(-1);
  // A re-run from the first record replaces all of the saved calls, which have the only copy of records that are gone.
  const wouldLoseCalls =
    isFromFirstRecord &&
    processesOf(plan).some((step) => sourcesOf(step).some((name) => vanishedTimes(snapshot, name).length > 0));
  if (gone?.to === allTime.to || wouldLoseCalls) {
    const advice =
      processesOf(plan).length > 0
        ? 'A new version with onChange: "rebuild" computes them from the records of its saved calls. If its steps have keys and a run has had this code, a later range can be re-run with --from.'
        : unsavedReason(snapshot, job);
    throw invalid(
      `"${job.name}" depends on all of its input, and some has expired or been lost, so it can't be re-run.`,
      `The results were left as they are.${advice ? ` ${advice}` : ""}`,
    );
  }
  if (gone || times.length === 0) {
    const from = formatInstant(gone?.to ?? entry.keptFrom);
    throw invalid(
      gone
        ? `Input of "${job.name}" before ${from} has expired or been lost, so its results there can't be computed again.`
        : `"${job.name}" keeps no results before ${from}.`,
      gone && gone.to >= (times.at(-1)?.to ?? gone.to)
        ? "Choose a later range. The results were left as they are."
        : `Run it again with --from ${from}.`,
    );
  }
}

/** The output times that a re-run can't have, though the saved calls give it the state before `callsFrom`. */
function goneBesideSavedCalls(snapshot: Snapshot, job: JobSpec, times: Ranges, callsFrom: number): Ranges {
  const entry = jobIn(snapshot, job);
  const inInputs = processesOf(job.plan).map(({ input }) => needingVanished(snapshot, input, entry));
  return union(
    intersect(times, needingVanished(snapshot, job.plan, entry)),
    wholeWindows(job.plan, intersect(since(callsFrom), union(...inInputs))),
  );
}

function skippedHoles(snapshot: Snapshot, stream: string, times: Ranges): Hole[] {
  return streamIn(snapshot, stream).holes.filter((hole) => hole.kind === "skipped" && overlaps([hole.times], times));
}

/** About how many of a stream's records at some times each tier gives. */
function describeRead(
  snapshot: Snapshot,
  stream: string,
  times: Ranges,
  requested: Range,
): RerunReport["reads"][number] {
  const job = jobOfSource(stream);
  if (job !== undefined) {
    const buckets = sourceBuckets(snapshot, stream);
    const range = formatRange(rangeToShow(times, union(buckets), requested));
    const archiveRows = Math.round(rowsWithin(buckets, times));
    return { stream: job, ...range, archiveRows, segments: 0, logRows: 0, skippedOffsets: 0 };
  }
  const segments = archivedIn(snapshot, stream).filter((segment) => overlaps(segment.times, times));
  const inArchive = segments.flatMap((segment) => segment.times);
  const inLog = snapshot.all("read", stream).flatMap((batch) => batch.times);
  return {
    stream,
    ...formatRange(rangeToShow(times, union(bucketsIn(snapshot, stream)), requested)),
    archiveRows: Math.round(rowsWithin(inArchive, times)),
    segments: countSegments(segments),
    logRows: Math.round(rowsWithin(inLog, times)),
    skippedOffsets: countOffsets(offsetsOf(skippedHoles(snapshot, stream, times))),
  };
}

/** One range that covers some times, or `requested` if there are none. An open end is shown as the end of the data. */
function rangeToShow(times: Ranges, data: Ranges, requested: Range): Range {
  const { from, to } = hull(times)[0] ?? requested;
  return {
    from: from === allTime.from ? (data[0]?.from ?? from) : from,
    to: to === allTime.to ? (data.at(-1)?.to ?? to) : to,
  };
}
