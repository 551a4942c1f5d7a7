import { limits } from "../../base/limits.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { size, union } from "../../base/time/ranges.ts";
import type { ChangedTimes } from "../../catalog/entries.ts";
import type { Layer, OutboxEntry, TableName } from "../../catalog/job/entries.ts";
import { cutTable, listLayer } from "../../catalog/job/layers.ts";
import { listOutboxEntry } from "../../catalog/job/outbox.ts";
import { withoutSealed } from "../../catalog/job/seal.ts";
import { noteResultChange } from "../../catalog/job/transitions.ts";
import { noteSchema } from "../../catalog/schemas.ts";
import type { Draft } from "../../catalog/snapshot.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { relationOfRows } from "../../operators/common/live/through-sql.ts";
import { patchOf } from "../../sql/changes.ts";
import type { EncodedPatch } from "../../storage/results/changelog.ts";
import { listPatch } from "../../storage/results/changelog.ts";
import type { ResultTable } from "../../storage/results/read-results.ts";
import type { ResultFile } from "../../storage/results/write-results.ts";
import { storeLayer, storeOutboxEntry, writeResults } from "../../storage/results/write-results.ts";
import type { WriteTask } from "../../storage/tasks/task.ts";
import type { Computed } from "../compute/compute.ts";
import type { TablePatch } from "../compute/pending-changes.ts";
import { encodeForChangelog } from "../compute/pending-changes.ts";
import { rejectsTable, rowsTable } from "../compute/tables.ts";

/** Why rows have changed: because of new records, or else because of new code, a re-run or a repair. */
export type Cause = "records" | "rerun";

/** A job's new result files. They are stored as they are added, and nothing sees them until `publish` lists them. */
export class StagedResults {
  readonly #task: WriteTask;
  readonly #job: JobPlan;
  readonly #changesSealedRows: boolean;
  readonly #replaced: { readonly table: TableName; readonly times: Ranges }[] = [];
  readonly #layers: Layer[] = [];
  readonly #outbox: Omit<OutboxEntry, "revision">[] = [];
  readonly #changelog: EncodedPatch[] = [];
  readonly #schemas = new Set<Schema>();
  #changed: ChangedTimes = { times: [], byRecords: [] };

  /** Only unsealing, erasing and restoring sealed rows may set `changesSealedRows`. */
  constructor(task: WriteTask, job: JobPlan, { changesSealedRows = false } = {}) {
    this.#changesSealedRows = changesSealedRows;
    this.#task = task;
    this.#job = job;
  }

  /** Stages rows and rejects that `computeWhole` gave. They replace all that the job has at their times. */
  async replaceResults({ times, rows, rejects }: Computed): Promise<void> {
    await this.replace(rowsTable(this.#job), times, rows);
    await this.replace(rejectsTable(this.#job), times, rejects);
  }

  /**
   * Stages what the live operators have changed. A table's patch goes into the changelog, from which the job's sinks read
   * it too, unless it is too large for the catalog. `revision` is the one that is going to be published.
   */
  async applyLive(patches: readonly TablePatch[], hasSinks: boolean, revision: number): Promise<void> {
    for (const patch of patches) await this.#applyLivePatch(patch, hasSinks, revision);
  }

  async #applyLivePatch(patch: TablePatch, hasSinks: boolean, revision: number): Promise<void> {
    const { table, rows } = patch;
    const encoded = encodeForChangelog(patch, hasSinks, this.#task.newId());
    if (table.name === "rows") this.noteChanged(encoded.ranges, "records");
    if (encoded.file.bytes <= limits.inlineBytesMax) {
      this.#changelog.push(encoded);
      return;
    }
    const changes = { rows: relationOfRows(this.#task, table.columns, rows), mayRetract: false };
    const file = await writeResults(this.#task, table.columns, patchOf(table.columns, changes, revision), "patch");
    await this.patch(table, encoded.ranges, file);
    if (hasSinks && table.name === "rows") await this.queueForSinks(file, "records");
  }

  /** Whatever a table has at these times gives way to the rows of a file, or to nothing if there is no file. */
  async replace(table: ResultTable, times: Ranges, file: ResultFile | undefined): Promise<void> {
    this.#replaced.push({ table: table.name, times });
    if (file) await this.#addLayer(table, file, "base", times);
  }

  /** Adds the rows of a file to those that a table has. */
  async append(table: ResultTable, file: ResultFile): Promise<void> {
    await this.#addLayer(table, file, "base", [file.times]);
  }

  async patch(table: ResultTable, times: Ranges, file: ResultFile | undefined): Promise<void> {
    if (file) await this.#addLayer(table, file, "patch", times);
  }

  /** Stages a patch of the job's rows for its sinks. */
  async queueForSinks(patch: ResultFile | undefined, cause: Cause): Promise<void> {
    if (!patch) return;
    const table = rowsTable(this.#job);
    this.#schemas.add(table.columns);
    this.#outbox.push(await storeOutboxEntry(this.#task, table, patch, cause === "rerun"));
  }

  /** Stages the news, for the jobs that read this one, that its rows change at some times. */
  noteChanged(times: Ranges, cause: Cause): void {
    this.#changed = {
      ...this.#changed,
      times: union(this.#changed.times, times),
      byRecords: union(this.#changed.byRecords, cause === "records" ? times : []),
    };
  }

  /** Tells them too that an erasure is a cause at some times, so that they don't put their own changes down to code. */
  noteErased(times: Ranges): void {
    this.#changed = { ...this.#changed, byErasure: union(this.#changed.byErasure ?? [], times) };
  }

  /**
   * Makes all that was staged visible, as part of the commit that makes a revision. It leaves the job's sealed rows as they
   * are. Only now is it known which those are, since a re-run stages its rows long before it publishes.
   */
  list(draft: Draft, revision: number): void {
    const { name } = this.#job;
    const changeable = (table: TableName, times: Ranges): Ranges =>
      table === "rows" && !this.#changesSealedRows ? withoutSealed(draft, name, times) : times;
    for (const { table, times } of this.#replaced) cutTable(draft, name, table, changeable(table, times));
    for (const schema of this.#schemas) noteSchema(draft, schema);
    for (const layer of this.#layers) {
      const ranges = changeable(layer.table, layer.ranges);
      if (ranges.length > 0) listLayer(draft, name, { ...layer, ranges, cut: size(ranges) < size(layer.ranges) });
    }
    for (const entry of this.#outbox) listOutboxEntry(draft, name, { ...entry, revision, isOneRevision: true });
    for (const patch of this.#changelog) listPatch(draft, name, patch, revision);
    noteResultChange(draft, name, this.#changed);
  }

  async #addLayer(table: ResultTable, file: ResultFile, kind: Layer["kind"], times: Ranges): Promise<void> {
    this.#schemas.add(table.columns);
    this.#layers.push(await storeLayer(this.#task, table, file, kind, times));
  }
}
