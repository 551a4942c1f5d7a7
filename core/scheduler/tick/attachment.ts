import type { Clock } from "../../base/clock.ts";
import { limits } from "../../base/limits.ts";
import { timesOfRows } from "../../base/live/signed-rows.ts";
import type { LiveRow, SignedRow } from "../../base/live/values.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { allTime, contains, intersect, overlaps, since, subtract, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage, JobEntry } from "../../catalog/job/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { countResultChanges } from "../../catalog/job/result-changes.ts";
import { sealedTimes } from "../../catalog/job/seal.ts";
import { timesThatDiffer } from "../../catalog/job/slices.ts";
import { timersBetween } from "../../catalog/job/timers.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/stream/coverage.ts";
import { changedBetween, coverageIncludes } from "../../catalog/stream/coverage.ts";
import type { TablePatch } from "../../engine/compute/pending-changes.ts";
import { withRows } from "../../engine/compute/pending-changes.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import { NeedsBulk } from "../../operators/common/live/live-operator.ts";
import { needsVanishedInput } from "../../operators/process/vanished-input.ts";
import type { Host } from "../../ports/host.ts";
import type { FollowedTimes } from "./followed-times.ts";
import {
  fencedTimes,
  followsHead,
  hasOlderCoverage,
  noTimes,
  timesBehind,
  unchangeableTimes,
  withoutTimes,
  withTimesInStep,
} from "./followed-times.ts";
import type { LevelPacing } from "./level-pacing.ts";
import type { Mark, SourceChanges } from "./mailbox.ts";
import type { Pusher } from "./pusher.ts";
import { timesOfArrivals } from "./pusher.ts";
import type { ResultFeed } from "./result-feed.ts";
import { TickPublisher } from "./tick-publisher.ts";

/** Hears of a job's changes as they are made, before they are committed. */
export interface ChangeListener {
  /** `extents` are those of the sessions that have changed. */
  onChanges(rows: readonly SignedRow[], extents: Extents): void;
  /** Changes that it has heard of at these times won't be published by a tick. They came from these records. */
  onDropped(times: Ranges, included: Coverage): void;
}

/** What an attachment is made from. */
export interface AttachmentParts {
  readonly host: Host;
  readonly clock: Clock;
  readonly job: JobSpec;
  readonly pusher: Pusher;
  readonly pacing: LevelPacing;
  readonly listener: ChangeListener | undefined;
  readonly feed: ResultFeed;
}

/**
 * One stretch in which a job is attached to the ticks. At the times that it follows, its published rows with the pending
 * changes applied are exactly its rows for the records that it has pushed. Other times are left to refreshes, which can run
 * beside it, and it takes them back once they are in step.
 */
export class Attachment {
  readonly pusher: Pusher;
  readonly pacing: LevelPacing;
  /** False once the job would be better served by refreshes. */
  isUseful = true;
  /** Whether its records have affected the times that are behind. A refresh in bulk would then never catch those up. */
  hasTouchedBehind = false;
  readonly #parts: AttachmentParts;
  readonly #job: JobSpec;
  readonly #hasProcess: boolean;
  readonly #publisher: TickPublisher;
  #times = noTimes;
  #behind: Ranges = [allTime];
  /** The job as this last saw or left it. */
  #entry: JobEntry;
  #mayRegain = true;
  /** The rows of a tick whose commit is under way. */
  #inFlight: readonly SignedRow[] = [];

  constructor(parts: AttachmentParts, snapshot: Snapshot) {
    this.pusher = parts.pusher;
    this.pacing = parts.pacing;
    this.#parts = parts;
    this.#job = parts.job;
    this.#hasProcess = processesOf(parts.job.plan).length > 0;
    this.#publisher = new TickPublisher(parts.job, parts.host);
    this.#entry = jobIn(snapshot, parts.job);
    this.review(snapshot, true);
  }

  /** The times that a refresh may work on meanwhile. */
  get behind(): Ranges {
    return this.#hasProcess ? [] : this.#behind;
  }

