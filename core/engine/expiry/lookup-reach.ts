import { allTime, intersect, type Ranges, since, union, widen } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { jobOfSource } from "../../catalog/job/result-changes.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { bucketsIn, streamIn } from "../../catalog/stream/read.ts";
import { wholeWindows } from "../../operators/common/analysis/output-windows.ts";
import { affectedBy, inputTimes } from "../../operators/common/analysis/reach.ts";
import { inputsOf, readsCurrentRowsOf, streamsOf } from "../../operators/common/analysis/tree.ts";
import { fromFirstOn, tableNameOf } from "../../operators/lookup/analysis.ts";
import type { Step } from "../../operators/step.ts";

/** The earliest time at which any of some jobs may yet look a table up: for a new record, or in a re-run. */
export function earliestLookup(snapshot: Snapshot, table: string, jobs: readonly JobSpec[]): number {
  return Math.min(
    ...jobs.map((job) => {
      const entry = jobIn(snapshot, job);
      const computable = affectedBy(job.plan, (source) => timesWithRows(snapshot, job.plan, source), entry);
      const output = intersect(wholeWindows(job.plan, computable), since(entry.keptFrom));
      return earliestIn(job.plan, table, output, entry.extents);
    }),
  );
}

/** The times at which a source has rows, or is expected to get some. A table that is only looked up adds none. */
function timesWithRows(snapshot: Snapshot, plan: Step, source: string): Ranges {
  const job = jobOfSource(source);
  if (job !== undefined) return since(snapshot.get("job", job)?.keptFrom ?? allTime.from);
  if (streamsOf(plan).some(({ name, table }) => name === source && table))
    return readsCurrentRowsOf(plan, source) ? [allTime] : [];
  const { frontier, holes } = streamIn(snapshot, source);
  return fromFirstOn(
    union(
      bucketsIn(snapshot, source),
      holes.map(({ times }) => times),
      since(frontier),
    ),
  );
}

function earliestIn(step: Step, table: string, output: Ranges, extents: Extents): number {
  const looksUp = step.kind === "lookup" && tableNameOf(step) === table;
  const own = looksUp ? widen(output, step.lagMs ?? 0, 0)[0]?.from : undefined;
  const times = inputTimes(step, output, extents);
  return Math.min(
    own ?? Infinity,
    ...inputsOf(step).map((input, at) => earliestIn(input, table, times[at] ?? [], extents)),
  );
}
