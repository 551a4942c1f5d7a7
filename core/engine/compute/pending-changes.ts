import { NetChanges } from "../../base/live/signed-rows.ts";
import type { SignedRow } from "../../base/live/values.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { addExtents } from "../../catalog/job/extents.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation, JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import type { PushResult } from "../../operators/common/live/push-result.ts";
import { relationOfRows } from "../../operators/common/live/through-sql.ts";
import { callColumnsOf, callsTable } from "../../operators/process/calls.ts";
import type { ProcessStep } from "../../operators/process/step.ts";
import { withSign } from "../../sql/changes.ts";
import type { EncodedPatch } from "../../storage/results/changelog.ts";
import { encodePatch, keepRowsInMemory } from "../../storage/results/changelog.ts";
import type { ResultTable } from "../../storage/results/read-results.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { earlyRejectsTable, rejectsTable, rowsTable } from "./tables.ts";

/** One table's share of some changes. */
export interface TablePatch {
  readonly table: ResultTable;
  readonly rows: readonly SignedRow[];
}

/** What pushes have changed in a job's tables since its results were last published. */
export class PendingChanges {
  /** What the pushes have found of the job's sessions. */
  extents: Extents = [];
  readonly #job: JobPlan;
  readonly #rows = new NetChanges();
  readonly #rejects = new NetChanges();
  readonly #earlyRejects = new NetChanges();
  readonly #calls: ReadonlyMap<ProcessStep, NetChanges>;

  constructor(job: JobPlan) {
    this.#job = job;
    this.#calls = new Map(processesOf(job.plan).map((step) => [step, new NetChanges()]));
  }

  /** How many rows have changed, in all of the tables. */
  get size(): number {
    let size = this.#rows.size + this.#rejects.size + this.#earlyRejects.size;
    for (const calls of this.#calls.values()) size += calls.size;
    return size;
  }

  add(result: PushResult): void {
    this.#rows.addAll(result.rows);
    this.#rejects.addAll(result.rejects);
    this.#earlyRejects.addAll(result.earlyRejects);
    for (const [{ name }, calls] of this.#calls) calls.addAll(result.calls.get(name) ?? []);
    this.extents = addExtents(this.extents, result.extents);
  }

  /** Removes the changes of rows and rejects at some times, and gives them. */
  takeResults(times: Ranges): TablePatch[] {
    return withRows([
      { table: rowsTable(this.#job), rows: this.#rows.take(times) },
      { table: rejectsTable(this.#job), rows: this.#rejects.take(times) },
    ]);
  }

  /** Removes what `process` steps save, which is never divided by time, and gives it. */
  takeSavedState(): TablePatch[] {
    const calls = [...this.#calls].map(([step, changes]) => ({
      table: callsTable(this.#job.name, step),
      rows: changes.take([allTime]),
    }));
    return withRows([...calls, { table: earlyRejectsTable(this.#job), rows: this.#earlyRejects.take([allTime]) }]);
  }

  /** The changes of the job's rows, as a patch. They stay pending. */
  rowsPatch(): SignedRow[] {
    return this.#rows.patch();
  }

  /** The calls that are not published yet, in the form in which the bulk form lays them over the saved ones. */
  replays(task: SqlTask): Evaluation["replays"] {
    const replays: Evaluation["replays"] = new Map();
    for (const [step, calls] of this.#calls) {
      if (calls.size === 0) continue;
      const changed = relationOfRows(task, callColumnsOf(step), calls.patch());
      replays.set(step, { replaced: [], retracted: changed, added: withSign(changed, 1) });
    }
    return replays;
  }
}

/** Leaves out the patches that are empty. */
export function withRows(patches: readonly TablePatch[]): TablePatch[] {
  return patches.filter(({ rows }) => rows.length > 0);
}

/** A job's sinks are then given its rows from memory. */
export function encodeForChangelog({ table, rows }: TablePatch, hasSinks: boolean, id: string): EncodedPatch {
  const encoded = encodePatch(id, table, rows);
  if (hasSinks && table.name === "rows") keepRowsInMemory(encoded, rows);
  return encoded;
}
