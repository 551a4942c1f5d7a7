import type { Schema } from "../../base/schema/data-type.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import type { Layer, OutboxEntry, TableName } from "../../catalog/entries.ts";
import { cutTable, listLayer, listOutboxEntry } from "../../catalog/jobs/layers.ts";
import { noteSchema } from "../../catalog/objects.ts";
import type { Draft } from "../../catalog/snapshot.ts";
import type { ResultTable } from "../../storage/results/read-results.ts";
import { keepLayer, keepOutboxEntry, type Written } from "../../storage/results/write-results.ts";
import type { Task } from "../../storage/task.ts";

/** Results that have been written and uploaded, and that one commit will make visible together. */
export class StagedResults {
  readonly #task: Task;
  readonly #job: string;
  readonly #replaced: { readonly table: TableName; readonly times: Ranges }[] = [];
  readonly #layers: Layer[] = [];
  readonly #outbox: OutboxEntry[] = [];
  readonly #schemas = new Set<Schema>();

  constructor(task: Task, job: string) {
    this.#task = task;
    this.#job = job;
  }

  /** Whatever the table has at these times gives way to what was written, which may be nothing. */
  async replace(table: ResultTable, times: Ranges, written: Written | undefined): Promise<void> {
    this.#replaced.push({ table: table.name, times });
    if (written) await this.#add(table, written, "base", times);
  }

  async patch(table: ResultTable, times: Ranges, written: Written | undefined): Promise<void> {
    if (written) await this.#add(table, written, "patch", times);
  }

  /** Queues a patch for the job's sinks. */
  async announce(table: ResultTable, patch: Written | undefined, revision: number, rerun: boolean): Promise<void> {
    if (!patch) return;
    this.#schemas.add(table.columns);
    this.#outbox.push(await keepOutboxEntry(this.#task, table, patch, revision, rerun));
  }

  apply(draft: Draft): void {
    for (const { table, times } of this.#replaced) cutTable(draft, this.#job, table, times);
    for (const schema of this.#schemas) noteSchema(draft, schema);
    for (const layer of this.#layers) listLayer(draft, this.#job, layer);
    for (const entry of this.#outbox) listOutboxEntry(draft, this.#job, entry);
  }

  async #add(table: ResultTable, written: Written, kind: Layer["kind"], times: Ranges): Promise<void> {
    this.#schemas.add(table.columns);
    this.#layers.push(await keepLayer(this.#task, table, written, kind, times));
  }
}
