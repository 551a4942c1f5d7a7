import { Mutex } from "async-mutex";
import type { SignedRow } from "../../base/live/values.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Coverage, JobEntry } from "../../catalog/job/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { addExtents } from "../../catalog/job/extents.ts";
import { jobIn, revisionsBesideTicks } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { AwaitedChange } from "../../catalog/watch.ts";
import { changedSince } from "../../catalog/watch.ts";
import type { StatusMap } from "../../engine/status.ts";
import { firstApplying, jobStatus } from "../../engine/status.ts";
import { entriesOf } from "../../scheduler/polling.ts";
import type { ChangeListener } from "../../scheduler/tick/attachment.ts";
import type { LiveJob } from "../../scheduler/tick/live-job.ts";
import { Published } from "./published.ts";
import type { Floor } from "./view-floor.ts";
import { isAboveFloor } from "./view-floor.ts";
import { ViewRows } from "./view-rows.ts";
import type { ViewContext } from "./views.ts";

/**
 * What one process shows of a view. While the view ticks here, its changes are applied as they are made. Otherwise, and
 * whenever anything else has published, the rows are loaded from the catalog.
 */
export class ViewCopy implements ChangeListener {
  /** Set while this process owns the view. */
  live: LiveJob | undefined;
  readonly #context: ViewContext;
  readonly #job: JobSpec;
  readonly #rows: ViewRows;
  readonly #onChange: () => void;
  readonly #loading = new Mutex();
  /** Whether the rows are the published ones with every unpublished change applied. */
  #isInSync = false;
  /** The job's entry as of that. */
  #entry: JobEntry | undefined;
  /** The changes that have come since a load began, each push apart. Undefined if no load is under way, or it is void. */
  #arrived: (readonly SignedRow[])[] | undefined;
  #floors: readonly Floor[] = [];
  /** How far the sessions that it has heard of reach. The catalog may not know yet that one has passed the frontier. */
  #extents: Extents = [];
  #status: { readonly map: StatusMap; readonly change: AwaitedChange } | undefined;
  #published: Published | undefined;
  #hasChanged = false;

  /** `onChange` is called when there may be something new to show, or the rows need loading. */
  constructor(context: ViewContext, job: JobSpec, onChange: () => void) {
    this.#context = context;
    this.#job = job;
    this.#rows = new ViewRows(job);
    this.#onChange = onChange;
  }

  get isInSync(): boolean {
    return this.#isInSync;
  }

  /** The latest rows that may be shown. Undefined until they have been loaded. */
  get published(): Published | undefined {
    if (!this.#isInSync) return this.#published;
    const { latest } = this.#context.catalog;
    if (!this.#status || this.#status.change.isIn(latest)) {
      this.#status = {
        map: jobStatus(latest, this.#job, this.#extents),
        change: changedSince(entriesOf(this.#job), latest),
      };
      this.#hasChanged = true;
    }
    if (this.#hasChanged) this.#published = Published.of(this.#rows, this.#status.map);
    this.#hasChanged = false;
    return this.#published;
  }

  onChanges(rows: readonly SignedRow[], extents: Extents): void {
    const grown = addExtents(this.#extents, extents);
    if (grown !== this.#extents) this.#status = undefined;
    this.#extents = grown;
    this.#arrived?.push(rows);
    if (!this.#isInSync) return;
    this.#isInSync = this.#rows.applyLive(rows);
    this.#hasChanged = true;
    this.#onChange();
  }

  onDropped(times: Ranges, included: Coverage): void {
    if (this.#published) this.addFloor({ times, included: included.streams });
    this.#isInSync = false;
    this.#arrived = undefined;
    this.#onChange();
  }

  /** Call it whenever the job's entry changes. A tick of this process has told it of its changes already. */
  onCommit(snapshot: Snapshot): void {
    const entry = snapshot.get("job", this.#job.name);
    if (entry === this.#entry) return;
    if (this.#context.ticker.hasMade(snapshot) && this.#rows.hasRejectsOf(snapshot)) this.#entry = entry;
    else this.#isInSync = false;
  }

  addFloor(floor: Floor): void {
    this.#floors = [...this.#floors, floor];
  }

  /** Whether loading a snapshot would show nothing older than a client may have seen. */
  mayShow(snapshot: Snapshot): boolean {
    this.#floors = this.#floors.filter((floor) => !isAboveFloor(snapshot, this.#job, floor));
    return this.#floors.length === 0;
  }

  /**
   * Brings the rows into sync, unless that would be a step back. With `evenIfBehind` a first load is made in any case. Says
   * whether `published` now has all that was committed before the call.
   */
  load(signal: AbortSignal, evenIfBehind = false): Promise<boolean> {
    return this.#loading.runExclusive(async () => {
      if (this.#isInSync) return true;
      // A commit that is under way has ended by the time of the snapshot, so each change is in one of the two.
      const unpublished = this.live?.unpublishedRows() ?? [];
      const arrived: (readonly SignedRow[])[] = [];
      this.#arrived = arrived;
      try {
        const snapshot = await this.#context.catalog.snapshot();
        const isBehind = !this.mayShow(snapshot);
        if (isBehind && (this.#published || !evenIfBehind)) return false;
        await this.#rows.load(this.#context.tasks, snapshot, signal);
        return this.#arrived === arrived && this.#finishLoad(snapshot, [unpublished, ...arrived], isBehind);
      } finally {
        this.#arrived = undefined;
      }
    });
  }

  #finishLoad(snapshot: Snapshot, unpublished: readonly (readonly SignedRow[])[], isBehind: boolean): boolean {
    if (!unpublished.every((rows) => this.#rows.applyLive(rows))) return false;
    const map = jobStatus(snapshot, this.#job, this.#extents);
    this.#published = Published.of(this.#rows, isBehind ? firstApplying({ ...map, stale: [allTime] }) : map);
    const loaded = jobIn(snapshot, this.#job);
    const { latest } = this.#context.catalog;
    const now = jobIn(latest, this.#job);
    // Whatever else has been published during the load calls for another.
    const hasOnlyTicked = this.live
      ? revisionsBesideTicks(now) === revisionsBesideTicks(loaded)
      : now.revision === loaded.revision;
    this.#isInSync = !isBehind && hasOnlyTicked && this.#rows.hasRejectsOf(latest);
    this.#entry = latest.get("job", this.#job.name);
    this.#status = undefined;
    this.#onChange();
    return true;
  }
}
