import assert from "node:assert/strict";
import { layersIn } from "../../core/catalog/job/layers.ts";
import { archivedIn, sumCounts } from "../../core/catalog/stream/read.ts";
import { rowsTable } from "../../core/engine/compute/tables.ts";
import { readPlainly } from "../core/iceberg/plain-reader.ts";
import { byText } from "../core/iceberg/queried.ts";
import { checkShown } from "./erasing.ts";

export const icebergEveryMs = 1000;

/** Any scenario, with tables that are published often and whose snapshots soon expire. */
export function withIceberg(scenario) {
  return { ...scenario, iceberg: { every: `${icebergEveryMs}ms`, keep: "5s" } };
}

export class IcebergLaws {
  #world;
  #observer;

  constructor(world, observer) {
    [this.#world, this.#observer] = [world, observer];
  }

  /** Every snapshot that a table lists can be read whole, and its current one is a state that the catalog has had. */
  async checkStep() {
    const world = this.#world;
    for (const { id, metadata, snapshots } of world.snapshot.all("icebergTable")) {
      let rows = [];
      for (const snapshot of snapshots) {
        ({ rows } = await readPlainly(world.store.locate(metadata.key), snapshot.id));
        checkShown(world, `the Iceberg table of ${id}`, rows);
      }
      world.count("Iceberg table read");
      await this.#compare(id, rows, world.history.get(snapshots.at(-1).shows));
    }
  }

  /** Once the faults have stopped, every table comes to show the catalog as it is. */
  async checkEnd() {
    const { snapshot, store, streams } = this.#world;
    for (const id of [...streams.map(({ name }) => `streams/${name}`), "jobs/subject"]) {
      const entry = snapshot.get("icebergTable", id);
      assert(entry, `${id} is published`);
      await this.#compare(id, (await readPlainly(store.locate(entry.metadata.key))).rows, snapshot);
    }
  }

  async #compare(id: string, rows, shown) {
    const world = this.#world;
    const [namespace, name] = id.split("/");
    if (namespace === "streams") {
      if (world.streams.some((stream) => stream.name === name && stream.spec.table)) return;
      assert.equal(rows.length, sumCounts(archivedIn(shown, name)).accepted, `${id} has each archived record once`);
      return;
    }
    // An erasure deletes replaced results at once, so an older state of them can't be read.
    const isOlder = JSON.stringify(layersIn(shown, name)) !== JSON.stringify(layersIn(world.snapshot, name));
    if (world.scenario.erasing && isOlder) return;
    const job = world.jobs.flat().find((each) => each.name === name && each.version === shown.get("job", name).version);
    const items = await this.#observer.itemsOf(rowsTable(job), shown);
    const asText = (_, value) => (typeof value === "bigint" ? Number(value) : value);
    const expected = JSON.parse(
      JSON.stringify(
        items.map(({ row, _id }) => ({ ...row, _id })),
        asText,
      ),
    );
    const found = JSON.parse(JSON.stringify(rows.map(({ _time, ...row }) => row)));
    assert.deepEqual(found.sort(byText), expected.sort(byText), `${id} is one state of the job's results`);
  }
}
