import { invalid } from "../base/errors.ts";
import { allUpstreamJobsOf, upstreamJobsOf } from "../operators/common/analysis/tree.ts";
import type { JobPlan } from "../operators/common/evaluation/evaluation.ts";
import { isMirror, type MirrorStep } from "../operators/mirror/step.ts";
import type { Step } from "../operators/step.ts";
import type { JobSpec } from "./job.ts";

/** A job whose rows are copied from another site. */
export type MirrorJob = JobSpec & { readonly plan: MirrorStep };

/** A config's jobs, with each moved after the jobs that it reads. It refuses a job that reads one which is not among them. */
export function inReadingOrder(jobs: readonly JobSpec[]): JobSpec[] {
  const listed = (reader: JobSpec, { name, version }: JobPlan): JobSpec => {
    const found = jobs.find((job) => job.name === name);
    if (found?.version === version) return found;
    throw invalid(
      found
        ? `Job "${reader.name}" reads a job "${name}" whose code differs from that of the one in the config.`
        : `Job "${reader.name}" reads the results of "${name}", which is not in the config.`,
      found ? "Define it once, and use that job in both places." : 'Add it to "jobs".',
    );
  };
  const upstreamFirst = (job: JobSpec): JobSpec[] => [
    ...upstreamJobsOf(job.plan).flatMap((upstream) => upstreamFirst(listed(job, upstream))),
    job,
  ];
  return [...new Set(jobs.flatMap(upstreamFirst))];
}

/** The mirrors of the other sites' tables that some plans read. They are jobs, though no config lists them. */
export function mirrorsIn(plans: readonly Step[]): MirrorJob[] {
  const byName = new Map<string, MirrorJob>();
  // A `results` step has the whole spec of its job, though planning needs only a part.
  for (const mirror of (plans.flatMap(upstreamJobsOf) as JobSpec[]).filter(isMirror)) {
    const known = byName.get(mirror.name) ?? mirror;
    if (known.version !== mirror.version)
      throw invalid(`Table "${mirror.name}" is declared in two ways.`, "Declare it once, and use that in both places.");
    byName.set(mirror.name, known);
  }
  return [...byName.values()];
}

/** The jobs that read a job's results. */
export function readersOf(job: JobPlan, jobs: readonly JobSpec[]): JobSpec[] {
  return jobs.filter(({ plan }) => upstreamJobsOf(plan).some(({ name }) => name === job.name));
}

/** Those, the jobs that read them, and so on, in the order of `jobs`. */
export function downstreamOf(job: JobPlan, jobs: readonly JobSpec[]): JobSpec[] {
  return jobs.filter(({ plan }) => allUpstreamJobsOf(plan).some(({ name }) => name === job.name));
}
