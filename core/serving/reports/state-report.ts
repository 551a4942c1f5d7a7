import { invalid } from "../../base/errors.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import { callsTable, stateOf } from "../../operators/process/calls.ts";
import { parseState } from "../../operators/process/state-text.ts";
import { isTimerEntry, parseTimer, userNameOf } from "../../operators/process/timer-entries.ts";
import { ident, keyText } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import type { CatalogTask, ReadTask } from "../../storage/tasks/task.ts";
import { keyValues } from "./key-values.ts";
import type { StateReport } from "./reports.ts";

/** One of a job's named steps. With only one, the name may be left out. */
export function chooseStep<S extends { readonly name: string }>(
  job: JobSpec,
  steps: readonly S[],
  kind: string,
  name: string | undefined,
): S {
  const step = name === undefined && steps.length === 1 ? steps[0] : steps.find((candidate) => candidate.name === name);
  if (step) return step;
  if (steps.length === 0) throw invalid(`Job "${job.name}" has no ${kind}.`, "Name a job that has one.");
  const problem = name === undefined ? `has more than one ${kind}` : `has no ${kind} called "${name}"`;
  throw invalid(
    `Job "${job.name}" ${problem}.`,
    `Name one of: ${[...new Set(steps.map((candidate) => candidate.name))].join(", ")}.`,
  );
}

/** A `process` step's state for one key, as it stood after the key's calls up to the time `before`. */
export async function stateReport(
  task: ReadTask & CatalogTask,
  job: JobSpec,
  name: string | undefined,
  key: unknown,
  before: number,
): Promise<StateReport> {
  const step = chooseStep(job, processesOf(job.plan), "process step", name);
  const { columns } = step.input;
  // With no key there is one state, and what was asked for can only be an entry of it.
  const entry = step.keys.length === 0 && key !== undefined ? [key].flat().map(String) : undefined;
  const values = keyValues(columns, step.keys, entry ? undefined : key).map(
    (value, at) => `${value} AS ${ident(step.keys[at] ?? "")}`,
  );
  const calls = await readResults(task, await task.snapshot(), callsTable(job.name, step), until(before));
  const own = `(FROM ${calls} WHERE key = (SELECT ${keyText(columns, step.keys)} FROM (SELECT ${[...values, "1"]})))`;
  const rows = await task.sql.rows(`SELECT name, value FROM ${stateOf(own)} WHERE value IS NOT NULL ORDER BY name`);
  const isWanted = (found: string | undefined): boolean => found !== undefined && (entry?.includes(found) ?? true);
  const all = rows.map(([found, value]) => ({ stored: String(found), value: String(value) }));
  const entries = all
    .filter(({ stored }) => isWanted(userNameOf(step, stored)))
    .map(({ stored, value }) => [userNameOf(step, stored), parseState(value)]);
  const report = { step: step.name, entries: Object.fromEntries(entries) };
  if (!step.onTimer) return report;
  const timers = all
    .filter(({ stored }) => isTimerEntry(stored))
    .map(({ stored, value }) => parseTimer(stored, value))
    .filter((timer) => !timer.record && isWanted(timer.name))
    .sort((a, b) => a.due - b.due);
  return { ...report, timers: timers.map((timer) => ({ name: timer.name, at: formatInstant(timer.at) })) };
}
