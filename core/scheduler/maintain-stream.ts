import { settleAll } from "../base/concurrency.ts";
import { conflict } from "../base/errors.ts";
import { subtract } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Segment, SegmentPage } from "../catalog/entries.ts";
import { jobIn } from "../catalog/job/read.ts";
import type { Guard } from "../catalog/leases.ts";
import { isEmpty } from "../catalog/offsets.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { coverageOf } from "../catalog/stream/coverage.ts";
import { erasedValuesOf } from "../catalog/stream/erased-values.ts";
import { unfinishedErasures } from "../catalog/stream/erasures.ts";
import { type ReaderShare, wholeStream } from "../catalog/stream/reader-share.ts";
import { earliestLookup } from "../engine/expiry/lookup-reach.ts";
import { stalenessOf } from "../engine/staleness.ts";
import { sourcesOf, streamsOf } from "../operators/common/analysis/tree.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { archive, isArchiveDue } from "../storage/archive/archive.ts";
import { compact, isOld, planCompactions } from "../storage/archive/compact.ts";
import { expireSegments, mayExpireSoon, planExpiry, reportExpired, type Trim } from "../storage/archive/expire.ts";
import { type Pruning, planPruning, pruneVersions } from "../storage/archive/expire-versions.ts";
import { isFarBehind, packSegments, planPacking, unpackSegments } from "../storage/archive/pack-segments.ts";
import { needsDecoding, outdatedSegments, redecode } from "../storage/archive/redecode.ts";
import type { RepairContext } from "../storage/archive/repair-segment.ts";
import { damagedKeys, healByKey } from "../storage/archive/repair-segment.ts";
import { listTrimmed, trimSegment } from "../storage/archive/trim-segment.ts";
import { purgeLog } from "../storage/erased/purge-log.ts";
import type { BacklogContext } from "../storage/source/backlog.ts";
import type { Chore } from "./maintenance-rounds.ts";
import {
  awaitsOtherCode,
  fewEnoughToSave,
  type PlannedExpiry,
  type SavingContext,
  saveAndExpire,
} from "./save-expiring.ts";

/** What archiving, compacting and repairing a stream's segments uses. */
export interface MaintenanceContext extends BacklogContext, RepairContext, SavingContext {}

/** The stamp up to which every job that reads a stream has taken in all of it. */
function includedBy(snapshot: Snapshot, stream: StreamSpec, jobs: readonly JobSpec[]): number {
  const readers = jobs.filter((job) => streamsOf(job.plan).includes(stream));
  return Math.min(
    ...readers.flatMap((job) => jobIn(snapshot, job).slices.map(({ coverage }) => coverage?.stamp ?? Infinity)),
  );
}

/** Results that are to be computed again, as for a new version, have taken in nothing yet. */
function isRecomputing(snapshot: Snapshot, stream: StreamSpec, jobs: readonly JobSpec[]): boolean {
  return jobs.some((job) => {
    const streams = streamsOf(job.plan);
    if (!streams.includes(stream)) return false;
    return stalenessOf(snapshot, job.plan, jobIn(snapshot, job), coverageOf(snapshot, sourcesOf(job.plan))).some(
      ({ slice, stale, frozen }) => !slice.coverage && subtract(stale, frozen).length > 0,
    );
  });
}

/** The most pressing thing that a stream's tiers need, if there is any. `jobs` are those that read it. */
export function nextStreamChore(
  context: MaintenanceContext,
  stream: StreamSpec,
  jobs: readonly JobSpec[],
): Chore | undefined {
  return archiveChore(context, stream, wholeStream) ?? segmentChore(context, stream, jobs, wholeStream);
}

/**
 * The same for a live run, where archiving takes turns with the rest. If it takes longer than `archive.segmentAge` it is
 * always due, and segments would otherwise pile up with none compacted, packed or expired.
 */
export function liveStreamChores(
  context: MaintenanceContext,
  stream: StreamSpec,
  jobs: readonly JobSpec[],
  share: ReaderShare,
): () => Chore | undefined {
  let hasJustArchived = false;
  return () => {
    const archiving = archiveChore(context, stream, share);
    const chore = archiving && !hasJustArchived ? archiving : (segmentChore(context, stream, jobs, share) ?? archiving);
    if (!chore) return undefined;
    return async (guard, signal) => {
      hasJustArchived = false;
      await chore(guard, signal);
      hasJustArchived = chore === archiving;
    };
  };
}

function archiveChore(context: MaintenanceContext, stream: StreamSpec, share: ReaderShare): Chore | undefined {
  if (!isArchiveDue(context, context.catalog.latest, stream, share)) return undefined;
  return (guard, signal) => archive(context, stream, guard, signal, share);
}

