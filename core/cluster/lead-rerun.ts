import { settleAll, taskGroup } from "../base/concurrency.ts";
import { conflict, isKind, SupersededError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { withRetries } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import { downstreamOf } from "../builder/job-graph.ts";
import type { RerunBasis, RerunEntry } from "../catalog/cluster/entries.ts";
import { endRerun, setRerunBasis } from "../catalog/cluster/reruns.ts";
import { addExtents } from "../catalog/job/extents.ts";
import { isStored } from "../catalog/objects.ts";
import type { Draft, Snapshot } from "../catalog/snapshot.ts";
import type { RerunContext } from "../engine/rerun/rerun.ts";
import { type RerunWorkers, rerun } from "../engine/rerun/rerun.ts";
import { vanishedMark } from "../operators/common/analysis/vanished-mark.ts";
import type { Ownership } from "../scheduler/lease-holder.ts";
import type { Fleet } from "./fleet.ts";
import { failRerun, fetchChunk } from "./rerun-chunks.ts";
import { fleetCallWorkers } from "./rerun-key-groups.ts";

/** Plans a re-run, hands out its chunks, and swaps. Whoever takes it over goes on from what the catalog has. */
export async function leadRerun(
  context: RerunContext,
  fleet: Fleet,
  job: JobSpec,
  jobs: readonly JobSpec[],
  id: string,
  ownership: Ownership,
): Promise<void> {
  const { signal } = ownership;
  const workers = fleetWorkers(context, fleet, job, id, ownership);
  // The work is divided by the number of workers, which is zero until the executor can be reached.
  while (!signal.aborted && (await fleet.workers()) === 0) await context.clock.sleep(limits.idlePollMs, signal);
  signal.throwIfAborted();
  try {
    const { range, dryRun, rollback } = runningEntry(await context.catalog.snapshot(), job, id);
    const downstream = downstreamOf(job, jobs);
    const callWorkers = fleetCallWorkers(context.catalog, fleet, job, id, workers.guard);
    const attempt = () => rerun(context, job, { range, dryRun, rollback, downstream, signal, workers, callWorkers });
    await withRetries(context, `re-running "${job.name}"`, signal, attempt, Infinity);
  } catch (error) {
    if (error instanceof RerunEnded) return;
    // If this worker was stopped or lost its lease, the re-run itself is sound, and another worker takes it over.
    if (signal.aborted || (isKind(error, "conflict") && !(error instanceof SupersededError))) throw error;
    await failRerun(context.catalog, job, id, error);
  }
}

/** What lets `rerun` keep its plan in the catalog, and have the fleet compute its chunks. */
function fleetWorkers(
  { catalog }: RerunContext,
  fleet: Fleet,
  job: JobSpec,
  id: string,
  { guard, signal }: Ownership,
): RerunWorkers {
  const owned = (draft: Draft): RerunEntry => {
    guard(draft);
    return runningEntry(draft, job, id);
  };
  return {
    count: () => fleet.workers(),
    async storeBasis(planned) {
      const { result } = await catalog.commit((draft) => {
        const entry = owned(draft);
        if (entry.basis && canResume(draft, job, id, entry.basis)) return entry.basis;
        setRerunBasis(draft, job.name, entry, planned);
        return planned;
      });
      return result;
    },
    async compute(task, { chunks }) {
      const seen = await catalog.snapshot();
      const left = [...chunks.keys()].filter((index) => !seen.get("chunk", String(index), id));
      const handOutChunks = async (stop: AbortSignal): Promise<void> => {
        while (true) {
          const index = left.shift();
          if (index === undefined) return;
          await fleet.run({ kind: "chunk", job: job.name, id, index }, stop);
        }
      };
      await taskGroup(signal, Array(Math.max(await fleet.tasksAtOnce(), 1)).fill(handOutChunks));
      signal.throwIfAborted();
      const snapshot = await catalog.snapshot();
      const finished = chunks.map(({ times }, index) => {
        const chunk = snapshot.get("chunk", String(index), id);
        if (chunk) return { times, chunk };
        throw conflict(`A chunk of the re-run of "${job.name}" is missing.`);
      });
      const results = await settleAll(finished.map(({ times, chunk }) => fetchChunk(task, times, chunk)));
      return { results, extents: finished.map(({ chunk }) => chunk.extents).reduce(addExtents, []) };
    },
    guard: (draft) => void owned(draft),
    end: (draft, report) => endRerun(draft, job.name, owned(draft), { state: "done", report }),
  };
}

function runningEntry(snapshot: Snapshot, job: JobSpec, id: string): RerunEntry {
  const entry = snapshot.get("rerun", id, job.name);
  if (entry?.state === "running") return entry;
  throw new RerunEnded();
}

/** An earlier leader's plan still holds if no input has gone since, and its chunks' files have not been swept. */
function canResume(draft: Draft, job: JobSpec, id: string, basis: RerunBasis): boolean {
  if (basis.vanished !== vanishedMark(draft, job.plan)) return false;
  const files = draft.all("chunk", id).flatMap(({ rows, rejects }) => [rows?.file, rejects?.file].filter(isStored));
  return files.every(({ key }) => draft.get("upload", key));
}

/** The re-run has been cancelled, has failed in a chunk, or is done. */
class RerunEnded extends Error {}
