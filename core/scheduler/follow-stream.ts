import { taskGroup } from "../base/concurrency.ts";
import { limits } from "../base/limits.ts";
import type { RetryContext } from "../base/supervise.ts";
import { supervise } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Hole, StreamEntry } from "../catalog/entries.ts";
import { byPartition, offsetsOf, type PartitionKey, parsePartitionKey } from "../catalog/offsets.ts";
import { cutHoles } from "../catalog/streams/holes.ts";
import { logSourceOf, streamIn } from "../catalog/streams/read.ts";
import { hasPartition, type ReaderShare, wholeStream } from "../catalog/streams/reader-share.ts";
import { viewedStreams } from "../catalog/views.ts";
import { changedSince, waitForChange } from "../catalog/watch.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { archiveIfAtRisk } from "../storage/archive/archive.ts";
import { Backlog } from "../storage/source/backlog.ts";
import { checkpoint } from "../storage/source/checkpoint.ts";
import { holesWithin, liveStarts, readableHoles } from "../storage/source/plan-reads.ts";
import { readBatch } from "../storage/source/read-batch.ts";
import type { Ownership } from "./lease-holder.ts";
import type { LiveTurns } from "./live-turns.ts";
import type { MaintenanceContext } from "./maintain.ts";
import { maintainStream } from "./maintain.ts";

/** What reading a stream live uses. */
export interface StreamLoopContext extends RetryContext, MaintenanceContext {
  readonly liveTurns: LiveTurns;
}

/** Reads a stream until stopped: new records as they come, the backlog beside them, and upkeep behind both. */
export function followStream(
  context: StreamLoopContext,
  stream: StreamSpec,
  jobs: readonly JobSpec[],
  { guard, signal }: Ownership,
  share = wholeStream,
): Promise<void> {
  const { catalog, clock } = context;
  const everies = jobs
    .filter((job) => streamsOf(job.plan).includes(stream))
    .flatMap((job) => job.levels.map((level) => level.everyMs));
  let isViewed = false;
  let isBusy = false;
  let quietTurns = 0;
  // The reader gets under half of the shortest `every`, and the job the rest.
  const paceMs = (): number => Math.min(...everies, isViewed ? limits.viewEveryMs : 2 * limits.idlePollMs) * 0.4;
  const inOrder = stream.order === "oldest-first";
  const head = stream.skipOlderThanMs === undefined ? limits.headOffsets : 0;
  const own = (holes: readonly Hole[]): Hole[] => holes.filter(({ lane }) => hasPartition(share, lane));
  const what = share.index === 0 ? `"${stream.name}"` : `"${stream.name}" (reader ${share.index})`;
  let starts: ReadonlyMap<PartitionKey, number> = new Map();

  const readNew = async (stop: AbortSignal): Promise<StreamEntry> => {
    isBusy = false;
    const snapshot = await checkpoint(context, stream, guard);
    const entry = streamIn(snapshot, stream.name);
    isViewed = viewedStreams(snapshot).has(stream.name);
    const next = inOrder
      ? new Map(byPartition(entry.partitions).map(([lane, { end }]) => [lane, end]))
      : liveStarts(entry, starts, head);
    const holes = cutHoles(own(readableHoles(entry)), below(next));
    if (holes.length > 0)
      await context.tasks.run(stop, (task) => readBatch(task, stream, entry, { holes, guard, share, backlog: false }));
    // Only now may the backlog begin, so that the head never waits behind it.
    starts = next;
    isBusy = holes.length > 0;
    return entry;
  };

  const live = async (stop: AbortSignal): Promise<void> => {
    const began = clock.now();
    // One that is quiet or failing takes no turn, so that a log that is down holds up no other.
    const entry = await (isBusy ? context.liveTurns.take(() => readNew(stop), stop) : readNew(stop));
    await clock.sleep(paceMs() - (clock.now() - began), stop);
    // After a read, another checkpoint follows at once: it is what moves the frontier.
    quietTurns = isBusy ? 0 : quietTurns + 1;
    if (quietTurns === 0) return;
    // A record ends the wait at once. The look is for new partitions, so it can be rarer on a stream that stays quiet.
    const isSettled = !stream.remote && byPartition(entry.partitions).every(([, { unreachable }]) => !unreachable);
    const lookMs = Math.min(limits.idlePollMs * (isSettled ? quietTurns : 1), limits.quietPollMsMax);
    const waitMs = stream.progress === "clock" ? Math.max(paceMs(), limits.backoffMsMin) : lookMs;
    const log = await context.logOf(stream);
    await catalog.changed(
      // So does a read of the backlog that another checkpoint would turn into progress.
      (snapshot) => isFrontierBehind(stream, streamIn(snapshot, stream.name), share),
      (woken) => log.wait(stream.topic, endsOf(entry, share), waitMs, woken),
      stop,
    );
  };

  const backlog = new Backlog(context, stream, guard, share);
  const catchUp = async (stop: AbortSignal): Promise<void> => {
    const isNews = changedSince((snapshot) => [snapshot.get("stream", stream.name)], await catalog.snapshot());
    const seen = starts;
    await backlog.drain((holes) => own(inOrder ? holes : holesWithin(holes, below(starts))), stop);
    if (seen === starts)
      await waitForChange(context, isNews, starts.size === 0 ? limits.backoffMsMin : limits.idlePollMs, stop);
  };

  let isChecked = false;
  const maintain = async (stop: AbortSignal): Promise<void> => {
    await clock.sleep(isChecked ? limits.idlePollMs : 0, stop);
    if (!isChecked) await archiveIfAtRisk(context, stream, guard, stop, share);
    isChecked = true;
    while (await maintainStream(context, stream, jobs, guard, stop, share));
  };

  return taskGroup(signal, [
    (stop) => supervise(context, `reading ${what}`, stop, () => live(stop)),
    (stop) => supervise(context, `reading the backlog of ${what}`, stop, () => catchUp(stop)),
    (stop) => supervise(context, `archiving ${what}`, stop, () => maintain(stop)),
  ]);
}

function below(starts: ReadonlyMap<PartitionKey, number>): ReturnType<typeof offsetsOf> {
  return offsetsOf([...starts].map(([lane, to]) => ({ lane, from: 0, to })));
}

function isFrontierBehind(stream: StreamSpec, entry: StreamEntry, share: ReaderShare): boolean {
  const isAhead = ({ newest }: { newest: number }): boolean => newest - stream.latenessMs > entry.frontier;
  if (stream.progress !== "events" || stream.remote || !isAhead(entry)) return false;
  return byPartition(entry.partitions).some(([lane, partition]) => hasPartition(share, lane) && isAhead(partition));
}

function endsOf(entry: StreamEntry, share: ReaderShare): Map<number, number> {
  const current = byPartition(entry.partitions).filter(
    ([lane]) => hasPartition(share, lane) && parsePartitionKey(lane).source === logSourceOf(entry)?.id,
  );
  return new Map(current.map(([lane, { stable }]) => [parsePartitionKey(lane).partition, stable]));
}