/** The most pressing chore other than archiving. */
function segmentChore(
  context: MaintenanceContext,
  stream: StreamSpec,
  jobs: readonly JobSpec[],
  share: ReaderShare,
): Chore | undefined {
  const snapshot = context.catalog.latest;
  // In a fleet, each reader archives its own partitions, and the first does all the rest.
  if (share.index > 0) return undefined;
  const [damaged] = damagedKeys(context.files, stream);
  if (damaged) return (_, signal) => healByKey(context, stream, damaged, signal);
  // Any other chore would only take segments from under an erasure that is writing them again.
  if (unfinishedErasures(snapshot, stream.name).some(({ stage }) => stage === "records")) return undefined;
  const dropped = erasedValuesOf(snapshot, stream.name)?.inLog;
  if (dropped && !isEmpty(dropped))
    return (_, signal) => context.tasks.run(signal, (task) => purgeLog(task, stream, dropped));

  const included = includedBy(snapshot, stream, jobs);
  const { whole, trims } = planExpiry(snapshot, stream, included);
  // A segment with another time column is decoded again first, or other records would be saved than are trimmed.
  const trim = trims.find(({ segment }) => segment.timeColumn === stream.time);
  // Results that lose their input before an erasure has reached them could never be computed without its records.
  const mayExpire = (seen: Snapshot): boolean =>
    unfinishedErasures(seen, stream.name).length === 0 &&
    !isRecomputing(seen, stream, jobs) &&
    !awaitsOtherCode(context, seen, stream, jobs);
  if (whole.length > 0 && mayExpire(snapshot))
    return (guard, signal) =>
      expireWhole(context, { snapshot, stream, jobs, segments: fewEnoughToSave(whole) }, mayExpire, guard, signal);
  if (trim && mayExpire(snapshot))
    return (guard, signal) => expirePart(context, { snapshot, stream, jobs }, trim, mayExpire, guard, signal);

  const pruning = planPruning(snapshot, stream, included, () => earliestLookup(snapshot, stream.name, jobs));
  if (pruning && mayExpire(snapshot))
    return (guard, signal) => expireVersions(context, { snapshot, stream, jobs }, pruning, guard, signal);

  const planned = planPacking(snapshot, stream, included);
  const pack: Chore = (guard, signal) => packSegments(context, stream, snapshot, planned, guard, signal);
  if (isFarBehind(planned)) return pack;
  const [outdated] = outdatedSegments(snapshot, stream);
  if (outdated) return (guard, signal) => redecode(context, stream, snapshot, outdated, guard, signal);
  const small = planCompactions(context.memory, snapshot, stream, included);
  if (small.length > 0) return (guard, signal) => compactSome(context, stream, snapshot, small, guard, signal);
  if (planned.length > 0) return pack;

  // Only now that the catalog's own segments need nothing is another page unpacked, so the catalog stays small.
  const isDue = duePages(snapshot, stream, included, mayExpire);
  return isDue && ((guard) => unpackSegments(context, stream, snapshot, isDue, guard));
}

/** A test for the pages whose segments are next to be expired, decoded again or compacted, if there are any such. */
function duePages(
  snapshot: Snapshot,
  stream: StreamSpec,
  included: number,
  mayExpire: (snapshot: Snapshot) => boolean,
): ((page: SegmentPage) => boolean) | undefined {
  const pages = snapshot.all("segmentPage", stream.name);
  if (pages.length === 0) return undefined;
  const isSoonGone = mayExpireSoon(snapshot, stream);
  const isExpiring = (page: SegmentPage): boolean => page.readTo <= included && isSoonGone(page);
  if (pages.some(isExpiring) && mayExpire(snapshot)) return isExpiring;
  const isMergeable = ({ mergeableAt, readTo }: SegmentPage): boolean =>
    mergeableAt !== undefined && readTo <= included && isOld(snapshot, mergeableAt);
  return [needsDecoding(snapshot, stream), isMergeable].find((isDue) => pages.some(isDue));
}

function expireWhole(
  context: MaintenanceContext,
  planned: PlannedExpiry,
  mayExpire: (snapshot: Snapshot) => boolean,
  guard: Guard,
  signal: AbortSignal,
): Promise<void> {
  const { stream, segments } = planned;
  return context.tasks.run(signal, async (task) => {
    await saveAndExpire(context, task, planned, (draft) => {
      guard(draft);
      if (!mayExpire(draft)) throw conflict(`A job needs the old records of "${stream.name}" again.`);
      expireSegments(draft, stream, segments);
    });
    reportExpired(context.logger, stream, segments);
  });
}

function expirePart(
  context: MaintenanceContext,
  { snapshot, stream, jobs }: Pick<PlannedExpiry, "snapshot" | "stream" | "jobs">,
  trim: Trim,
  mayExpire: (snapshot: Snapshot) => boolean,
  guard: Guard,
  signal: AbortSignal,
): Promise<void> {
  return context.tasks.run(signal, async (task) => {
    const trimmed = await trimSegment(task, task.pin(snapshot), stream, trim);
    const planned = { snapshot, stream, jobs, segments: [trim.segment], before: trim.before };
    await saveAndExpire(context, task, planned, (draft) => {
      guard(draft);
      if (!mayExpire(draft)) throw conflict(`A job needs the old records of "${stream.name}" again.`);
      listTrimmed(draft, stream, trimmed);
    });
    reportExpired(context.logger, stream, [trimmed.expired]);
  });
}

function expireVersions(
  context: MaintenanceContext,
  { snapshot, stream, jobs }: Pick<PlannedExpiry, "snapshot" | "stream" | "jobs">,
  pruning: Pruning,
  guard: Guard,
  signal: AbortSignal,
): Promise<void> {
  const check: Guard = (draft) => {
    guard(draft);
    if (earliestLookup(draft, stream.name, jobs) < pruning.before)
      throw conflict(`A job needs the old versions of "${stream.name}" again.`);
  };
  return context.tasks.run(signal, (task) => pruneVersions(task, snapshot, stream, pruning, check));
}

/** Compacts one run of small segments here, or hands a fleet as many as it can take, newest first. */
async function compactSome(
  context: Pick<MaintenanceContext, "fleet" | "memory" | "tasks">,
  stream: StreamSpec,
  snapshot: Snapshot,
  runs: readonly Segment[][],
  guard: Guard,
  signal: AbortSignal,
): Promise<void> {
  const { fleet } = context;
  const atOnce = (await fleet?.tasksAtOnce()) ?? 0;
  if (!fleet || atOnce === 0) return compact(context, stream, snapshot, runs[0] ?? [], guard, signal);
  const tasks = runs.toReversed().slice(0, atOnce);
  await settleAll(
    tasks.map((run) =>
      fleet.compact(
        stream.name,
        run.map(({ id }) => id),
        signal,
      ),
    ),
  );
}
