import { allTime, since, until } from "../../base/time/ranges.ts";
import type { ReplayPlan } from "../../catalog/cluster/entries.ts";
import type { Coverage } from "../../catalog/job/entries.ts";
import { call, type ExprNode, toNode } from "../../plan/expressions/expr-node.ts";
import { columnNode, columnOf } from "../../plan/expressions/row-ref.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import { applyChanges, withSign } from "../../sql/changes.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import type { Table } from "../../sql/session.ts";
import { during, emptyRows, keyText, type Relation, unionAll } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { inShard, type Shard } from "../common/analysis/shards.ts";
import type { Evaluation, Replay } from "../common/evaluation/evaluation.ts";
import { withFallbacks } from "../common/evaluation/fallbacks.ts";
import type { OperatorState } from "../common/evaluation/operator-state.ts";
import { rowsOf } from "../evaluate.ts";
import { callColumnsOf, callsTable, recordsOf, type SavedCalls } from "./calls.ts";
import { changesInBulk } from "./input-changes.ts";
import { restoreState } from "./restore-state.ts";
import { inCallOrder, runCalls } from "./run-calls.ts";
import type { ProcessStep } from "./step.ts";
import { reconcileWithCalls, recordsOrSaved } from "./vanished-input.ts";

/** What the stages of one step's replay share. */
interface Replaying {
  readonly evaluation: Evaluation;
  readonly step: ProcessStep;
  /** Each key's state. The user's function reads and writes it. */
  readonly cache: StateCache;
  /** An earlier replay in the same re-run. This one goes on from its calls, in place of the published ones. */
  readonly unpublished: Replay | undefined;
  readonly savedCalls: SavedCalls;
}

/**
 * Runs a `process` step's function until its calls include all of the evaluation's records. The caller must commit the
 * state cache once those calls are published, or roll it back.
 */
export async function replay(
  evaluation: Evaluation,
  operatorState: OperatorState,
  step: ProcessStep,
  plan: ReplayPlan,
  shard?: Shard,
): Promise<Replay> {
  const fromOtherProcesses = await evaluation.exchange?.replay?.(evaluation, step, plan);
  if (fromOtherProcesses) return fromOtherProcesses;

  const unpublished = evaluation.replays.get(step);
  const savedCalls = savedCallsReader(evaluation, step, unpublished, shard);
  const replaying = { evaluation, step, cache: operatorState.processCache(step), unpublished, savedCalls };
  await rebuildCacheIfOutOfDate(replaying, plan);
  return "since" in plan ? replayAllKeys(replaying, plan.since, plan.saved) : replayChangedKeys(replaying, plan.from);
}

/** Readies a step's cache for the live path, which goes on from the published calls. */
export function restoreProcessCache(
  evaluation: Evaluation,
  operatorState: OperatorState,
  step: ProcessStep,
  shard?: Shard,
): Promise<void> {
  const savedCalls = savedCallsReader(evaluation, step, undefined, shard);
  const replaying = { evaluation, step, cache: operatorState.processCache(step), unpublished: undefined, savedCalls };
  return rebuildCacheIfOutOfDate(replaying, { from: evaluation.coverage });
}

function savedCallsReader(
  { task, snapshot, job }: Evaluation,
  step: ProcessStep,
  unpublished: Replay | undefined,
  shard: Shard | undefined,
): SavedCalls {
  const table = callsTable(job.name, step);
  return async (times) => {
    const calls = unpublished ? during(unpublished.added, times) : await readResults(task, snapshot, table, times);
    return shard ? `(FROM ${calls} WHERE ${exprSql(inShard(shardKeyOf(step), shard))})` : calls;
  };
}

/** Leaves the cache with the state after the last saved call, or empty if the replay starts from the first record. */
async function rebuildCacheIfOutOfDate(replaying: Replaying, plan: ReplayPlan): Promise<void> {
  const { evaluation, cache, unpublished, savedCalls } = replaying;
  const { task, snapshot, job } = evaluation;
  if ("since" in plan && plan.since === allTime.from) {
    cache.clear();
    return;
  }
  // Each publication of calls has a token, and the cache keeps the token of the one that it reflects.
  if (unpublished || cache.token() === snapshot.get("job", job.name)?.state?.token) return;
  cache.clear();
  await restoreState(task.sql, cache, await savedCalls([allTime]), "after");
}

