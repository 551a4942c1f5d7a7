import type { Ranges } from "../base/time/ranges.ts";
import type { Coverage } from "../catalog/entries.ts";
import { covered } from "../catalog/streams/coverage.ts";
import { branchSql, distinctSql, joinSql, rowMarks, topSql } from "../sql/changes.ts";
import { during, emptyRows, type Relation, unionAll } from "../sql/text.ts";
import { scan } from "../storage/scan.ts";
import { aggregateDirectly, canGoDirect } from "./aggregate/direct.ts";
import { finishParts, identifyParts, mergeParts } from "./aggregate/partials.ts";
import { runCall } from "./call/run-call.ts";
import { inputTimes, scanned } from "./common/analysis/reach.ts";
import { checkedNow, duringChecked, fittedRows, rowStepRows } from "./common/evaluation/checked-rows.ts";
import type { Evaluation } from "./common/evaluation/evaluation.ts";
import { type KeyedStep, overReach } from "./common/evaluation/sessions.ts";
import { assignWindows, windowParts } from "./common/evaluation/windows.ts";
import { checkPartners, isCheapToRepeat } from "./join/partners.ts";
import { callsAt, outputsOf } from "./process/calls.ts";
import type { AggregateStep, Step } from "./step.ts";

/** A step's rows at some times, given exactly the records of a coverage: its columns, `_time` and `_id`. */
export async function rowsOf(evaluation: Evaluation, step: Step, times: Ranges, at: Coverage): Promise<Relation> {
  if (times.length === 0) return emptyRows(step.columns);
  const { task, snapshot, sessions, elsewhere } = evaluation;
  const found = await elsewhere?.rows(evaluation, step, times, at);
  if (found) return found;
  const input = (of: Step, when = times): Promise<Relation> => rowsOf(evaluation, of, when, at);
  switch (step.kind) {
    case "scan":
      return scan(task, snapshot, step.stream, scanned(step, times), covered(at, step.stream.name));
    case "where":
    case "select":
      return rowStepRows(evaluation, step, await input(step.input), rowMarks);
    case "call":
      return runCall(evaluation, step, await input(step.input), rowMarks);
    case "union": {
      const branches: Relation[] = [];
      for (const [index, branch] of step.inputs.entries()) branches.push(branchSql(await input(branch), index));
      return unionAll(branches);
    }
    case "join": {
      const [left, right] = inputTimes(step, times, sessions.extents);
      const own = await checkedNow(evaluation, step.left, await input(step.left, left));
      const found = await checkedNow(evaluation, step.right, await input(step.right, right));
      const partners = step.pick !== "all" || isCheapToRepeat(step.right) ? found : (await task.sql.table(found)).name;
      await checkPartners(task.sql, step, own, partners);
      return joinSql(step, own, partners);
    }
    case "distinct":
    case "aggregate":
    case "top": {
      const attempt = async (reach: Ranges): Promise<{ rows: Relation }> => {
        const merges = step.kind === "aggregate" && step.window.kind !== "session" && !goesDirect(evaluation, step);
        const parts = merges && (await elsewhere?.parts(evaluation, step, reach, at));
        if (!parts) return { rows: await keyedRows(evaluation, step, await input(step.input, reach), times) };
        return { rows: finishParts(step, during(identifyParts(step, mergeParts(step, parts)), times)) };
      };
      const { rows } = await overReach(evaluation, step, times, attempt);
      return step.kind === "aggregate" ? fittedRows(evaluation, step, rows, rowMarks) : rows;
    }
    case "process":
      return outputsOf(evaluation, step, await callsAt(evaluation, step, times, at), rowMarks);
  }
}

/** A keyed step's rows at some times, from input that covers their reach. An aggregate's are yet to be fitted. */
export async function keyedRows(
  evaluation: Evaluation,
  step: KeyedStep,
  input: Relation,
  times: Ranges,
): Promise<Relation> {
  const { sql } = evaluation.task;
  const wanted = (rows: Relation): Relation => duringChecked(step.input, rows, times);
  switch (step.kind) {
    case "distinct":
      return wanted(distinctSql(step, input));
    case "top":
      return wanted(topSql(step, await assignWindows(sql, step, input, "_time")));
    case "aggregate":
      if (goesDirect(evaluation, step)) return aggregateDirectly(evaluation.task, step, input, times);
      return finishParts(step, wanted(identifyParts(step, await windowParts(sql, step, input))));
  }
}

/** Whether an aggregate is computed straight from its rows, with no parts. */
export function goesDirect({ precautions }: Evaluation, step: AggregateStep): boolean {
  return precautions.aggregatesDirectly && canGoDirect(step);
}
