import { allTime, union } from "../base/time/ranges.ts";
import type { LayerPage, Page, SegmentPage } from "../catalog/entries.ts";
import { isGivenTable } from "../catalog/job/given-table.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { Project } from "../scheduler/run.ts";
import { type WholeCatalog, wholeCatalog } from "../storage/index/whole-catalog.ts";
import type { ReadTask } from "../storage/tasks/task.ts";
import { notInConfig, storedProblem } from "./check-objects.ts";
import { type Finding, repairCommand } from "./finding.ts";
import { rebuildPage } from "./rebuild-page.ts";
import { forgettingGivenRows } from "./repair-given-rows.ts";
import { recomputeResults } from "./repair-results.ts";
import type { VerifyContext } from "./verify.ts";

/** Checks each page of every index against its hash, and unpacks those that are whole in a copy of the snapshot. */
export async function checkPages(
  context: VerifyContext,
  task: ReadTask,
  listed: Snapshot,
  { streams, jobs }: Project,
): Promise<WholeCatalog & { readonly findings: Finding[] }> {
  const problems = new Map<string, string>();
  const isWhole = async ({ id, file }: Page): Promise<boolean> => {
    const problem = await storedProblem(context.files, task.signal, file);
    if (problem !== undefined) problems.set(id, problem);
    return problem === undefined;
  };
  const whole = await wholeCatalog(task.pages, listed, isWhole);
  const { snapshot } = whole;
  const found = (source: string, { id }: Page) =>
    ({ kind: "object", source, problem: problems.get(id) ?? "" }) as const;
  const remedyOf = (isInConfig: boolean, how: string): string =>
    isInConfig ? `Put the object back, or run ${repairCommand} ${how}.` : notInConfig;

  const ofStream = (source: string, page: SegmentPage): Finding => {
    const stream = streams.find(({ name }) => name === source);
    return {
      ...found(source, page),
      remedy: remedyOf(stream !== undefined, "to list its segments again from their footers"),
      unreadable: union(page.times),
      repair: stream && ((signal) => rebuildPage(context, stream, page, signal)),
    };
  };
  const ofJob = (source: string, page: LayerPage): Finding => {
    const job = jobs.find(({ name }) => name === source);
    const isState = page.table.startsWith("calls");
    const how = isGivenTable(page.table) ? forgettingGivenRows : "to compute the results that it lists again";
    return {
      ...found(source, page),
      remedy: remedyOf(job !== undefined, how),
      unreadable: isState ? [allTime] : page.ranges,
      repair: job && ((signal) => recomputeResults(context, job, isState ? [] : page.ranges, page, signal)),
    };
  };
  const findings = [
    ...snapshot.ids("stream").flatMap((name) => snapshot.all("segmentPage", name).map((page) => ofStream(name, page))),
    ...snapshot.ids("job").flatMap((name) => snapshot.all("layerPage", name).map((page) => ofJob(name, page))),
  ];
  return { ...whole, findings };
}