/**
 * Undoes every call from `fromTime` on, and makes the calls again. If `savedCoverage` is given, it says which records
 * the saved calls include, and their copies of those records stand in for any that have expired.
 */
async function replayAllKeys(
  { evaluation, step, cache, unpublished, savedCalls }: Replaying,
  fromTime: number,
  savedCoverage: Coverage | undefined,
): Promise<Replay> {
  const { sql } = evaluation.task;
  const replaced = since(fromTime);
  if (fromTime !== allTime.from) await restoreState(sql, cache, await savedCalls(replaced), "before");

  const records = await readInput(evaluation, async (attempt) => {
    const rows = savedCoverage
      ? await recordsOrSaved({ ...attempt, from: savedCoverage }, step, replaced, savedCalls)
      : await rowsOf(attempt, step.input, replaced, evaluation.coverage);
    return inCallOrder(sql, step, rows);
  });
  const added = await runCalls(sql, step, records, cache);
  if (!unpublished) return { replaced, added };
  return {
    replaced: unpublished.replaced,
    added: unionAll([await savedCalls(until(fromTime)), added]),
  };
}

/**
 * Calls the function only for keys whose input has changed since a coverage. A record that is its key's newest needs
 * one call. A late one undoes its key's later calls, which are then made again after it.
 */
async function replayChangedKeys(replaying: Replaying, from: Coverage): Promise<Replay> {
  const { evaluation, step, cache, savedCalls } = replaying;
  const { sql } = evaluation.task;
  const changes = await readInput(evaluation, async (attempt) => {
    const computed = await changesInBulk(attempt, step.input, from);
    return sql.table((await reconcileWithCalls({ ...attempt, from }, step, computed, savedCalls)).rows);
  });
  if (changes.rows === 0) return { replaced: [], added: emptyRows(callsTable(evaluation.job.name, step).columns) };

  const callFor = async (records: Relation): Promise<Relation> =>
    runCalls(sql, step, await inCallOrder(sql, step, records), cache);
  const retracted = await callsToUndo(replaying, changes.name);
  if (retracted.rows === 0) return { replaced: [], added: await callFor(withSign(changes.name, 1)) };

  await restoreState(sql, cache, retracted.name, "before");
  const records = applyChanges(recordsOf(step, retracted.name), changes.name);
  return { replaced: [], retracted: retracted.name, added: await callFor(records) };
}

/** Each key's saved calls from its first changed record on. */
async function callsToUndo({ evaluation, step, savedCalls }: Replaying, changes: Relation): Promise<Table> {
  const { sql } = evaluation.task;
  const [[earliest = 0] = []] = await sql.numbers(`SELECT min(_time) // 1000 FROM ${changes}`);
  const key = keyText(step.input.columns, step.keys);
  const firstChanges = `(SELECT ${key} AS _key, min((_time, _id)) AS _first FROM ${changes} GROUP BY 1)`;
  const calls = await savedCalls(since(earliest));
  return sql.table(`(FROM ${calls} SEMI JOIN ${firstChanges} ON key = _key AND (_time, _id) >= _first)`);
}

/**
 * Reads a step's input, with fallbacks if it needs them. That comes before any call, so a second attempt never calls
 * the user's function twice. Only the rejects of the attempt that succeeds are kept.
 */
function readInput<T>(evaluation: Evaluation, read: (attempt: Evaluation) => Promise<T>): Promise<T> {
  return withFallbacks(evaluation, async () => {
    const rejects: Relation[] = [];
    const input = await read({ ...evaluation, rejects });
    evaluation.rejects?.push(...rejects);
    return input;
  });
}

/** The column that a step is sharded by, as its saved calls hold it. */
function shardKeyOf(step: ProcessStep): ExprNode {
  const [key = ""] = step.keys;
  return call("field", columnOf(step.input.columns, key), [columnNode(callColumnsOf(step), "record"), toNode(key)]);
}
