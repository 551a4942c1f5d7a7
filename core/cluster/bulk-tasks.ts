import type { Clock } from "../base/clock.ts";
import { assert, conflict, isKind, messageOf } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { unguarded } from "../catalog/leases.ts";
import { streamIn } from "../catalog/stream/read.ts";
import type { OperatorStateContext } from "../operators/common/evaluation/operator-state.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Project } from "../scheduler/run.ts";
import { compact } from "../storage/archive/compact.ts";
import type { MemoryBudget } from "../storage/memory-budget.ts";
import { holesWithin, readableHoles } from "../storage/source/plan-reads.ts";
import { readBatch } from "../storage/source/read-batch.ts";
import type { TaskContext } from "../storage/tasks/task-runner.ts";
import { type BulkTask, failed, lostRace, type TaskResult } from "./fleet.ts";
import { computeChunk } from "./rerun-chunks.ts";
import { computeKeyGroup } from "./rerun-key-groups.ts";

/** What a worker uses for a piece of bulk work. */
export interface BulkTaskContext extends TaskContext, OperatorStateContext {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly memory: MemoryBudget;
}

/** The stream, job or sink that a task or an assignment names. */
export function named<T extends { readonly name: string }>(all: readonly T[], name: string): T {
  const found = all.find((each) => each.name === name);
  assert(found, "the workers of a queue have the same config");
  return found;
}

/**
 * Does a bulk task, and returns any failure as a result. It needs no lease, as it commits only if its input is
 * unchanged.
 */
export async function doTask(
  context: BulkTaskContext,
  project: Project,
  task: BulkTask,
  signal: AbortSignal,
): Promise<TaskResult> {
  try {
    context.logger.debug({ task }, `Doing a ${task.kind} task.`);
    return await attempt(context, project, task, signal);
  } catch (error) {
    if (isKind(error, "conflict")) return lostRace;
    if (!signal.aborted) context.logger.warn({ task: task.kind }, `A ${task.kind} task failed. ${messageOf(error)}`);
    return failed;
  }
}

async function attempt(
  context: BulkTaskContext,
  project: Project,
  task: BulkTask,
  signal: AbortSignal,
): Promise<TaskResult> {
  switch (task.kind) {
    case "chunk":
      await computeChunk(context, named(project.jobs, task.job), task.id, task.index, signal);
      return {};
    case "keys":
      await computeKeyGroup(context, named(project.jobs, task.job), task.id, task.name, signal);
      return {};
    case "compact":
      await compactSegments(context, named(project.streams, task.stream), task.segments, signal);
      return {};
    case "read":
      return readBacklog(context, named(project.streams, task.stream), task, signal);
  }
}

async function compactSegments(
  context: BulkTaskContext,
  stream: StreamSpec,
  ids: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const snapshot = await context.catalog.snapshot();
  const segments = ids.flatMap((id) => snapshot.get("segment", id, stream.name) ?? []);
  if (segments.length < ids.length) throw conflict(`Segments of "${stream.name}" have been replaced.`);
  await compact(context, stream, snapshot, segments, unguarded, signal);
}

async function readBacklog(
  context: BulkTaskContext,
  stream: StreamSpec,
  task: Extract<BulkTask, { kind: "read" }>,
  signal: AbortSignal,
): Promise<TaskResult> {
  const entry = streamIn(await context.catalog.snapshot(), stream.name);
  // `atRisk` sends the records straight to the archive, since this worker doesn't follow the stream and can't keep
  // them.
  const request = {
    holes: holesWithin(readableHoles(entry), task.offsets),
    guard: unguarded,
    backlog: task.mayBeSkipped,
    atRisk: true,
  };
  const { offsets, bytes, gone } = await context.memory.backlogReads.runExclusive(() =>
    context.tasks.run(signal, (work) => readBatch(work, stream, entry, request)),
  );
  return { offsets, bytes, gone: Number(gone) };
}
