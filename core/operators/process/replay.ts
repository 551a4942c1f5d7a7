import { allTime, type Ranges, since, until } from "../../base/time/ranges.ts";
import type { ReplayPlan } from "../../catalog/cluster/entries.ts";
import { call, type ExprNode, toNode } from "../../plan/expressions/expr-node.ts";
import { columnNode, columnOf } from "../../plan/expressions/row-ref.ts";
import { applyChanges, withSign } from "../../sql/changes.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { during, emptyRows, keyText, type Relation, unionAll } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { inShard, type Shard } from "../common/analysis/shards.ts";
import type { Evaluation, Replay } from "../common/evaluation/evaluation.ts";
import { withFallbacks } from "../common/evaluation/fallbacks.ts";
import type { OperatorState } from "../common/evaluation/operator-state.ts";
import { materialise } from "../common/evaluation/tracked-input.ts";
import { changesOf, rowsOf } from "../evaluate.ts";
import { callsTable, recordsOf } from "./calls.ts";
import { restoreState } from "./restore-state.ts";
import { inCallOrder, runCalls } from "./run-calls.ts";
import type { ProcessStep } from "./step.ts";
import { reconcileWithCalls, recordsOrSaved } from "./vanished-input.ts";

/** Brings a step's calls up to the evaluation's coverage. The state cache is left for the caller to settle. */
export async function replay(
  evaluation: Evaluation,
  operatorState: OperatorState,
  step: ProcessStep,
  plan: ReplayPlan,
  shard?: Shard,
): Promise<Replay> {
  const done = await evaluation.exchange?.replay?.(evaluation, step, plan);
  if (done) return done;
  const { task, snapshot, job, coverage } = evaluation;
  const { sql } = task;
  const table = callsTable(job.name, step);
  // A re-run that has replayed everything goes on from its own calls, which are not published yet.
  const own = evaluation.replays.get(step);
  const saved = async (times: Ranges): Promise<Relation> => {
    const calls = own ? during(own.added, times) : await readResults(task, snapshot, table, times);
    return shard ? `(FROM ${calls} WHERE ${exprSql(inShard(keyIn(step), shard))})` : calls;
  };
  const cache = operatorState.processCache(step);
  const isAfresh = "since" in plan && plan.since === allTime.from;
  if (isAfresh || (!own && cache.token() !== snapshot.get("job", job.name)?.state?.token)) {
    cache.clear();
    if (!isAfresh) await restoreState(sql, cache, await saved([allTime]), "after");
  }

  if ("since" in plan) {
    const replaced = since(plan.since);
    if (!isAfresh) await restoreState(sql, cache, await saved(replaced), "before");
    const records = await readInput(evaluation, async (attempt) => {
      const rows = plan.saved
        ? await recordsOrSaved({ ...attempt, from: plan.saved }, step, replaced, saved)
        : await rowsOf(attempt, step.input, replaced, coverage);
      return inCallOrder(sql, step, rows);
    });
    const { added, threw } = await runCalls(sql, step, records, cache);
    if (!own) return { replaced, added, threw };
    return {
      replaced: own.replaced,
      added: unionAll([await saved(until(plan.since)), added]),
      threw: threw || own.threw,
    };
  }

  const changes = await readInput(evaluation, async (attempt) => {
    const increment = { ...attempt, from: plan.from, operatorState };
    const offered = await changesOf(increment, step.input, [allTime], `${step.name}:`);
    return materialise(sql, offered && (await reconcileWithCalls(increment, step, offered, saved)));
  });
  if (!changes) return { replaced: [], added: emptyRows(table.columns), threw: false };
  const [[earliest = 0] = []] = await sql.numbers(`SELECT min(_time) // 1000 FROM ${changes.rows}`);
  const firsts = `(SELECT ${keyText(step.input.columns, step.keys)} AS _key, min((_time, _id)) AS _first FROM ${changes.rows} GROUP BY 1)`;
  const retracted = await sql.table(
    `(FROM ${await saved(since(earliest))} SEMI JOIN ${firsts} ON key = _key AND (_time, _id) >= _first)`,
  );
  const call = async (records: Relation): Promise<Pick<Replay, "added" | "threw">> =>
    runCalls(sql, step, await inCallOrder(sql, step, records), cache);
  if (retracted.rows === 0) return { replaced: [], ...(await call(withSign(changes.rows, 1))) };
  await restoreState(sql, cache, retracted.name, "before");
  return {
    replaced: [],
    retracted: retracted.name,
    ...(await call(applyChanges(recordsOf(step, retracted.name), changes.rows))),
  };
}

/** Reads a step's input before any call is made. Only the attempt that succeeds leaves its rejects. */
function readInput<T>(evaluation: Evaluation, read: (attempt: Evaluation) => Promise<T>): Promise<T> {
  return withFallbacks(evaluation, async () => {
    const rejects: Relation[] = [];
    const input = await read({ ...evaluation, rejects });
    evaluation.rejects?.push(...rejects);
    return input;
  });
}

/** The column that a step is sharded by, as its saved calls hold it. */
function keyIn(step: ProcessStep): ExprNode {
  const [key = ""] = step.keys;
  return call("field", columnOf(step.input.columns, key), [
    columnNode(callsTable("", step).columns, "record"),
    toNode(key),
  ]);
}
