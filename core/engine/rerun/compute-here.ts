import { limits } from "../../base/limits.ts";
import type { Progress } from "../../base/progress.ts";
import type { RerunBasis } from "../../catalog/cluster/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { FetchTask } from "../../storage/tasks/task.ts";
import { divide, storedRowCounter } from "../compute/chunks.ts";
import { type Computed, computeWhole } from "../compute/compute.ts";
import { filesToRead } from "./files-to-read.ts";

type Chunks = RerunBasis["chunks"];

/** Computes a re-run's chunks one after another, in this process. Each one's segments arrive during the one before. */
export async function computeHere(
  task: FetchTask,
  evaluation: Evaluation,
  basis: RerunBasis,
  onProgress: ((progress: Progress) => void) | undefined,
): Promise<{ results: Computed[]; extents: Extents }> {
  const chunks = await chunksForDownloads(task, evaluation, basis);
  const progress = { task: `Re-running ${evaluation.job.name}`, done: 0, total: rowsIn(chunks) };
  const results: Computed[] = [];
  const fetches = [task.fetchAhead([])];
  onProgress?.({ ...progress });
  try {
    for (const [at, { times, rows }] of chunks.entries()) {
      fetches.push(task.fetchAhead(await filesToRead(evaluation, chunks[at + 1]?.times ?? [])));
      results.push(await task.scoped(() => computeWhole(evaluation, times)));
      await fetches.shift()?.end();
      progress.done += rows;
      onProgress?.({ ...progress });
    }
  } finally {
    await Promise.all(fetches.map((fetch) => fetch.end()));
  }
  return { results, extents: evaluation.sessions.extents };
}

/**
 * Nothing is computed while the first chunk's segments arrive. So a re-run with few chunks and much to download is cut
 * finer, though each chunk costs a little.
 */
async function chunksForDownloads(task: FetchTask, evaluation: Evaluation, basis: RerunBasis): Promise<Chunks> {
  if (basis.chunks.length >= limits.coldRerunChunks) return basis.chunks;
  const missing = (await filesToRead(evaluation, basis.times)).filter((file) => !task.isCached(file));
  const wanted = Math.min(Math.floor(missing.length / limits.transfersAtOnceMax), limits.coldRerunChunks);
  if (wanted <= basis.chunks.length) return basis.chunks;

  const { snapshot, job, sessions } = evaluation;
  const countRows = storedRowCounter(snapshot, job.plan, sessions.extents);
  const rowsMax = Math.max(rowsIn(basis.chunks) / wanted, limits.rerunChunkRowsMin);
  const finer = basis.chunks
    .flatMap(({ times }) => divide(job.plan, times, countRows, rowsMax))
    .map((times) => ({ times, rows: Math.ceil(countRows(times)) }));
  return rowsIn(finer) <= limits.coldRerunRereadMax * rowsIn(basis.chunks) ? finer : basis.chunks;
}

function rowsIn(chunks: Chunks): number {
  return chunks.reduce((sum, { rows }) => sum + rows, 0);
}
