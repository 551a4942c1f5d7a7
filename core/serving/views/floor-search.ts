import { Alarm } from "../../base/alarm.ts";
import { limits } from "../../base/limits.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobLease, leaseIn, liveLease } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { isOurs } from "../../scheduler/polling.ts";
import type { Floor } from "./view-floor.ts";
import { floorOfLogs, noFloor } from "./view-floor.ts";
import type { ViewContext } from "./views.ts";

/** A log that takes longer than this to describe a topic is asked again. */
const logAnswerMsMax = 4000;

/** Finds out how much of a view its other owners, present or ended, may have shown to a client. */
export class FloorSearch {
  /** Stops watching the view's lease. */
  readonly close: () => void;
  readonly #context: ViewContext;
  readonly #job: JobSpec;
  readonly #onLastingFloor: (floor: Floor) => void;
  /** Who has the view's lease. Each owner that ends may have shown rows that it never committed. */
  #owner: string | undefined;
  #endedOwners = 0;
  /** How many of those the lasting floors allow for. */
  #endedOwnersInFloors = 0;

  /** `onLastingFloor` is given each floor that holds for all clients, since it is that of an owner which has ended. */
  constructor(context: ViewContext, job: JobSpec, onLastingFloor: (floor: Floor) => void) {
    const { catalog, host } = context;
    const lease = jobLease(job);
    this.#context = context;
    this.#job = job;
    this.#onLastingFloor = onLastingFloor;
    this.#noteOwner(catalog.latest);
    // A lease that looks like our own was left by an earlier turn, or by a dead process that had this pid.
    if (isOurs(host, catalog.latest.get("lease", lease))) this.#endedOwners++;
    this.close = catalog.watch([["lease", lease]], (snapshot) => this.#noteOwner(snapshot));
  }

  /**
   * A client may come from a process that has shown it more than is committed. Only the logs can say how much, so this
   * gives undefined if they have not answered by the deadline.
   */
  async find(stop: AbortSignal, deadline: number): Promise<Floor | undefined> {
    const { catalog, clock, host } = this.#context;
    const name = jobLease(this.#job);
    const first = leaseIn(catalog.latest, name);
    while (!stop.aborted && clock.now() < deadline) {
      const lease = leaseIn(catalog.latest, name);
      const isElsewhere = lease !== undefined && !isOurs(host, lease);
      const endedOwners = this.#endedOwners;
      const hasOwnerGone = isElsewhere && !liveLease(catalog.latest, name, host, clock.now());
      const afterCrash = endedOwners > this.#endedOwnersInFloors || hasOwnerGone;
      // An owner that has renewed its lease meanwhile has also committed what it had shown.
      if (!afterCrash && (!isElsewhere || lease.expiresAt !== first?.expiresAt)) return noFloor;
      const floor = await this.#askLogs(afterCrash, stop);
      if (floor && afterCrash) {
        this.#onLastingFloor(floor);
        this.#endedOwnersInFloors = endedOwners;
      }
      if (floor) return floor;
      await catalog.snapshot();
    }
    return undefined;
  }

  /** If they fail or hang, it gives undefined after a pause. */
  async #askLogs(afterCrash: boolean, stop: AbortSignal): Promise<Floor | undefined> {
    const { clock } = this.#context;
    const answered = new Alarm();
    let floor: Floor | undefined;
    const note = (found: Floor | undefined): void => {
      floor = found;
    };
    floorOfLogs(this.#context, this.#job, afterCrash)
      .then(note, () => {})
      .finally(answered.ring);
    await answered.wait(clock, logAnswerMsMax, stop);
    if (!floor) await clock.sleep(limits.idlePollMs, stop);
    return floor;
  }

  #noteOwner(snapshot: Snapshot): void {
    const owner = snapshot.get("lease", jobLease(this.#job))?.owner;
    if (this.#owner !== undefined && owner !== this.#owner) this.#endedOwners++;
    this.#owner = owner;
  }
}
