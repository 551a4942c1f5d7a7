import type { Progress } from "../base/progress.ts";
import type { RetryContext } from "../base/supervise.ts";
import { withRetries } from "../base/supervise.ts";
import { type Ranges, union } from "../base/time/ranges.ts";
import { listedFiles } from "../catalog/objects.ts";
import type { RefreshContext } from "../engine/refresh/refresh.ts";
import type { OperatorStateContext } from "../operators/common/evaluation/operator-state.ts";
import type { Project } from "../scheduler/run.ts";
import type { RepairContext } from "../storage/archive/repair-segment.ts";
import type { CatalogTask, ScanTask, WriteTask } from "../storage/tasks/task.ts";
import { checkIcebergTables } from "./check-iceberg.ts";
import { checkObjects } from "./check-objects.ts";
import { checkLogTier, checkTiling } from "./check-offsets.ts";
import { checkPages } from "./check-pages.ts";
import { checkResults } from "./check-results.ts";
import { checkSeals } from "./check-seals.ts";
import type { Finding } from "./finding.ts";
import type { JobVerdict, VerifyReport } from "./reports.ts";

/** Verifying reads the archive, and its repairs archive and refresh. */
export interface VerifyContext extends RetryContext, RefreshContext, RepairContext, OperatorStateContext {}

export interface VerifyRequest {
  readonly repair: boolean;
  readonly signal: AbortSignal;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

type Survey = Pick<VerifyReport, "objects" | "bytes" | "jobs"> & { readonly findings: readonly Finding[] };

/** Mending a page lets the objects below it be checked, and mending those the results. Each may need a round. */
const repairRoundsMax = 3;

/**
 * Checks a project's offsets, objects and results, and repairs them if asked. It checks again after the last
 * repair.
 */
export async function verify(context: VerifyContext, project: Project, request: VerifyRequest): Promise<VerifyReport> {
  const { signal } = request;
  const repairs: VerifyReport["repairs"][number][] = [];
  const check = (): Promise<Survey> =>
    withRetries(context, "verifying", signal, () =>
      context.tasks.run(signal, (task) => survey(context, task, project, request)),
    );

  let latest = await check();
  const rounds = request.repair ? repairRoundsMax : 0;
  for (let round = 0; round < rounds; round++) {
    if (!latest.findings.some(({ repair }) => repair)) break;
    for (const { kind, source, problem, repair } of latest.findings) {
      if (!repair) continue;
      const outcome = await withRetries(context, `repairing "${source}"`, signal, () => repair(signal));
      repairs.push({ kind, source, problem, outcome });
    }
    latest = await check();
  }

  const { findings, ...checked } = latest;
  const faults = findings.map(({ kind, source, problem, remedy }) => ({ kind, source, problem, remedy }));
  return { ok: faults.length === 0, ...checked, faults, repairs };
}

/** One snapshot's faults, with those of streams first, since results are computed from them. */
async function survey(
  context: VerifyContext,
  task: ScanTask & CatalogTask,
  project: Project,
  { onProgress }: VerifyRequest,
): Promise<Survey> {
  const { snapshot, pages, findings } = await checkPages(context, task, await task.snapshot(), project);
  const files = [...listedFiles(snapshot), ...pages.map(({ file }) => file)];
  for (const stream of project.streams)
    findings.push(...checkTiling(snapshot, stream), ...(await checkLogTier(context, task, snapshot, stream)));
  let done = pages.length + findings.filter(({ kind }) => kind === "object").length;
  const onFetched = (): void => onProgress?.({ task: "Checking objects", done: ++done, total: files.length });
  for (const finding of await checkObjects(context, task, snapshot, project, onFetched)) findings.push(finding);
  findings.push(...(await checkIcebergTables(context, task, snapshot)));

  const unreadable = (name: string): Ranges =>
    union(findings.flatMap((finding) => (finding.source === name ? finding.unreadable : [])));
  const jobs: JobVerdict[] = [];
  await withoutCache(context, task.signal, async (uncached) => {
    for (const job of project.jobs) {
      const seals = await uncached.scoped(() => checkSeals(context, uncached, snapshot, job, unreadable(job.name)));
      findings.push(...seals.findings);
      const results = await uncached.scoped(() => checkResults(context, uncached, snapshot, job, unreadable));
      jobs.push({ ...results.verdict, ...(seals.checked > 0 && { sealsChecked: seals.checked }) });
      findings.push(...results.findings);
      onProgress?.({ task: "Checking results", done: jobs.length, total: project.jobs.length });
    }
  });
  return { objects: files.length, bytes: files.reduce((sum, { bytes }) => sum + bytes, 0), jobs, findings };
}

/** Runs a task that downloads every file that it reads. The outer task keeps the sweeper from those files. */
function withoutCache(
  context: Pick<VerifyContext, "files" | "tasks">,
  signal: AbortSignal | undefined,
  work: (task: ScanTask & WriteTask) => Promise<void>,
): Promise<void> {
  return context.files.withEmptyCache((files) => context.tasks.with({ files }).run(signal, work));
}
