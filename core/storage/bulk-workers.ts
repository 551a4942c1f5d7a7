import type { Offsets } from "../catalog/offsets.ts";
import type { ReadOutcome } from "./source/read-batch.ts";

/** Other processes that can take over a stream's bulk work. Each commits what it makes. A fleet provides them. */
export interface BulkWorkers {
  /** How many pieces of work to hand out at once. Zero while there are no workers. */
  tasksAtOnce(): Promise<number>;
  /** Has a worker read some of a backlog into the archive. */
  readBacklog(
    stream: string,
    offsets: Offsets,
    mayBeSkipped: boolean,
    signal: AbortSignal | undefined,
  ): Promise<ReadOutcome>;
  /** Has a worker merge some segments, which are given by their ids. */
  compact(stream: string, segments: readonly string[], signal: AbortSignal): Promise<void>;
}
