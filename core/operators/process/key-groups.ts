import type { TimerMarks } from "../../catalog/job/entries.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import { emptyRows, keyText, parquet, quote, type Relation, unionAll } from "../../sql/text.ts";
import { type ResultFile, writeResults } from "../../storage/results/write-results.ts";
import type { SqlTask, WriteTask } from "../../storage/tasks/task.ts";
import { callColumnsOf } from "./calls.ts";
import { loadEntries } from "./restore-state.ts";
import { inCallOrder, runCalls } from "./run-calls.ts";
import type { ProcessStep } from "./step.ts";
import { timerMarksIn } from "./timer-queue.ts";

// One key's calls depend on no other key's, so a re-run divides the keys into groups, and other processes make each group's
// calls. A group is two files, and needs nothing else but the job's code: no catalog, and no tier.

/** Some of a step's keys, as the paths of Parquet files. */
export interface KeyGroup {
  readonly records: string;
  /** The entries that they start from, as `key`, `name` and `value`. */
  readonly state: string;
  readonly horizon: number;
}

export interface GroupCalls {
  /** Undefined if there were none. */
  readonly calls: ResultFile | undefined;
  readonly timers: TimerMarks;
}

/** Other processes that have the job's code. */
export interface CallWorkers {
  /** Into how many groups to divide the keys of so many records. With fewer than two, the calls are made in this process. */
  countGroups(records: number): Promise<number>;
  /** Makes the calls of all of the groups, side by side. */
  run(task: WriteTask, step: ProcessStep, groups: readonly KeyGroup[]): Promise<GroupCalls[]>;
}

/** A replay's input, before it is divided. */
export interface GroupInput {
  readonly records: Relation;
  readonly state: Relation;
  readonly horizon: number;
}

export async function writeKeyGroups(
  task: SqlTask,
  step: ProcessStep,
  { records, state, horizon }: GroupInput,
  count: number,
): Promise<KeyGroup[]> {
  const write = async (rows: Relation, key: string, index: number): Promise<string> => {
    const path = task.newPath();
    const share = `(FROM ${rows} WHERE hash(${key}) % ${count} = ${index})`;
    await task.sql.run(`COPY ${share} TO ${quote(path)} (FORMAT parquet, WRITE_BLOOM_FILTER false)`);
    return path;
  };
  const groups: KeyGroup[] = [];
  for (let index = 0; index < count; index++) {
    groups.push({
      records: await write(records, keyText(step.input.columns, step.keys), index),
      state: await write(state, "key", index),
      horizon,
    });
  }
  return groups;
}

/** Makes one group's calls, in an empty cache. */
export async function callKeyGroup(
  task: Pick<SqlTask, "sql" | "newPath">,
  step: ProcessStep,
  cache: StateCache,
  { records, state, horizon }: KeyGroup,
): Promise<GroupCalls> {
  const { sql } = task;
  const entries = await sql.table(parquet([state]));
  for await (const page of sql.pages(entries, ["key", "name", "value"])) loadEntries(step, cache, page);
  const calls = await runCalls(sql, { step, cache, horizon }, await inCallOrder(sql, step, parquet([records])));
  return { calls: await writeResults(task, callColumnsOf(step), calls, "base"), timers: timerMarksIn(cache) };
}

export function callsOfGroups(step: ProcessStep, groups: readonly GroupCalls[]): Relation {
  const paths = groups.flatMap(({ calls }) => calls?.path ?? []);
  return unionAll([emptyRows(callColumnsOf(step)), ...paths.map((path) => parquet([path]))]);
}
