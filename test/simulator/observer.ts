import assert from "node:assert/strict";
import { join } from "node:path";
import { settingsOf } from "../../app/config.ts";
import { operationsOf } from "../../app/open.ts";
import { OpenProject } from "../../app/open-project.ts";
import { openRuntime } from "../../app/open-runtime.ts";
import { rowReader } from "../../core/base/schema/values.ts";
import { allTime, contains } from "../../core/base/time/ranges.ts";
import { layersIn } from "../../core/catalog/job/layers.ts";
import { jobIn } from "../../core/catalog/job/read.ts";
import { partitionKeyOf } from "../../core/catalog/offsets.ts";
import { offsetsRead } from "../../core/catalog/stream/coverage.ts";
import { streamIn } from "../../core/catalog/stream/read.ts";
import { rowsTable } from "../../core/engine/compute/tables.ts";
import { inputStatus, jobStatus, statuses } from "../../core/engine/status.ts";
import { names, parquet } from "../../core/sql/text.ts";
import { findSegmentsWhere } from "../../core/storage/index/read-segments.ts";
import { readResults } from "../../core/storage/results/read-results.ts";
import { evaluate } from "../laws/agreement.ts";
import { TooLarge } from "../laws/twin.ts";
import { isErased } from "./erasing.ts";

/** Reads the project while the world stands still, past every fault, and works out what it should find. */
export class Observer {
  #world;
  #runtime;
  #jobs;
  #rows = {};

  static async open(world) {
    const observer = new Observer();
    const { catalog, store, log, time, root } = world;
    const connector = (kind, port) => ({ kind, connect: async () => ({ ...port, close() {} }) });
    observer.#world = world;
    observer.#jobs = world.twins.map((_, version) => world.jobsOf(version));
    const config = {
      jobs: observer.#jobs[0],
      catalog: connector("catalog", { changesSince: (stamp) => catalog.changesSince(stamp) }),
      store: connector("store", { get: (key, file) => store.get(key, file), locate: (key) => key }),
      log: connector("log", { read: (request, into) => log.readPastFaults(request, into) }),
      directory: join(root, "observer"),
      threads: 1,
    };
    observer.#runtime = await openRuntime(config, settingsOf(config), { root, clock: time });
    return observer;
  }

  get version() {
    const isCurrent = ({ name, spec }) => this.#world.snapshot.get("job", name)?.version === spec.version;
    return this.#jobs[1].every(isCurrent) ? 1 : 0;
  }

  get jobs() {
    return this.#jobs[this.version].map(({ spec }) => spec);
  }

  get job() {
    return this.jobs.at(-1);
  }

  get app() {
    return operationsOf(new OpenProject(this.#runtime, settingsOf({ jobs: this.#jobs[this.version] })));
  }

  get status() {
    return jobStatus(this.#world.snapshot, this.job);
  }

  /** The published rows, as the reference's items, each with its `_id` and `_status` beside. */
  async items() {
    const { job, status } = this;
    const { snapshot } = this.#world;
    const layers = JSON.stringify([this.version, layersIn(snapshot, job.name).map(({ id, ranges }) => [id, ranges])]);
    if (this.#rows.layers !== layers) this.#rows = { layers, items: await this.itemsOf(rowsTable(job)) };
    assert.equal(new Set(this.#rows.items.map(({ _id }) => _id)).size, this.#rows.items.length, "ids are unique");
    return this.#rows.items.map((item) => ({
      ...item,
      _status: statuses.find((name) => contains(status[name], item.time)),
    }));
  }

  async itemsOf(table, snapshot = this.#world.snapshot) {
    const found = await this.task(async (task) => {
      const rows = await readResults(task, snapshot, table, [allTime]);
      return task.sql.rows(`SELECT ${[...names(table.columns), "_time // 1000", "_id"]} FROM ${rows}`);
    });
    const read = rowReader(table.columns);
    return found.map((row) => ({ row: read(row), time: Number(row.at(-2)), _id: row.at(-1) }));
  }

  /** The `k` and `v` in a stream's segments, read past the engine's own filter. */
  archivedRows({ name }) {
    return this.task(async (task) => {
      const segments = await findSegmentsWhere(task.pages, this.#world.snapshot, name, () => true);
      if (segments.length === 0) return [];
      const rows = await task.sql.rows(
        `SELECT k, v::INTEGER FROM ${parquet(await task.localPaths(segments.map(({ file }) => file)))}`,
      );
      return rows.map(([k, v]) => ({ k, v }));
    });
  }

  task(work) {
    return this.#runtime.tasks.run(undefined, work);
  }

  /** The times whose rows an earlier version made, or that depend on such rows of a job above. */
  get outdated() {
    const { snapshot } = this.#world;
    const { slices, version, extents } = jobIn(snapshot, this.job);
    const own = slices.filter((slice) => slice.version !== version);
    return [...own, ...inputStatus(snapshot, this.job.plan, extents).outdated];
  }

  /** Every record, but for those that left the log before any checkpoint could note them, and those that are erased. */
  get records() {
    return this.#world.log.records.flatMap((record) => {
      if (isErased(this.#world, record)) return [];
      const entry = streamIn(this.#world.snapshot, record.stream);
      const lane = partitionKeyOf(
        entry.sources.find(({ identity }) => identity === record.topicId)?.id,
        record.partition,
      );
      const { start = 0, end = 0 } = entry.partitions[lane] ?? {};
      if (record.dropped && !(start <= record.offset && record.offset < end)) return [];
      return [{ ...record, lane, isRead: contains(offsetsRead(entry)[lane] ?? [], record.offset) }];
    });
  }

  /** The reference's answer over some records, or undefined where it has none. */
  expected(records, version = this.version) {
    const { twins, scenario } = this.#world;
    // Ties break by source before partition.
    const logged = records.map((record) => ({ ...record, partition: 100 * record.incarnation + record.partition }));
    try {
      return evaluate(twins[version], logged, scenario, this.#world.advancedTo);
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
    }
  }

  close() {
    return this.#runtime.close();
  }
}
