import { setTimeout } from "node:timers/promises";
import { expect } from "vitest";
import { entriesOf } from "../../core/catalog-rows.ts";
import { select } from "../../core/engine/sinks/readers.ts";
import { shapes } from "../billing.ts";

const jobs = ["totals", "balances"];
/** These make about 60 segments, each too full for the first release to compact. */
const firstCharges = 5000;
const segmentSize = 8192;

/** A project that the first release has written, with what that release left in its catalog and its sinks. */
export class Upgrade {
  #billing;
  #segments;
  #identities;
  /** For each job, the rows that its sinks had in their final form. */
  #delivered = {};

  /** Has the first release catch up with a backlog, and then kills it under load. */
  static async from(script, billing) {
    const upgrade = new Upgrade();
    upgrade.#billing = billing;
    await billing.burst(firstCharges);
    const [catchUp, run] = [1, 2].map(() => billing.prepare([], script, { iceberg: undefined, segmentSize }));
    expect(await catchUp.go({ isOnce: true }).ended, catchUp.log).toEqual([0, null]);
    run.go();
    await billing.checkSinks();
    for (const job of jobs) upgrade.#delivered[job] = await upgrade.#inSinks(job);
    // The last window closes, so no later charge changes those rows.
    await setTimeout(1000);
    billing.startFeeding();
    await billing.progresses();
    await run.kill();
    expect(upgrade.format).toBe(1);
    upgrade.#segments = new Set(upgrade.#listedSegments());
    expect(upgrade.written).toBeGreaterThan(40);
    upgrade.#identities = upgrade.#versionsAndEpochs();
    return upgrade;
  }

  get format() {
    return entriesOf(this.#billing.directory, "project")[0].format;
  }

  /** How many segments the first release left. */
  get written() {
    return this.#segments.size;
  }

  /** How many of those the catalog still lists one by one. */
  get unpacked() {
    return this.#listedSegments().filter((id) => this.#segments.has(id)).length;
  }

  /** Each row that wasn't erased has the `_id` that it had, and no sink has started afresh or been sent it again. */
  async checkKept() {
    expect(this.format).toBe(2);
    expect(this.#versionsAndEpochs()).toEqual(this.#identities);
    for (const job of jobs) {
      const left = new Set(this.#billing.expected[job]);
      const kept = [...this.#delivered[job]].filter(([, { row }]) => left.has(row));
      expect(kept.length).toBeGreaterThan(this.#delivered[job].size / 2);
      const now = await this.#inSinks(job);
      expect(kept.map(([id]) => [id, now.get(id)])).toEqual(kept);
    }
  }

  #listedSegments() {
    return entriesOf(this.#billing.directory, "segment/charges").map(({ id }) => id);
  }

  /** A job with a new version is computed again, and a sink with a new epoch is filled again. */
  #versionsAndEpochs() {
    const { directory } = this.#billing;
    return {
      versions: entriesOf(directory, "job").map(({ version }) => version),
      epochs: jobs.flatMap((job) => entriesOf(directory, `sink/${job}`).map(({ cursor }) => cursor.epoch)),
    };
  }

  /** By `_id`, each row of a job's table, and how many records its topic has with that key. */
  async #inSinks(job) {
    const { url, topic } = this.#billing.settings;
    const rows = await select(url, `SELECT * FROM ${job}`);
    const found = new Map(rows.map((row) => [row._id, { row: shapes[job](row), records: 0 }]));
    for (const [id] of await this.#billing.read(`${topic}-${job}`)) if (found.has(id)) found.get(id).records++;
    return found;
  }
}
