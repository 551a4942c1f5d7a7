import type { JobSpec } from "../../../builder/job.ts";
import type { JobEntry } from "../../../catalog/entries.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import { storedPlanOf } from "../../../engine/versions.ts";
import { allStreamsOf, allUpstreamJobsOf } from "../../../operators/common/analysis/tree.ts";
import type { Step } from "../../../operators/step.ts";

/** A job or view that the catalog has results of, and that reads a stream by itself or through other jobs. */
export interface Reader {
  readonly name: string;
  readonly version: string;
  /** Without its code, this is the stored plan, which is enough to follow times and columns. */
  readonly plan: Step;
  /** Set if this process has the code of its current version. */
  readonly code: JobSpec | undefined;
}

/** Each comes after the jobs that it reads. */
export function readersOfStream(snapshot: Snapshot, stream: string, known: readonly JobSpec[]): Reader[] {
  const all = snapshot.ids("job").map((name) => {
    const version = snapshot.get("job", name)?.version ?? "";
    const code = known.find((job) => job.name === name && job.version === version);
    return { name, version, plan: code?.plan ?? storedPlanOf(snapshot, name), code };
  });
  return all
    .filter(({ plan }) => allStreamsOf(plan).some(({ name }) => name === stream))
    .sort((a, b) => allUpstreamJobsOf(a.plan).length - allUpstreamJobsOf(b.plan).length);
}

/** A stored plan lacks the columns by which saved partials are found, so it is taken to have none. */
export function entryToPlanBy(entry: JobEntry, { code }: Reader): JobEntry {
  return code ? entry : { ...entry, saved: undefined };
}
