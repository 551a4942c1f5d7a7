import { taskGroup } from "../base/concurrency.ts";
import { limits } from "../base/limits.ts";
import type { RetryContext } from "../base/supervise.ts";
import { supervise } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import { wholeStream } from "../catalog/stream/reader-share.ts";
import type { WatchContext } from "../catalog/watch.ts";
import { changedSince, waitForChange } from "../catalog/watch.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { archiveIfAtRisk } from "../storage/archive/archive.ts";
import { Backlog } from "../storage/source/backlog.ts";
import { HeadReader } from "./head-reader.ts";
import type { Ownership } from "./lease-holder.ts";
import type { LiveTurns } from "./live-turns.ts";
import type { MaintenanceContext } from "./maintain-stream.ts";
import { maintainStream } from "./maintain-stream.ts";

/** What reading a stream live uses. */
export interface StreamLoopContext extends RetryContext, MaintenanceContext {
  readonly liveTurns: LiveTurns;
}

/**
 * Reads a stream until stopped, in three loops that don't wait for each other. The first reads new records as they
 * come, the second reads the backlog behind them, and the third archives and compacts what those two have read.
 */
export function followStream(
  context: StreamLoopContext,
  stream: StreamSpec,
  jobs: readonly JobSpec[],
  { guard, signal }: Ownership,
  share = wholeStream,
): Promise<void> {
  const head = new HeadReader(context, stream, jobs, guard, share);
  const backlog = new Backlog(context, stream, guard, share);

  let hasCheckedRisk = false;
  const maintain = async (stop: AbortSignal): Promise<void> => {
    await context.clock.sleep(hasCheckedRisk ? limits.idlePollMs : 0, stop);
    // Records that an earlier run read and left in the log may be about to leave it.
    if (!hasCheckedRisk) await archiveIfAtRisk(context, stream, guard, stop, share);
    hasCheckedRisk = true;
    while (await maintainStream(context, stream, jobs, guard, stop, share));
  };

  const name = share.index === 0 ? `"${stream.name}"` : `"${stream.name}" (reader ${share.index})`;
  return taskGroup(signal, [
    (stop) => supervise(context, `reading ${name}`, stop, () => head.readThenWait(stop)),
    (stop) =>
      supervise(context, `reading the backlog of ${name}`, stop, () =>
        drainThenWait(context, stream, head, backlog, stop),
      ),
    (stop) => supervise(context, `archiving ${name}`, stop, () => maintain(stop)),
  ]);
}

/** Reads all that the head reader has left behind, and waits until there may be more. */
async function drainThenWait(
  context: WatchContext,
  stream: StreamSpec,
  head: HeadReader,
  backlog: Backlog,
  signal: AbortSignal,
): Promise<void> {
  const hasChanged = changedSince(
    (snapshot) => [snapshot.get("stream", stream.name)],
    await context.catalog.snapshot(),
  );
  const startsBefore = head.starts;
  await backlog.drain((holes) => head.leftBehind(holes), signal);
  // The head reader has had another turn meanwhile, and may have jumped ahead.
  if (head.starts !== startsBefore) return;
  // Nothing counts as backlog until its first turn, and the end of that turn is no commit that would wake this loop.
  const waitMs = head.starts.size === 0 ? limits.backoffMsMin : limits.idlePollMs;
  await waitForChange(context, hasChanged, waitMs, signal);
}
