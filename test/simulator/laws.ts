import assert from "node:assert/strict";
import { allTime, contains, subtract, union } from "../../core/base/time/ranges.ts";
import { deliveredRevision } from "../../core/catalog/job/changelog.ts";
import { changesAfter } from "../../core/catalog/job/outbox.ts";
import { jobIn } from "../../core/catalog/job/read.ts";
import { jobLease, streamLease } from "../../core/catalog/leases.ts";
import { coverageOf } from "../../core/catalog/stream/coverage.ts";
import { streamIn } from "../../core/catalog/stream/read.ts";
import { planDelivery } from "../../core/engine/sinks/plan-delivery.ts";
import { stalenessOf } from "../../core/engine/staleness.ts";
import { jobStatus, streamStatus, todaysStatus } from "../../core/engine/status.ts";
import { sourcesOf, upstreamJobsOf } from "../../core/operators/common/analysis/tree.ts";
import { bag, expectJoinStates, expectRejects, showsProgress } from "../laws/agreement.ts";
import { ErasureLaws, isErasing, timesOutOfReach } from "./erasing.ts";
import { SealLaws } from "./sealing.ts";

const rowsAt = (items, times) => bag(items.filter(({ time }) => contains(times, time)).map(({ row }) => row));

const isAnyOnlyInMemory = (snapshot, records) =>
  records.some(
    ({ stream, lane, offset, dropped }) =>
      dropped && snapshot.all("read", stream).some(({ offsets }) => contains(offsets[lane] ?? [], offset)),
  );

const hasExpired = ({ snapshot, streams }) =>
  streams.some(({ name }) => streamIn(snapshot, name).expired.times.length > 0);

function isEffectBehind(snapshot, job, options) {
  const { cursor, memory } = snapshot.get("sink", "effect", job.name);
  return memory?.due !== undefined || planDelivery(snapshot, job, options, cursor) !== undefined;
}

/** The four laws of status, and the agreement with the reference that must follow once faults stop. */
export class Laws {
  #world;
  #observer;
  #seals;
  #erasures;
  /** What the present version has ever called final. */
  #final = { changes: 0, complete: [], expired: new Set() };

