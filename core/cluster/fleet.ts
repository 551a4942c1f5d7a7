import { taskGroup } from "../base/concurrency.ts";
import { ContinuumError, isKind } from "../base/errors.ts";
import { fingerprint } from "../base/fingerprint.ts";
import { limits } from "../base/limits.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Offsets } from "../catalog/offsets.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { decoderOf } from "../plan/stream-spec.ts";
import type { Executor } from "../ports/executor.ts";
import type { BulkWorkers } from "../storage/bulk-workers.ts";
import type { SourceContext } from "../storage/source/checkpoint.ts";
import type { ReadOutcome } from "../storage/source/read-batch.ts";

/** Work that one worker has for a long time. Each has a lease, by whose name it goes. */
export type Assignment =
  | { readonly kind: "stream"; readonly stream: string; readonly reader: number }
  | { readonly kind: "job"; readonly job: string }
  | { readonly kind: "shard"; readonly job: string; readonly shard: number }
  | { readonly kind: "sink"; readonly job: string; readonly sink: string }
  | { readonly kind: "rerun"; readonly job: string; readonly id: string };

/** Bulk work that any worker can do. It commits what it makes. */
export type BulkTask =
  | { readonly kind: "read"; readonly stream: string; readonly offsets: Offsets; readonly mayBeSkipped: boolean }
  | { readonly kind: "compact"; readonly stream: string; readonly segments: readonly string[] }
  | { readonly kind: "chunk"; readonly job: string; readonly id: string; readonly index: number };

/** Only numbers, since even an error's text can quote a record. */
export type TaskResult = Readonly<Record<string, number>>;
export const [lostRace, failed] = [{ failed: 1 }, { failed: 2 }];

/** The workers that have this project's catalog, and the very code that this process has. */
export class Fleet implements BulkWorkers {
  /** Differs with any job's version, sinks or shards, and with how any stream is read. */
  readonly generation: string;
  readonly #context: SourceContext;
  readonly #connect: () => Promise<Executor>;
  #executor: Promise<Executor> | undefined;
  #counted: { readonly at: number; readonly workers: Promise<number> } | undefined;

  constructor(
    context: SourceContext,
    connect: () => Promise<Executor>,
    jobs: readonly JobSpec[],
    streams: readonly StreamSpec[],
  ) {
    [this.#context, this.#connect] = [context, connect];
    const code = [
      ...jobs.map(({ name, version, shards, sinks }) => [name, version, shards, sinks.map((sink) => sink.name)]),
      ...streams.map((stream) => [stream.name, stream.topic, decoderOf(stream)]),
    ];
    this.generation = fingerprint(JSON.stringify(code.map((each) => JSON.stringify(each)).sort()));
  }

  async connect(): Promise<{ executor: Executor; queue: string }> {
    this.#executor ??= this.#connect();
    const { catalog } = this.#context;
    const seen = await catalog.snapshot();
    const project = (seen.stamp > 0 ? seen : (await catalog.commit(() => {})).snapshot).get("project", "project");
    return { executor: await this.#executor, queue: `continuum/${fingerprint(project?.id ?? "")}/${this.generation}` };
  }

  /** None while the executor can't be reached, so that bulk work is then done where it is wanted. */
  workers(): Promise<number> {
    const { clock, logger } = this.#context;
    const count = async (): Promise<number> => {
      try {
        const { executor, queue } = await this.connect();
        return await executor.workers(queue);
      } catch (error) {
        if (!isKind(error, "unavailable")) throw error;
        logger.warn({}, `No work can be handed out for now. ${error.problem}`);
        return 0;
      }
    };
    if (!this.#counted || Math.abs(clock.now() - this.#counted.at) > limits.maintenanceEveryMs)
      this.#counted = { at: clock.now(), workers: count() };
    return this.#counted.workers;
  }

  /** Enough that each worker has its next task waiting, and no more, so that the order of work stays ours. */
  async tasksAtOnce(): Promise<number> {
    return (limits.workerTasksAtOnce + 1) * (await this.workers());
  }

  async assign(name: string, assignment: Assignment): Promise<void> {
    const { executor, queue } = await this.connect();
    await executor.assign(queue, name, assignment);
  }

  async readBacklog(
    stream: string,
    offsets: Offsets,
    mayBeSkipped: boolean,
    signal: AbortSignal | undefined,
  ): Promise<ReadOutcome> {
    const read = await this.run({ kind: "read", stream, offsets, mayBeSkipped }, signal);
    return { offsets: read.offsets ?? 0, bytes: read.bytes ?? 0, gone: Boolean(read.gone) };
  }

  async compact(stream: string, segments: readonly string[], signal: AbortSignal): Promise<void> {
    await this.run({ kind: "compact", stream, segments }, signal);
  }

  async run(task: BulkTask, signal: AbortSignal | undefined): Promise<TaskResult> {
    const { executor, queue } = await this.connect();
    const ended = new AbortController();
    let result: TaskResult = failed;
    const wait = async (stop: AbortSignal): Promise<void> => {
      result = (await executor.run(
        queue,
        `${task.kind} ${fingerprint(JSON.stringify(task))}`,
        task,
        stop,
      )) as TaskResult;
      ended.abort();
    };
    const watch = async (stop: AbortSignal): Promise<void> => {
      for (const { clock } = this.#context; !stop.aborted; ) {
        await clock.sleep(limits.leaseMs, stop);
        if (!stop.aborted && (await this.workers()) === 0)
          throw taskError("unavailable", "No worker is left to do a task.");
      }
    };
    await taskGroup(signal ? AbortSignal.any([signal, ended.signal]) : ended.signal, [wait, watch]);
    signal?.throwIfAborted();
    if (result.failed === lostRace.failed) throw taskError("conflict", "Another process did a task first.");
    if (result.failed) throw taskError("unavailable", `A worker failed at a ${task.kind} task, and its log says why.`);
    return result;
  }

  async close(): Promise<void> {
    await this.#executor?.then(
      (executor) => executor.close(),
      () => {},
    );
  }
}

function taskError(kind: "unavailable" | "conflict", problem: string): ContinuumError {
  return new ContinuumError(kind, { problem, remedy: "It is tried again." });
}