  async push(arrivals: readonly SourceChanges[], mark: Mark | undefined, snapshot: Snapshot): Promise<void> {
    const changed = timesOfArrivals(arrivals);
    const timers = timersBetween(this.pusher.coverage, mark?.coverage ?? {});
    const news = { records: changed, timers };
    if (this.#hasProcess && needsVanishedInput(snapshot, this.#job.plan, this.pusher.extents(snapshot), news))
      throw new NeedsBulk("some of its input has expired", false);
    const result = await this.pusher.push(arrivals, mark);
    if (!this.isUseful) return;

    const kept = intersect(this.#times.followed, since(this.#entry.keptFrom));
    const isKept = ({ time }: LiveRow): boolean => contains(kept, time);
    const rows = result.rows.every(isKept) ? result.rows : result.rows.filter(isKept);
    this.pusher.pending.add({ ...result, rows, rejects: result.rejects.filter(isKept) });
    this.pacing.noteNews();
    if (this.pusher.pending.size > limits.pendingRowsMax) this.pacing.hurry();
    if (rows.length > 0) {
      this.#parts.listener?.onChanges(rows, result.extents);
      this.#parts.feed.deliver(rows);
    }
    // The jobs that read this one must hear of changes past its `keep`, and only a refresh tells them.
    if (rows !== result.rows && this.#entry.changes)
      this.#lose(intersect(timesOfRows(result.rows), until(this.#entry.keptFrom)), snapshot);

    if (this.#behind.length + this.#times.quiet.length === 0) return;
    const affected = affectedBy(this.#job.plan, changed, { extents: this.pusher.extents(snapshot), timers });
    this.hasTouchedBehind ||= overlaps(affected, this.#behind);
    this.#lose(intersect(affected, this.#times.quiet), snapshot);
  }

  /** The snapshot must list whatever foreign records the mark has. */
  reach(mark: Mark, snapshot: Snapshot): void {
    const { pusher } = this;
    if (!mark.isForeign) {
      pusher.reach(mark);
      return;
    }
    const included = pusher.included(mark.coverage);
    const foreign: StreamTimes = (stream) => changedBetween(snapshot, stream, included, mark.coverage);
    this.#lose(affectedBy(this.#job.plan, foreign, { extents: pusher.extents(snapshot) }), snapshot);
    // The refresh that takes over goes on from the state as it is, so that must not jump ahead.
    if (!this.isUseful) return;
    pusher.jumpTo(snapshot, mark.coverage);
    if (!coverageIncludes(snapshot, included, mark.coverage)) this.pacing.noteNews();
    this.#mayRegain = true;
  }

  /** Input may have expired. That can't wait for a mark, since a push would meanwhile show changes that are never published. */
  loseUnchangeable(snapshot: Snapshot): void {
    this.#lose(intersect(this.#times.followed, unchangeableTimes(snapshot, this.#job, this.#entry)), snapshot);
  }

  /** Looks again at which times it can follow. */
  noteMayRegain(): void {
    this.#mayRegain = true;
  }

  /** Takes in what others have done to the job. It can take times back only while it `isIdle` at a mark. */
  review(snapshot: Snapshot, isIdle: boolean): void {
    const before = this.#entry;
    const entry = jobIn(snapshot, this.#job);
    if (entry === before && !this.#mayRegain) return;
    const fenced = fencedTimes(entry, this.#parts.host, this.#parts.clock.now());
    if (entry !== before) {
      this.#entry = entry;
      this.#mayRegain = true;
      if (entry.version !== this.#job.version || entry.state?.token !== before.state?.token) this.isUseful = false;
      if (entry.wanted !== before.wanted) this.pacing.hurry();
      const newlySealed = intersect(this.#times.followed, sealedTimes(entry));
      this.#lose(union(timesThatDiffer(before.slices, entry.slices), fenced, newlySealed), snapshot);
    }
    if (!this.isUseful || !isIdle || !this.pusher.isAtMark) return;
    this.#mayRegain = false;
    const times = withTimesInStep(this.#times, snapshot, this.#job, this.pusher.coverage, fenced);
    // Changes are pending only at the times that are followed, so any that turn quiet with some are behind instead.
    const turnedQuiet = intersect(this.#times.followed, times.quiet);
    const regained = subtract(this.#behind, timesBehind(times));
    this.#setTimes(times, snapshot);
    // Their results are right, but would show as stale once the archive had merged the newer records' times with others.
    if (hasOlderCoverage(snapshot, entry, regained, this.pusher.coverage)) this.pacing.noteNews();
    if (this.pusher.pending.size > 0) this.#lose(turnedQuiet, snapshot);
  }

  /** Writes the changes of the levels that are due. For a job with `process` steps, it gives the token of their calls. */
  publish(draft: Draft, now: number): string | undefined {
    const { pending, coverage } = this.pusher;
    const due = this.pacing.takeDue(draft, now);
    const { feed } = this.#parts;
    const results = pending.takeResults(this.#hasProcess || feed.readers.size > 0 ? [allTime] : due);
    const saved = pending.takeSavedState();
    if (pending.size === 0) this.pacing.noteAllPublished();
    const scope = pending.size === 0 ? [allTime] : due;
    const token = this.#hasProcess ? this.#parts.host.newId() : undefined;
    this.#inFlight = results.find(({ table }) => table.name === "rows")?.rows ?? [];
    const from = countResultChanges(draft, this.#job.name) ?? 0;
    this.#publisher.publish(draft, {
      patches: [...withinKeep(results, this.#entry.keptFrom), ...saved],
      outcome: {
        computed: [{ times: intersect(scope, this.#times.followed), coverage }],
        untouched: { times: intersect(scope, this.#times.quiet), coverage },
        extents: pending.extents,
        state: token === undefined ? undefined : { coverage, token, timers: this.pusher.timerMarks },
      },
    });
    pending.extents = [];
    this.#entry = jobIn(draft, this.#job);
    feed.notePublished({ from, to: countResultChanges(draft, this.#job.name) ?? 0 }, pending.size === 0);
    return token;
  }

  noteCommitted(): void {
    this.#inFlight = [];
  }

  /** It is of no more use, and its pending changes are dropped. */
  end(): void {
    this.isUseful = false;
    this.#reportDropped([...this.#inFlight, ...this.pusher.pending.rowsPatch()]);
    const { feed } = this.#parts;
    if (feed.hasUnpublished || this.#inFlight.length > 0) feed.noteDropped(true);
  }

  #lose(times: Ranges, snapshot: Snapshot): void {
    if (!overlaps(times, this.#times.followed) && !overlaps(times, this.#times.quiet)) return;
    const dropped = this.pusher.pending.takeResults(times).find(({ table }) => table.name === "rows");
    this.#reportDropped(dropped?.rows ?? []);
    if (dropped) this.#parts.feed.noteDropped(this.pusher.pending.size === 0 && this.#inFlight.length === 0);
    this.#setTimes(withoutTimes(this.#times, times), snapshot);
    if (this.#hasProcess) this.isUseful = false;
  }

  #setTimes(times: FollowedTimes, snapshot: Snapshot): void {
    this.#times = times;
    this.#behind = timesBehind(times);
    if (!followsHead(times, snapshot, this.#job)) this.isUseful = false;
  }

  #reportDropped(rows: readonly SignedRow[]): void {
    if (rows.length > 0) this.#parts.listener?.onDropped(timesOfRows(rows), this.pusher.included());
  }
}

/** Results may have expired while their changes were pending. */
function withinKeep(patches: readonly TablePatch[], keptFrom: number): readonly TablePatch[] {
  if (keptFrom === allTime.from) return patches;
  const kept = patches.map(({ table, rows }) => ({ table, rows: rows.filter(({ time }) => time >= keptFrom) }));
  return withRows(kept);
}