  constructor(world, observer) {
    [this.#world, this.#observer] = [world, observer];
    this.#seals = world.scenario.sealing && new SealLaws(world, observer);
    this.#erasures = world.scenario.erasing && new ErasureLaws(world, observer);
  }

  /** The first three, which hold at every moment while records are on time. */
  async checkStep() {
    const { scenario, counts, snapshot } = this.#world;
    await this.#seals?.checkStep();
    await this.#erasures?.checkStep();
    if (!scenario.onTime || isErasing(this.#world)) return;
    const changes = (counts["version changed"] ?? 0) + (counts.erasure ?? 0);
    if (changes !== this.#final.changes) this.#final = { changes, complete: [], expired: new Set() };
    const { records, status } = this.#observer;
    for (const { stream, time, lane, offset, dropped, isRead } of records) {
      const { spec } = this.#world.streams.find(({ name }) => name === stream);
      const { complete } = streamStatus(snapshot, { kind: "scan", stream: spec, columns: spec.columns });
      assert(isRead || !contains(complete, time), `${stream} is complete without offset ${offset} of ${lane}`);
      const hole = streamIn(snapshot, stream).holes.find((each) => each.lane === lane && contains([each], offset));
      assert(dropped || hole?.kind !== "lost", "only what the log has dropped is lost");
      assert(!hole || hole.times.from <= time, "a hole begins no later than its records");
    }
    // The reference has the lost records too, so a range that is complete without one differs from it.
    const complete = subtract(
      union(this.#final.complete, status.complete),
      timesOutOfReach(this.#world, this.#observer.job),
    );
    this.#final.complete = complete;
    const expected = this.#observer.expected(records);
    if (expected && complete.length > 0)
      assert.deepEqual(
        rowsAt(await this.#observer.items(), complete),
        rowsAt(expected.items, complete),
        "a range that has been complete has the reference's rows",
      );
    await this.#checkExpired(records);
  }

  async #checkExpired(records) {
    const { snapshot, streams } = this.#world;
    const { app, job } = this.#observer;
    const hasFrontier = streams.some(({ name }) => streamIn(snapshot, name).frontier > allTime.from);
    const input = JSON.stringify(streams.map(({ name }) => streamIn(snapshot, name)));
    if (job.joins.length === 0 || !hasFrontier || input === this.#final.input || isAnyOnlyInMemory(snapshot, records))
      return;
    this.#final.input = input;
    const listed = async (state) =>
      (await app.joins(job.name, { state, limit: 1e6 })).records.map((record) =>
        JSON.stringify([record.join, record.side, record.id, record.key]),
      );
    const { expired } = this.#final;
    const now = await listed("expired");
    if ([...expired].some((record) => !now.includes(record)))
      assert.deepEqual(
        (await listed("matched")).filter((record) => expired.has(record)),
        [],
        "an expired record never matches",
      );
    for (const record of now) expired.add(record);
  }

  /** The fourth: what is still to be done, in words, or undefined. */
  unsettled() {
    const { snapshot, streams, scenario, client } = this.#world;
    const { records, version, job, jobs } = this.#observer;
    if (!snapshot.get("job", job.name) || version !== this.#world.version) return "the newest version is not current";
    if (isErasing(this.#world)) return "an erasure is not finished";
    if (records.some(({ dropped, isRead }) => !dropped && !isRead)) return "a record is unread";
    if (isAnyOnlyInMemory(snapshot, records)) return "a record that the log has dropped is not archived";
    if (client && !client.isConnected) return "the view's client has no answer";
    for (const each of jobs) {
      const { name, plan } = each;
      if (this.#isFencedFromAfar(each)) return `the fence of a dead process on another machine holds ${name}`;
      if (snapshot.all("failure", name).some(({ doing }) => doing.startsWith("refreshing")))
        return `a refresh of ${name} waits to be tried again`;
      const status = jobStatus(snapshot, each);
      if (status.partial.length + status.stale.length > 0) return `a range of ${name} is partial or stale`;
      // In status, a gap hides that a range is stale too.
      const slices = stalenessOf(snapshot, plan, jobIn(snapshot, each), coverageOf(snapshot, sourcesOf(plan)));
      if (slices.some(({ stale, frozen }) => subtract(stale, frozen).length > 0))
        return `a range of ${name} with a gap is stale`;
    }
    if (client?.status === "stale" || client?.status === "partial") return "the view is partial or stale";
    const read = records.filter((each) => each.isRead && showsProgress(each));
    for (const { name } of streams) {
      const newest = Math.max(...read.filter(({ stream }) => stream === name).map(({ time }) => time));
      if (streamIn(snapshot, name).frontier < newest - scenario.lateness * scenario.scale[1]) return "a frontier lags";
    }
    if (scenario.effect && isEffectBehind(snapshot, job, scenario.effect)) return "the effect lags";
    return changesAfter(snapshot, job.name, deliveredRevision(snapshot, job.name)).length > 0
      ? "the sink lags"
      : undefined;
  }

  /** Only on its own machine is a process known to be dead. Elsewhere its fence stands until it lapses. */
  #isFencedFromAfar(job) {
    const { snapshot, time, processes } = this.#world;
    const { fence } = jobIn(snapshot, job);
    return (
      fence?.expiresAt > time.now() && processes.some(({ isAlive, machine }) => isAlive && machine !== fence.machine)
    );
  }

  /** Refreshes alone would give the right rows too, so no other law sees a job that never comes back to the ticks. */
  #checkAttached() {
    const { snapshot, scenario, processes } = this.#world;
    // State that doesn't fit in memory keeps a job in bulk for minutes.
    if (scenario.limits.stateMemoryShare) return;
    for (const { pid, liveJobs } of processes.filter(({ isAlive }) => isAlive))
      for (const { name, streams, attachment } of liveJobs) {
        const job = this.#observer.jobs.find((each) => each.name === name);
        const jobs = [{ name }, ...(job ? upstreamJobsOf(job.plan) : [])];
        const leases = [...jobs.map(jobLease), ...streams.map((stream) => streamLease({ name: stream }))];
        if (leases.every((lease) => snapshot.get("lease", lease)?.pid === pid))
          assert.deepEqual(attachment?.behind, [], `${name} ends attached to the ticks, and follows all times`);
      }
  }

  async checkEnd() {
    const { snapshot, streams, scenario, sink, client, counts } = this.#world;
    const observer = this.#observer;
    const { status, records, outdated, job } = observer;
    const holes = streams.flatMap(({ name }) => streamIn(snapshot, name).holes);
    if (holes.length > 0) this.#world.count("loss");
    if (hasExpired(this.#world)) this.#world.count("expiry");
    const isWhole = holes.length === 0 && !hasExpired(this.#world);
    if (isWhole) assert.deepEqual(status.gap, [], "only loss and expiry make a gap");
    const isCurrent = (each) => jobIn(snapshot, each).slices.every(({ version }) => version === each.version);
    if (isWhole && observer.jobs.every(isCurrent)) this.#checkAttached();
    await this.#erasures?.checkEnd();
    const items = await observer.items();
    const rows = items.map(({ row, _id, _status }) => ({ ...row, _id, _status }));
    if (isWhole && !counts["version changed"]) this.#world.effectCalls?.checkEnd(rows);
    sink?.check(rows, { isFinal: scenario.onTime && !counts["version changed"] });

    // Results keep a record that was read and only then lost.
    const isCertain = !hasExpired(this.#world) && holes.every(({ readAt }) => readAt === undefined);
    client?.checkEnd(records, { isCertain });

    const expected = observer.expected(records.filter(({ isRead }) => isRead));
    if (!expected) return this.#world.count("no reference");
    const uncertain = isCertain ? [] : union(status.gap, todaysStatus(snapshot, job).gap);
    const compared = subtract([allTime], union(uncertain, outdated, timesOutOfReach(this.#world, job)));
    const today = (await this.#seals?.adjustedItems(items)) ?? items;
    const law = this.#seals ? "sealed plus adjustments equals the reference" : "the final rows";
    assert.deepEqual(rowsAt(today, compared), rowsAt(expected.items, compared), law);
    if (!isWhole) return;
    if (outdated.length === 0 && scenario.recipe.some(({ throws }) => throws))
      await expectRejects(observer.app, job.name, expected.world, "the end");
    // A join's states are worked out from the stored rows of the jobs above, which may be an earlier version's.
    if (job.joins.length > 0 && observer.jobs.slice(0, -1).every(isCurrent))
      await expectJoinStates(observer.app, job.name, expected.world, "the end");
  }
}
