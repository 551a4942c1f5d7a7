import { taskGroup } from "../base/concurrency.ts";
import type { RetryContext } from "../base/supervise.ts";
import { supervise } from "../base/supervise.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { streamIn } from "../catalog/stream/read.ts";
import { wholeStream } from "../catalog/stream/reader-share.ts";
import { waitForChange } from "../catalog/watch.ts";
import type { EntryKey } from "../catalog/watchers.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { archiveIfAtRisk } from "../storage/archive/archive.ts";
import { Backlog } from "../storage/source/backlog.ts";
import type { HeadReadContext } from "../storage/source/head/head-read.ts";
import { readableHoles } from "../storage/source/plan-reads.ts";
import { HeadReader } from "./head/head-reader.ts";
import type { Ownership } from "./lease-holder.ts";
import type { MaintenanceContext } from "./maintain-stream.ts";
import { liveStreamChores } from "./maintain-stream.ts";
import type { Maintained, MaintenanceRounds } from "./maintenance-rounds.ts";
import { doChores } from "./maintenance-rounds.ts";
import { ProgressReporter } from "./report-progress.ts";
import type { Project } from "./run.ts";
import type { Ticker } from "./tick/ticker.ts";

/** What reading a stream live uses. */
export interface StreamLoopContext extends RetryContext, MaintenanceContext, HeadReadContext {
  readonly ticker: Ticker;
  readonly maintenance: MaintenanceRounds;
}

/**
 * Reads a stream until stopped, in three loops that don't wait for each other. The first reads new records as they
 * come, the second reads the backlog behind them, and the third archives and compacts what those two have read.
 * The stream's first reader also reports its progress to lag tools.
 */
export function followStream(
  context: StreamLoopContext,
  stream: StreamSpec,
  { streams, jobs }: Pick<Project, "streams" | "jobs">,
  { guard, signal }: Ownership,
  share = wholeStream,
): Promise<void> {
  const head = new HeadReader(context, stream, guard, share);
  const backlog = new Backlog(context, stream, guard, share);
  const reporter = new ProgressReporter(context, stream, streams);
  const readers = jobs.filter((job) => streamsOf(job.plan).includes(stream));
  const keys: EntryKey[] = [["stream", stream.name]];

  const drainBacklog = async (stop: AbortSignal): Promise<void> => {
    const isIn = (snapshot: Snapshot): boolean =>
      head.leftBehind(readableHoles(streamIn(snapshot, stream.name))).length > 0;
    await waitForChange(context, { keys, isIn }, Infinity, stop, head.jumps);
    if (!stop.aborted && isIn(context.catalog.latest)) await backlog.drain((holes) => head.leftBehind(holes), stop);
  };

  const name = share.index === 0 ? `"${stream.name}"` : `"${stream.name}" (reader ${share.index})`;
  const maintained: Maintained = {
    kind: "stream",
    name: stream.name,
    doing: `archiving ${name}`,
    nextChore: liveStreamChores(context, stream, readers, share),
  };
  let hasCheckedRisk = false;
  const maintain = async (stop: AbortSignal): Promise<void> => {
    if (hasCheckedRisk) return context.maintenance.maintain(maintained, guard, stop);
    // Records that an earlier run read and left in the log may be about to leave it.
    await archiveIfAtRisk(context, stream, guard, stop, share);
    hasCheckedRisk = true;
    await doChores(maintained, guard, stop);
  };

  return taskGroup(signal, [
    (stop) => supervise(context, `reading ${name}`, stop, () => head.turn(stop)),
    (stop) => supervise(context, `reading the backlog of ${name}`, stop, () => drainBacklog(stop)),
    (stop) => supervise(context, maintained.doing, stop, () => maintain(stop)),
    ...(share.index === 0 ? [(stop: AbortSignal) => reporter.keepReporting(stop)] : []),
  ]).finally(() => head.close());
}
