import type { DuckDBValue } from "@duckdb/node-api";
import { limits } from "../../base/limits.ts";
import { type Row, rowReader, toJson } from "../../base/schema/values.ts";
import { allTime, contains } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Layer } from "../../catalog/entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { rejectsTable, rowsTable } from "../../engine/compute/tables.ts";
import { jobStatus, statuses } from "../../engine/status.ts";
import { names, unionAll } from "../../sql/text.ts";
import { layersOf, patchMarks, readFiles, readResults } from "../../storage/results/read-results.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import type { TaskRunner } from "../../storage/tasks/task-runner.ts";
import type { ViewSnapshot } from "../reports/reports.ts";
import { firstRows } from "../reports/row-page.ts";

interface CachedRow {
  readonly id: string;
  readonly time: number;
  readonly row: Row;
}

/** Keeps a product such as `49 * (1 / 49)` from being rounded down to the whole number below. */
const roundingSlack = 1e-9;

/** A view's published rows in memory. An update reads only the patches that are new. */
export class ViewRows {
  readonly #job: JobSpec;
  #layers: ReadonlySet<Layer> = new Set();
  #rows: readonly CachedRow[] = [];
  #truncated = false;
  #rejects: { readonly layers: readonly Layer[]; readonly count: number } = { layers: [], count: 0 };

  constructor(job: JobSpec) {
    this.#job = job;
  }

  /** The view's rows as of a snapshot of the catalog. Calls must not overlap. */
  async at(
    tasks: TaskRunner,
    snapshot: Snapshot,
    signal: AbortSignal,
  ): Promise<{ snapshot: ViewSnapshot; text: string }> {
    const layers = layersOf(snapshot, rowsTable(this.#job), [allTime]);
    const added = layers.filter((layer) => !this.#layers.has(layer));
    const arePatches =
      layers.length - added.length === this.#layers.size && added.every(({ kind, cut }) => kind === "patch" && !cut);
    const areFew =
      added.reduce((sum, { rows }) => sum + rows, 0) <= limits.viewRowsMax &&
      added.reduce((sum, { file }) => sum + file.bytes, 0) <= limits.viewBytesMax;
    if (!arePatches || added.length > 0) {
      await tasks.run(signal, (task) =>
        arePatches && areFew
          ? this.#applyPatches(task, task.pin(snapshot), added)
          : this.#loadAll(task, task.pin(snapshot)),
      );
    }
    this.#layers = new Set(layers);
    await this.#countRejects(tasks, snapshot, signal);
    return this.#withStatus(snapshot);
  }

  async #countRejects(tasks: TaskRunner, snapshot: Snapshot, signal: AbortSignal): Promise<void> {
    const table = rejectsTable(this.#job);
    const layers = layersOf(snapshot, table, [allTime]);
    const known = this.#rejects.layers;
    if (layers.length === known.length && layers.every((layer, at) => layer === known[at])) return;
    const [[count = 0] = []] = await tasks.run(signal, async (task) =>
      task.sql.numbers(`SELECT count(*) FROM ${await readResults(task, task.pin(snapshot), table, [allTime])}`),
    );
    this.#rejects = { layers, count };
  }

  async #loadAll(task: ReadTask, snapshot: Snapshot): Promise<void> {
    const table = await readResults(task, snapshot, rowsTable(this.#job), [allTime]);
    const rows = `(SELECT ${names(this.#job.plan.columns)}, _id, _time FROM ${table})`;
    const { values, isCut } = await firstRows(
      task.sql,
      rows,
      "_time DESC, _id DESC",
      limits.viewRowsMax,
      limits.viewBytesMax,
    );
    this.#rows = this.#decode(values).reverse();
    this.#truncated = isCut;
  }

  async #applyPatches(task: ReadTask, snapshot: Snapshot, patches: readonly Layer[]): Promise<void> {
    const { columns } = this.#job.plan;
    const files = await readFiles(
      task,
      snapshot,
      columns,
      patches.map((patch) => ({ ...patch, times: [allTime] })),
      patchMarks,
    );
    const values = await task.sql.rows(
      `SELECT ${names(columns)}, _deleted, _id, _time FROM ${unionAll(files)} ORDER BY _order`,
    );
    const isDeletion = (row: readonly DuckDBValue[] | undefined): boolean => Boolean(row?.at(-3));
    // A deletion makes room for an older row that was left out, and only a full load can find that row.
    if (this.#truncated && values.some(isDeletion)) return this.#loadAll(task, snapshot);
    const rows = new Map(this.#rows.map((cached) => [cached.id, cached]));
    for (const [at, cached] of this.#decode(values).entries()) {
      if (isDeletion(values[at])) rows.delete(cached.id);
      else rows.set(cached.id, cached);
    }
    const oldest = this.#truncated ? this.#rows[0] : undefined;
    this.#rows = [...rows.values()].filter((cached) => !oldest || inOrder(oldest, cached) <= 0).sort(inOrder);
  }

  /** Each row has the view's columns first, and ends with `_id` and `_time`. */
  #decode(values: readonly DuckDBValue[][]): CachedRow[] {
    const read = rowReader(this.#job.plan.columns);
    return values.map((row) => ({
      id: String(row.at(-2)),
      time: Number((row.at(-1) as bigint) / 1000n),
      row: read(row),
    }));
  }

  /** Gives each row its status, and drops the oldest rows until the whole is within the limits on a view's size. */
  #withStatus(catalog: Snapshot): { snapshot: ViewSnapshot; text: string } {
    const map = jobStatus(catalog, this.#job);
    const status = map.stale.length > 0 ? "stale" : (statuses.find((name) => map[name].length > 0) ?? "complete");
    const rows = this.#rows.map(({ id, time, row }) => ({
      ...row,
      _id: id,
      _status: statuses.find((name) => contains(map[name], time)) ?? status,
    }));
    const { count: rejected } = this.#rejects;
    const snapshot = { rows, status, truncated: this.#truncated, ...(rejected > 0 && { rejected }) };
    const text = toJson(snapshot);
    const shareThatFits = Math.min(limits.viewRowsMax / rows.length, limits.viewBytesMax / text.length);
    if (shareThatFits >= 1) return { snapshot, text };
    const rowsThatFit = Math.floor(rows.length * shareThatFits + roundingSlack);
    this.#rows = this.#rows.slice(Math.max(rows.length - rowsThatFit, 1));
    this.#truncated = true;
    return this.#withStatus(catalog);
  }
}

function inOrder(a: CachedRow, b: CachedRow): number {
  return a.time - b.time || (a.id < b.id ? -1 : a.id > b.id ? 1 : 0);
}
