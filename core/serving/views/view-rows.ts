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

interface Kept {
  readonly id: string;
  readonly time: number;
  readonly row: Row;
}

/** A view's published rows in memory. An update reads only the patches that are new. */
export class ViewRows {
  readonly #job: JobSpec;
  #layers: ReadonlySet<Layer> = new Set();
  #rows: readonly Kept[] = [];
  #truncated = false;
  #rejects: { readonly layers: readonly Layer[]; readonly count: number } = { layers: [], count: 0 };

  constructor(job: JobSpec) {
    this.#job = job;
  }

  /** One call at a time. */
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
        arePatches && areFew ? this.#patch(task, task.pin(snapshot), added) : this.#load(task, task.pin(snapshot)),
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

  async #load(task: ReadTask, snapshot: Snapshot): Promise<void> {
    const table = await readResults(task, snapshot, rowsTable(this.#job), [allTime]);
    const rows = `(SELECT ${names(this.#job.plan.columns)}, _id, _time FROM ${table})`;
    const { values, isCut } = await firstRows(
      task.sql,
      rows,
      "_time DESC, _id DESC",
      limits.viewRowsMax,
      limits.viewBytesMax,
    );
    [this.#rows, this.#truncated] = [this.#keep(values).reverse(), isCut];
  }

  async #patch(task: ReadTask, snapshot: Snapshot, patches: readonly Layer[]): Promise<void> {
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
    // Only a deletion could bring back a row that was left out.
    if (this.#truncated && values.some((row) => row.at(-3))) return this.#load(task, snapshot);
    const rows = new Map(this.#rows.map((kept) => [kept.id, kept]));
    for (const [at, kept] of this.#keep(values).entries()) {
      if (values[at]?.at(-3)) rows.delete(kept.id);
      else rows.set(kept.id, kept);
    }
    const oldest = this.#truncated ? this.#rows[0] : undefined;
    this.#rows = [...rows.values()].filter((kept) => !oldest || inOrder(oldest, kept) <= 0).sort(inOrder);
  }

  #keep(values: readonly DuckDBValue[][]): Kept[] {
    const read = rowReader(this.#job.plan.columns);
    return values.map((row) => ({
      id: String(row.at(-2)),
      time: Number((row.at(-1) as bigint) / 1000n),
      row: read(row),
    }));
  }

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
    const share = Math.min(limits.viewRowsMax / rows.length, limits.viewBytesMax / text.length);
    if (share >= 1) return { snapshot, text };
    this.#rows = this.#rows.slice(Math.max(rows.length - Math.floor(rows.length * share + 1e-9), 1));
    this.#truncated = true;
    return this.#withStatus(catalog);
  }
}

function inOrder(a: Kept, b: Kept): number {
  return a.time - b.time || (a.id < b.id ? -1 : a.id > b.id ? 1 : 0);
}
