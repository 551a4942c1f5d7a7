import assert from "node:assert/strict";
import { jobIn } from "../../core/catalog/job/read.ts";
import { erasedValuesOf } from "../../core/catalog/stream/erased-values.ts";
import { unfinishedErasures } from "../../core/catalog/stream/erasures.ts";
import { streamIn } from "../../core/catalog/stream/read.ts";
import { affectedBy } from "../../core/operators/common/analysis/reach.ts";
import { findValue } from "../core/find-value.ts";
import { withLayers } from "./layers.ts";
import { Random } from "./random.ts";
import { withExpiry, writeFaults } from "./scenario.ts";

/** The one value of each column that is ever erased. The person's is long enough to be searched for in bytes. */
const erasedValues = { k: "y-4f9c2e71d0b3", v: 3 };

/** A seed's scenario in which a person is erased from every stream and table, and sometimes an amount from the streams. */
export function withErasing(plain, seed: number) {
  const random = new Random(~(11 * seed));
  const scenario = [withLayers, withExpiry][seed % 5]?.(plain, seed) ?? plain;
  // A record that is erased later has moved the frontier, and one that is dropped has not. Its twin makes them alike.
  const withTwins = (arrivals) =>
    arrivals.flatMap((arrival) => {
      const k = arrival.k === "y" || random.oneIn(4) ? erasedValues.k : arrival.k;
      const mayGo = k === erasedValues.k || arrival.v === erasedValues.v;
      return mayGo
        ? [
            { ...arrival, k },
            { ...arrival, k: "x", v: 4, afterMs: 1 },
          ]
        : [arrival];
    });
  const erase = (column) => ({
    kind: "erase",
    column,
    machine: random.pick("first", "second"),
    ...(random.oneIn(2) && { fault: random.pick(...writeFaults), writes: random.below(random.pick(8, 30)) }),
  });
  const erasures = (at) =>
    at === 1 || (at > 0 && random.oneIn(3)) ? [erase(at === 1 ? "k" : random.pick("k", "v"))] : [];
  return {
    ...scenario,
    erasing: true,
    // A sink of settled rows would find that an erasure has changed some.
    sink: scenario.sink && "table",
    steps: scenario.steps.map((step, at) => ({
      ...step,
      upsets: [...erasures(at), ...step.upsets],
      arrivals: withTwins(step.arrivals),
      // An erasure takes a few hundred milliseconds to begin, and records should meet it at each stage.
      trickle: withTwins(step.trickle.map((arrival) => ({ ...arrival, afterMs: arrival.afterMs * random.pick(1, 4) }))),
    })),
  };
}

export function erasingCommand(world, { column }) {
  return async (app, _, signal) => {
    for (const { name, spec } of world.streams)
      if (column === "k" || !spec.table)
        await app.erase(name, { where: { [column]: erasedValues[column] }, yes: true, signal });
  };
}

const erasedColumns = (snapshot, stream) =>
  erasedValuesOf(snapshot, stream)?.rules.map(({ fields }) => fields[0].name) ?? [];

/** Whether a record has a value that its stream remembers. */
export function isErased({ snapshot }, { stream, row }): boolean {
  return erasedColumns(snapshot, stream).some((column) => row[column] === erasedValues[column]);
}

export function isErasing({ snapshot, streams }): boolean {
  return streams.some(({ name }) => unfinishedErasures(snapshot, name).length > 0);
}

/** Notes each erasure's start and end, and what the streams drop. */
export function watchErasures(world, writer, before, after) {
  for (const { name } of world.streams) {
    const [was, is] = [before, after].map((snapshot) => erasedValuesOf(snapshot, name));
    if (is?.stamp !== was?.stamp) world.count("erasure");
    if (is?.dropped > was?.dropped) world.count("dropped");
    const hasEnded = unfinishedErasures(after, name).length < unfinishedErasures(before, name).length;
    if (hasEnded && !writer.command) world.count("erasure finished by a run");
  }
}

/** Results over records that have been lost or have expired can't be computed again, and may keep the person. */
function isPersonGone(world): boolean {
  const { snapshot, streams } = world;
  const isWhole = ({ holes, expired }) => holes.every(({ kind }) => kind !== "lost") && expired.times.length === 0;
  const isGoneFrom = ({ name }) => erasedColumns(snapshot, name).includes("k") && isWhole(streamIn(snapshot, name));
  return !isErasing(world) && streams.every(isGoneFrom) && !world.log.records.some(({ dropped }) => dropped);
}

/** The times whose rows were made of records that have expired, and so may still include erased ones. */
export function timesOutOfReach({ scenario, snapshot }, job) {
  if (!scenario.erasing) return [];
  return affectedBy(job.plan, (name) => streamIn(snapshot, name).expired.times, {
    extents: jobIn(snapshot, job).extents,
  });
}

const law = "an erased record never returns";

export function checkShown(world, what: string, rows: unknown): void {
  const text = JSON.stringify(rows, (_, value) => (typeof value === "bigint" ? String(value) : value));
  if (world.hasPersonGone) assert(!text.includes(erasedValues.k), `${law}, but ${what} has one`);
}

/** An erasure changes what an effect remembers without calling it, so the usual laws of its calls give way to this one. */
export function callsBesideErasures(world) {
  return {
    options: world.scenario.effect,
    note: (_, call) => checkShown(world, "an effect's call", call),
    checkEnd() {},
  };
}

export class ErasureLaws {
  #world;
  #observer;

  constructor(world, observer) {
    [this.#world, this.#observer] = [world, observer];
  }

  async checkStep() {
    const world = this.#world;
    const { snapshot, streams } = world;
    for (const { name, spec } of streams) {
      const isRewriting = unfinishedErasures(snapshot, name).some(({ stage }) => stage === "records");
      if (isRewriting || !erasedValuesOf(snapshot, name)) continue;
      const archived = await this.#observer.archivedRows(spec);
      assert.deepEqual(
        archived.filter((row) => isErased(world, { stream: name, row })),
        [],
        `${law}, but ${name} has one`,
      );
    }
    world.hasPersonGone ||= isPersonGone(world);
    checkShown(world, "the job", await this.#observer.items());
  }

  /** A machine whose process has died keeps its cache until another starts there, so only what they share is searched. */
  async checkEnd() {
    const world = this.#world;
    if (!isPersonGone(world)) return;
    world.count("search of every byte");
    const places = await findValue(erasedValues.k, { store: world.store, catalog: world.catalog });
    assert.deepEqual(places, [], `${law}, but its value is still stored`);
  }
}
