import type { DuckDBValue } from "@duckdb/node-api";
import { limits } from "../../base/limits.ts";
import { NetChanges } from "../../base/live/signed-rows.ts";
import { firstNotBefore } from "../../base/live/sorted-list.ts";
import { userRowReader } from "../../base/live/user-values.ts";
import type { LiveRow, SignedRow, Value } from "../../base/live/values.ts";
import { compareRows } from "../../base/live/values.ts";
import { type Row, rowReader } from "../../base/schema/values.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Layer } from "../../catalog/entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { rejectsTable, rowsTable } from "../../engine/compute/tables.ts";
import type { Status } from "../../ports/sink.ts";
import { readSignedRows } from "../../sql/live-rows.ts";
import { names, unionAll } from "../../sql/text.ts";
import { layersOf, patchMarks, readFiles, readResults } from "../../storage/results/read-results.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import type { TaskRunner } from "../../storage/tasks/task-runner.ts";
import type { ViewSnapshot } from "../reports/reports.ts";
import { firstRows } from "../reports/row-page.ts";

/** One of a view's rows. It is never changed, so a row that is the same object needn't be sent again. */
export interface ViewRow extends Pick<LiveRow, "time" | "id"> {
  readonly row: Row;
  /** As it was last published. */
  shown: ShownRow | undefined;
}

/** A row with the status that it was shown with, and both as JSON. */
export interface ShownRow {
  readonly status: Status;
  readonly row: ViewSnapshot["rows"][number];
  readonly text: string;
}

/** A view's newest rows, in memory. They follow its ticks with no SQL, and otherwise read only the patches that are new. */
export class ViewRows {
  /** In event order. */
  rows: ViewRow[] = [];
  /** Whether there are older rows than these. */
  isTruncated = false;
  rejected = 0;
  readonly #job: JobSpec;
  readonly #read: (values: readonly Value[]) => Row;
  /** What the rows were read from. Undefined once ticks have changed them. */
  #layers: ReadonlySet<Layer> | undefined = new Set();
  #rejectLayers: readonly Layer[] = [];

  constructor(job: JobSpec) {
    this.#job = job;
    this.#read = userRowReader(job.plan.columns);
  }

  /** Applies a tick's changes. False if that can't be done in memory, and the rows must be loaded. */
  applyLive(changes: readonly SignedRow[]): boolean {
    if (changes.length === 0) return true;
    this.#layers = undefined;
    return this.#apply(new NetChanges().addAll(changes).patch());
  }

  /** Whether `rejected` is right for a snapshot. */
  hasRejectsOf(snapshot: Snapshot): boolean {
    const layers = layersOf(snapshot, rejectsTable(this.#job), [allTime]);
    return layers.length === this.#rejectLayers.length && layers.every((layer, at) => layer === this.#rejectLayers[at]);
  }

  /** Makes these the published rows of a snapshot. Calls must not overlap. */
  async load(tasks: TaskRunner, snapshot: Snapshot, signal: AbortSignal): Promise<void> {
    const layers = layersOf(snapshot, rowsTable(this.#job), [allTime]);
    const patches = this.#newPatches(layers);
    this.#layers = undefined;
    await tasks.runIfNeeded(signal, async (startTask) => {
      const start = async (): Promise<ReadTask> => {
        const task = await startTask();
        task.pin(snapshot);
        return task;
      };
      const isPatched =
        patches && (patches.length === 0 || (await this.#applyPatches(await start(), snapshot, patches)));
      if (!isPatched) await this.#loadAll(await start(), snapshot);
      if (!this.hasRejectsOf(snapshot)) await this.#countRejects(await start(), snapshot);
    });
    this.#layers = new Set(layers);
  }

  /** Leaves only the newest rows. */
  truncate(count: number): void {
    this.rows = this.rows.slice(this.rows.length - count);
    this.isTruncated = true;
  }

  /** The layers that are new, if those are a few small patches and nothing else has changed. */
  #newPatches(layers: readonly Layer[]): Layer[] | undefined {
    const known = this.#layers;
    const added = layers.filter((layer) => !known?.has(layer));
    const arePatches =
      layers.length - added.length === known?.size && added.every(({ kind, cut }) => kind === "patch" && !cut);
    const areFew =
      added.reduce((sum, { rows }) => sum + rows, 0) <= limits.viewRowsMax &&
      added.reduce((sum, { file }) => sum + file.bytes, 0) <= limits.viewBytesMax;
    return arePatches && areFew ? added : undefined;
  }

  async #countRejects(task: ReadTask, snapshot: Snapshot): Promise<void> {
    const table = rejectsTable(this.#job);
    const [[count = 0] = []] = await task.sql.numbers(
      `SELECT count(*) FROM ${await readResults(task, snapshot, table, [allTime])}`,
    );
    this.rejected = count;
    this.#rejectLayers = layersOf(snapshot, table, [allTime]);
  }

  async #loadAll(task: ReadTask, snapshot: Snapshot): Promise<void> {
    const { columns } = this.#job.plan;
    const table = await readResults(task, snapshot, rowsTable(this.#job), [allTime]);
    const rows = `(SELECT ${names(columns)}, _id, _time FROM ${table})`;
    const { values, isCut } = await firstRows(
      task.sql,
      rows,
      "_time DESC, _id DESC",
      limits.viewRowsMax,
      limits.viewBytesMax,
    );
    const read = rowReader(columns);
    const rowOf = (row: readonly DuckDBValue[]): ViewRow => ({
      id: String(row.at(-2)),
      time: Number((row.at(-1) as bigint) / 1000n),
      row: read(row),
      shown: undefined,
    });
    this.rows = values.map(rowOf).reverse();
    this.isTruncated = isCut;
  }

  async #applyPatches(task: ReadTask, snapshot: Snapshot, patches: readonly Layer[]): Promise<boolean> {
    const { columns } = this.#job.plan;
    const files = await readFiles(
      task,
      snapshot,
      columns,
      patches.map((entry) => ({ entry, times: [allTime] })),
      patchMarks,
    );
    const inOrder = `(FROM ${unionAll(files)} ORDER BY _order)`;
    return this.#apply(await readSignedRows(task.sql, columns, inOrder, "CASE WHEN _deleted THEN -1 ELSE 1 END"));
  }

  /** A deletion makes room for an older row that was left out, and only a full load can find that row. */
  #apply(patch: readonly SignedRow[]): boolean {
    if (this.isTruncated && patch.some(({ sign }) => sign < 0)) return false;
    for (const change of patch) {
      const { id, time, values, sign } = change;
      const at = firstNotBefore(this.rows, (row) => compareRows(row, change) < 0);
      const replaced = this.rows[at]?.id === id ? 1 : 0;
      if (sign < 0) this.rows.splice(at, replaced);
      else if (!this.isTruncated || at + replaced > 0)
        this.rows.splice(at, replaced, { id, time, row: this.#read(values), shown: undefined });
      if (this.rows.length > 2 * limits.viewRowsMax) this.truncate(limits.viewRowsMax);
    }
    if (this.rows.length > limits.viewRowsMax) this.truncate(limits.viewRowsMax);
    return true;
  }
}
