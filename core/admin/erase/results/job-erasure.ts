import { withRetries } from "../../../base/supervise.ts";
import type { JobSpec } from "../../../builder/job.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import { ErasedRows } from "../../../engine/erase/erased-rows.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import type { StorageTask } from "../../../storage/tasks/task.ts";
import type { EraseContext } from "../context.ts";
import type { ErasureReach } from "./plan-reach.ts";
import type { Reader } from "./readers.ts";

/** An erasure at work on one job's results. */
export interface JobErasure {
  readonly erasing: EraseContext;
  readonly stream: StreamSpec;
  readonly job: Reader;
  readonly reach: ErasureReach;
}

/** The same, for work that needs the job's code. */
export interface CodedErasure extends JobErasure {
  readonly code: JobSpec;
}

/** One try at a piece of that work. */
export interface Attempt {
  readonly task: StorageTask;
  readonly snapshot: Snapshot;
  readonly erased: ErasedRows;
}

export function retrying<T>({ erasing, job }: JobErasure, work: () => Promise<T>): Promise<T> {
  return withRetries(erasing.context, `erasing from "${job.name}"`, erasing.signal, work);
}

/** Does `work` on a new snapshot. It holds no lease, so its commit must check that what it read is still listed. */
export function attempt<T>(erasure: JobErasure, work: (attempt: Attempt) => Promise<T>): Promise<T> {
  const { context, signal } = erasure.erasing;
  return retrying(erasure, () =>
    context.tasks.run(signal, async (task) => {
      const snapshot = await task.snapshot();
      return work({ task, snapshot, erased: new ErasedRows(task, snapshot, erasure.stream) });
    }),
  );
}
