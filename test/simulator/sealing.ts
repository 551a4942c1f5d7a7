import assert from "node:assert/strict";
import { allTime, contains, intersect, until } from "../../core/base/time/ranges.ts";
import { jobIn } from "../../core/catalog/job/read.ts";
import { sealedTimes, sealedTo } from "../../core/catalog/job/seal.ts";
import { coveredOffsets } from "../../core/catalog/stream/coverage.ts";
import { streamIn } from "../../core/catalog/stream/read.ts";
import { readSealHistory, rehash, standingSeals } from "../../core/engine/seal/seal-history.ts";
import { outputCellAt } from "../../core/operators/common/analysis/output-windows.ts";
import { upstreamJobsOf } from "../../core/operators/common/analysis/tree.ts";
import { ledgerTable } from "../../core/operators/results/ledger.ts";
import { bag } from "../laws/agreement.ts";
import { withLayers } from "./layers.ts";
import { Random } from "./random.ts";
import { partitions, withExpiry, writeFaults } from "./scenario.ts";

/** Rows over all time can't be sealed. A family's step has its window among its options. */
function withWindow(step) {
  if (step.options?.window) return { ...step, options: withWindow(step.options) };
  return step.window?.kind === "none" ? { ...step, window: { kind: "tumbling", width: 4 } } : step;
}

/** A seed's scenario in which the subject is sealed and unsealed, and a job called `booked` reads its adjustments. */
export function withSealing(plain, seed: number) {
  const random = new Random(~(7 * seed));
  const scenario = [withLayers, withExpiry][seed % 5]?.(plain, seed) ?? plain;
  const onTime = scenario.onTime && random.oneIn(4);
  const stream = () => random.pick("a", "b");
  const record = (tick) => ({
    stream: stream(),
    partition: random.below(partitions),
    tick,
    k: random.pick("x", "y"),
    v: random.below(7),
  });
  const late = () => ({ ...record(random.below(12)), afterMs: random.pick(1, 4, 15, 50, 150) });
  const command = () => ({
    kind: random.pick("seal", "seal", "seal", "unseal"),
    machine: random.pick("first", "second"),
    tick: random.below(20),
    ...(random.oneIn(3) && { fault: random.pick(...writeFaults), writes: random.below(4) }),
  });
  // What a hole covers is known only of records that are on time.
  const isPossible = ({ kind }) => onTime || (kind !== "retention" && kind !== "recreate");
  const steps = [
    ...scenario.steps,
    ...scenario.steps.slice(-1).map((last) => ({ ...last, upsets: [], arrivals: [], trickle: [] })),
  ];
  return {
    ...scenario,
    recipe: scenario.recipe.map(withWindow),
    onTime,
    sealing: { after: random.oneIn(2) ? undefined : `${random.pick(0, 2) * scenario.scale[1]}ms` },
    limits: { ...scenario.limits, sealStepMsMin: 1, sealStepMsMax: 1, maintenanceEveryMs: random.pick(300, 5000) },
    steps: steps.map((step, at) => ({
      ...step,
      ms: Math.max(step.ms, 600),
      upsets: [...step.upsets.filter(isPossible), ...(at > 0 ? [command()] : [])],
      arrivals:
        onTime || at > 0
          ? step.arrivals
          : [...step.arrivals, { ...record(28), stream: "a" }, { ...record(28), stream: "b" }],
      trickle: onTime ? step.trickle : [...step.trickle, late(), late()],
    })),
  };
}

/** The command for an upset, with its time moved to the edge of a window. */
export function sealingCommand(world, { kind, tick }) {
  return (app, jobs, signal) => {
    const time = Math.max(outputCellAt(jobs.at(-1).spec.plan, world.timeOf(tick)).from, -1e13);
    return kind === "seal" ? app.seal("subject", { to: time, signal }) : app.unseal("subject", { from: time, signal });
  };
}

/** Notes how far back the seal has moved, since the rows after that may have changed. */
export function watchSeal(world, before, after) {
  const [was, is] = [before, after].map((snapshot) => sealedTo(snapshot.get("job", "subject") ?? {}));
  if (is !== was) world.count(is > was ? "sealed" : "unsealed");
  world.sealedThroughout = Math.min(world.sealedThroughout ?? allTime.to, is);
}

const textsAt = (items, times) =>
  bag(items.filter(({ time }) => contains(times, time)).map(({ row, _id }) => [_id, row]));

export class SealLaws {
  #world;
  #observer;
  /** The rows that were sealed when it last looked. */
  #seen = { items: [], times: [] };

  constructor(world, observer) {
    [this.#world, this.#observer] = [world, observer];
  }

  async checkStep() {
    const world = this.#world;
    const { snapshot } = world;
    const items = await this.#observer.items();
    const held = intersect(this.#seen.times, until(world.sealedThroughout));
    assert.deepEqual(textsAt(items, held), textsAt(this.#seen.items, held), "a sealed row never changes");
    this.#seen = { items, times: sealedTimes(jobIn(snapshot, this.#observer.job)) };
    world.sealedThroughout = allTime.to;

    const seals = await this.#observer.task(async (task) => {
      const standing = standingSeals(await readSealHistory(task, snapshot, "subject"));
      assert.deepEqual(
        await rehash(task, snapshot, "subject", standing),
        standing,
        "a sealed row never changes its hash",
      );
      return standing;
    });
    for (const seal of seals) this.#checkOffsets(seal, items);
  }

  /** A seal is atomic: its rows are the reference's for exactly the offsets that it recorded. */
  #checkOffsets(seal, items) {
    const { snapshot, streams, jobs } = this.#world;
    const hasLost = streams.some(({ name }) => streamIn(snapshot, name).holes.some(({ kind }) => kind === "lost"));
    if (hasLost || upstreamJobsOf(this.#observer.job.plan).length > 0) return;
    const included = this.#observer.records.filter(({ stream, lane, offset }) =>
      contains(coveredOffsets(seal.coverage, stream)[lane] ?? [], offset),
    );
    const version = jobs.findIndex((each) => each.at(-1).version === seal.version);
    const expected = this.#observer.expected(included, version);
    const rowsOf = (some) => bag(some.filter(({ time }) => contains([seal], time)).map(({ row }) => row));
    if (expected) assert.deepEqual(rowsOf(items), rowsOf(expected.items), "a seal has the rows of its offsets");
  }

  /** The published rows with each line of the ledger applied in turn. They are then held to the reference. */
  async adjustedItems(items) {
    const observer = this.#observer;
    const lines = await observer.itemsOf(ledgerTable(observer.job));
    if (lines.length > 0) this.#world.count("adjustment");
    const rows = new Map(items.map((item) => [item._id, item]));
    for (const { row: line } of lines.toSorted((a, b) => a.row._sequence - b.row._sequence)) {
      const { _sign, _cause, _sequence, _row_time, _row_id, ...row } = line;
      assert.deepEqual(bag([rows.get(_row_id)?.row ?? null]), bag([_sign < 0 ? row : null]), "a change is booked once");
      if (_sign < 0) rows.delete(_row_id);
      else rows.set(_row_id, { row, time: Number(_row_time / 1000n), _id: _row_id });
    }

    const idsOf = (some) => some.map(({ _id, time }) => `${time} ${_id}`).sort();
    const booked = await observer.itemsOf({ job: "booked", name: "rows", columns: {} });
    assert.deepEqual(
      idsOf(booked),
      idsOf(lines.filter(({ row }) => row._cause !== "erasure")),
      "a job that reads adjustments has each of them once",
    );
    return [...rows.values()];
  }
}
