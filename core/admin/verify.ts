import type { Progress } from "../base/progress.ts";
import { withRetries } from "../base/supervise.ts";
import { type Ranges, union } from "../base/time/ranges.ts";
import { listedFiles } from "../catalog/objects.ts";
import type { Project } from "../scheduler/run.ts";
import type { Runtime } from "../storage/runtime.ts";
import { Task } from "../storage/task.ts";
import { checkObjects } from "./check-objects.ts";
import { checkLogTier, checkTiling } from "./check-offsets.ts";
import { checkResults } from "./check-results.ts";
import type { Finding } from "./finding.ts";
import type { JobVerdict, VerifyReport } from "./reports.ts";

export interface VerifyOrder {
  readonly repair: boolean;
  readonly signal: AbortSignal;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

type Survey = Pick<VerifyReport, "objects" | "bytes" | "jobs"> & { readonly findings: readonly Finding[] };

/** Mending objects lets the results over them be checked, and those may need a round of their own. */
const repairRoundsMax = 2;

/** The faults that it reports are always those of a check that came after the last repair. */
export async function verify(runtime: Runtime, project: Project, order: VerifyOrder): Promise<VerifyReport> {
  const { signal } = order;
  const repairs: VerifyReport["repairs"][number][] = [];
  for (let round = 0; ; round++) {
    const { findings, ...checked } = await withRetries(runtime, "verifying", signal, () =>
      Task.run(runtime, signal, (task) => survey(task, project, order)),
    );
    if (!order.repair || round === repairRoundsMax || !findings.some(({ repair }) => repair)) {
      const faults = findings.map(({ kind, source, problem, remedy }) => ({ kind, source, problem, remedy }));
      return { ok: faults.length === 0, ...checked, faults, repairs };
    }
    for (const { kind, source, problem, repair } of findings) {
      if (!repair) continue;
      const outcome = await withRetries(runtime, `repairing "${source}"`, signal, () => repair(signal));
      repairs.push({ kind, source, problem, outcome });
    }
  }
}

/** One snapshot's faults, with those of streams first, since results are computed from them. */
async function survey(task: Task, project: Project, { onProgress }: VerifyOrder): Promise<Survey> {
  const snapshot = await task.snapshot();
  const files = listedFiles(snapshot);
  const findings: Finding[] = [];
  for (const stream of project.streams)
    findings.push(...checkTiling(snapshot, stream), ...(await checkLogTier(task, snapshot, stream)));
  let done = 0;
  const onFetched = (): void => onProgress?.({ task: "Checking objects", done: ++done, total: files.length });
  for (const finding of await checkObjects(task, snapshot, project, onFetched)) findings.push(finding);

  const unreadable = (name: string): Ranges =>
    union(findings.flatMap((finding) => (finding.source === name ? finding.unreadable : [])));
  const jobs: JobVerdict[] = [];
  await withoutCache(task, async (uncached) => {
    for (const job of project.jobs) {
      const results = await uncached.scoped(() => checkResults(uncached, snapshot, job, unreadable, task.runtime));
      jobs.push(results.verdict);
      findings.push(...results.findings);
      onProgress?.({ task: "Checking results", done: jobs.length, total: project.jobs.length });
    }
  });
  return { objects: files.length, bytes: files.reduce((sum, { bytes }) => sum + bytes, 0), jobs, findings };
}

/** Runs a task that downloads every file that it reads. The outer task keeps the sweeper from those files. */
function withoutCache({ runtime, signal }: Task, work: (task: Task) => Promise<void>): Promise<void> {
  return runtime.files.withEmptyCache((files) => Task.run({ ...runtime, files }, signal, work));
}
