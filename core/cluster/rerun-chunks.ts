import { taskGroup } from "../base/concurrency.ts";
import { ContinuumError, conflict, isKind } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Ranges } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { ChunkEntry } from "../catalog/cluster/entries.ts";
import { addChunk, endRerun } from "../catalog/cluster/reruns.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { type Computed, computeWhole, evaluationOf } from "../engine/compute/compute.ts";
import type { RefreshContext } from "../engine/refresh/refresh.ts";
import { vanishedMark } from "../operators/common/analysis/vanished-mark.ts";
import type { ResultFile } from "../storage/results/write-results.ts";
import type { ReadTask, StorageTask, WriteTask } from "../storage/tasks/task.ts";

/** What a worker uses for its piece of a re-run. */
export type ChunkContext = Pick<RefreshContext, "catalog" | "clock" | "tasks">;

/** Computes one chunk of a re-run, and leaves it in the catalog for the swap. It stops if the re-run ends first. */
export async function computeChunk(
  context: ChunkContext,
  job: JobSpec,
  id: string,
  index: number,
  signal: AbortSignal,
): Promise<void> {
  const { catalog } = context;
  const basisIn = (snapshot: Snapshot) => snapshot.get("rerun", id, job.name)?.basis;
  const seen = await catalog.snapshot();
  const basis = basisIn(seen);
  const times = basis?.chunks[index]?.times;
  if (!basis || !times || seen.get("chunk", String(index), id)) return;
  const isWanted = (snapshot: Snapshot): boolean =>
    basisIn(snapshot)?.coverage.stamp === basis.coverage.stamp && vanishedMark(snapshot, job.plan) === basis.vanished;
  await whileWanted(context, { job, id, isWanted }, signal, async (task, checkWanted) => {
    checkWanted(task.pin(seen));
    const evaluation = evaluationOf(task, seen, job, basis.coverage);
    const computed = await computeWhole(evaluation, times);
    const chunk = {
      rows: await keepFile(task, computed.rows, `jobs/${job.name}/rows`),
      rejects: await keepFile(task, computed.rejects, `jobs/${job.name}/rejects`),
      extents: evaluation.sessions.extents,
    };
    await catalog.commit((draft) => {
      checkWanted(draft);
      addChunk(draft, id, index, chunk);
    });
  });
}

/** Does a piece of a re-run for as long as that is wanted. An error that trying again won't mend fails the whole re-run. */
export async function whileWanted(
  { catalog, clock, tasks }: ChunkContext,
  { job, id, isWanted }: { readonly job: JobSpec; readonly id: string; isWanted(snapshot: Snapshot): boolean },
  signal: AbortSignal,
  compute: (task: StorageTask, checkWanted: (snapshot: Snapshot) => void) => Promise<void>,
): Promise<void> {
  const checkWanted = (snapshot: Snapshot): void => {
    if (!isWanted(snapshot)) throw conflict(`The re-run of "${job.name}" has moved on.`);
  };
  const ended = new AbortController();
  const watch = async (stop: AbortSignal): Promise<void> => {
    while (true) {
      await clock.sleep(limits.idlePollMs, stop);
      if (stop.aborted) return;
      checkWanted(await catalog.snapshot());
    }
  };
  const work = (stop: AbortSignal): Promise<void> =>
    tasks.run(stop, (task) => compute(task, checkWanted)).then(() => ended.abort());
  await taskGroup(AbortSignal.any([signal, ended.signal]), [work, watch]).catch(async (error: unknown) => {
    if (!isKind(error, "unavailable") && !isKind(error, "conflict")) await failRerun(catalog, job, id, error);
    throw error;
  });
}

/** Ends a re-run as failed, after an error that trying again won't mend. */
export async function failRerun(catalog: Catalog, job: JobSpec, id: string, thrown: unknown): Promise<void> {
  const { kind, problem, remedy } =
    thrown instanceof ContinuumError
      ? thrown
      : { kind: "bug" as const, problem: `${thrown}.`, remedy: "Nothing was changed. Please report this." };
  await catalog.commit((draft) => {
    const entry = draft.get("rerun", id, job.name);
    if (entry?.state === "running")
      endRerun(draft, job.name, entry, { state: "failed", error: { kind, problem, remedy } });
  });
}

/** Stores a file for another worker to fetch. */
export async function keepFile(
  task: WriteTask,
  written: ResultFile | undefined,
  folder: string,
): Promise<ChunkEntry["rows"]> {
  return written && { rows: written.rows, times: written.times, file: await task.storeFile(written.path, folder) };
}

export async function fetchKept(task: ReadTask, kept: ChunkEntry["rows"]): Promise<ResultFile | undefined> {
  return kept && { ...kept, path: (await task.localPaths([kept.file]))[0] ?? "" };
}

/** Downloads the files of a chunk that some worker computed. */
export async function fetchChunk(task: ReadTask, times: Ranges, { rows, rejects }: ChunkEntry): Promise<Computed> {
  return { times, rows: await fetchKept(task, rows), rejects: await fetchKept(task, rejects) };
}
