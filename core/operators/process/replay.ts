import { allTime, contains, since, union, until } from "../../base/time/ranges.ts";
import type { ReplayPlan } from "../../catalog/cluster/entries.ts";
import type { Coverage } from "../../catalog/job/entries.ts";
import { horizonIn, mergeMarks } from "../../catalog/job/timers.ts";
import { call, type ExprNode, toNode } from "../../plan/expressions/expr-node.ts";
import { columnNode, columnOf } from "../../plan/expressions/row-ref.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import { applyChanges, withSign } from "../../sql/changes.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import type { Table } from "../../sql/session.ts";
import { during, emptyRows, keyText, type Relation, unionAll } from "../../sql/text.ts";
import { inShard, type Shard } from "../common/analysis/shards.ts";
import type { Evaluation, Replay } from "../common/evaluation/evaluation.ts";
import { withFallbacks } from "../common/evaluation/fallbacks.ts";
import type { OperatorState } from "../common/evaluation/operator-state.ts";
import { rowsOf } from "../evaluate.ts";
import { callColumnsOf, callsAt, recordsOf, type SavedCalls } from "./calls.ts";
import { changesInBulk } from "./input-changes.ts";
import { callsOfGroups, writeKeyGroups } from "./key-groups.ts";
import { entriesAfter, lastTimerCall, restoreState, restoreTimerCalls } from "./restore-state.ts";
import { inCallOrder, runCalls } from "./run-calls.ts";
import type { ProcessStep } from "./step.ts";
import { timerMarksIn } from "./timer-queue.ts";
import { reconcileWithCalls, recordsOrSaved } from "./vanished-input.ts";

/** What the stages of one step's replay share. */
interface Replaying {
  readonly evaluation: Evaluation;
  readonly step: ProcessStep;
  /** Each key's state. The user's function reads and writes it. */
  readonly cache: StateCache;
  readonly horizon: number;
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

  const replaying = replayingOf(evaluation, operatorState, step, shard);
  return "since" in plan ? replayAllKeys(replaying, plan) : replayChangedKeys(replaying, plan.from);
}

/** Readies a step's cache for the live path, which goes on from the published calls. */
export function restoreProcessCache(
  evaluation: Evaluation,
  operatorState: OperatorState,
  step: ProcessStep,
  shard?: Shard,
): Promise<void> {
  return rewindCache(replayingOf(evaluation, operatorState, step, shard), allTime.to);
}

function replayingOf(
  evaluation: Evaluation,
  operatorState: OperatorState,
  step: ProcessStep,
  shard?: Shard,
): Replaying {
  const { coverage, replays } = evaluation;
  const savedCalls: SavedCalls = async (times) => {
    const calls = await callsAt(evaluation, step, times, coverage);
    return shard ? `(FROM ${calls} WHERE ${exprSql(inShard(shardKeyOf(step), shard))})` : calls;
  };
  const cache = operatorState.processCache(step);
  const horizon = horizonIn(coverage.horizons, step.name);
  return { evaluation, step, cache, horizon, unpublished: replays.get(step), savedCalls };
}

/** Whether the cache has the state after the last saved call, so that undoing those from some time on gives the state then. */
function isCacheCurrent({ evaluation: { snapshot, job }, cache, unpublished }: Replaying, time: number): boolean {
  // The published calls before a re-run's own may have changed since it began.
  if (unpublished) return unpublished.isInCache === true && contains(unpublished.replaced, time);
  // Each publication of calls has a token, and the cache keeps the token of the one that it reflects.
  return cache.token() === snapshot.get("job", job.name)?.state?.token;
}

/** Leaves the cache with the state after the saved calls that are before a time. */
async function rewindCache(replaying: Replaying, time: number): Promise<void> {
  const { evaluation, step, cache, savedCalls } = replaying;
  const { task, snapshot, job } = evaluation;
  if (time !== allTime.from && isCacheCurrent(replaying, time)) {
    if (time !== allTime.to) await restoreState(task.sql, step, cache, await savedCalls(since(time)), "before");
    return;
  }
  cache.clear();
  if (time === allTime.from) return;
  const calls = await savedCalls(until(time));
  await restoreState(task.sql, step, cache, calls, "after");
  const published = snapshot.get("job", job.name)?.state?.coverage;
  const heldFrom = Math.min(horizonIn(published?.horizons, step.name), replaying.horizon);
  if (step.onTimer) await restoreTimerCalls(task.sql, cache, calls, heldFrom);
}

/** Makes every key's calls again, from the state before some time. */
async function replayAllKeys(replaying: Replaying, plan: Extract<ReplayPlan, { since: number }>): Promise<Replay> {
  const { evaluation, step, unpublished, savedCalls } = replaying;
  const { sql } = evaluation.task;
  const { since: from, until: to = allTime.to, saved } = plan;
  const replaced = union([{ from, to }]);
  const records = await readInput(evaluation, async (attempt) => {
    const rows = saved
      ? await recordsOrSaved({ ...attempt, from: saved }, step, replaced, savedCalls)
      : await rowsOf(attempt, step.input, replaced, evaluation.coverage);
    return inCallOrder(sql, step, rows);
  });
  const bounded = { ...replaying, horizon: Math.min(replaying.horizon, to) };
  const made = (await callElsewhere(bounded, from, records)) ?? (await callHere(bounded, from, records));
  if (!unpublished) return { ...made, replaced };
  return {
    ...made,
    replaced: union(unpublished.replaced, replaced),
    added: unionAll([during(unpublished.added, until(from)), made.added]),
  };
}

type CallsMade = Omit<Replay, "replaced">;

async function callHere(replaying: Replaying, from: number, records: Table): Promise<CallsMade> {
  const { evaluation, step, cache } = replaying;
  await rewindCache(replaying, from);
  const added = await runCalls(evaluation.task.sql, replaying, records);
  return { added, isInCache: true, timers: step.onTimer && timerMarksIn(cache) };
}

/** Divides the keys among other processes, if there are some and the records are enough to be worth it. */
async function callElsewhere(replaying: Replaying, from: number, records: Table): Promise<CallsMade | undefined> {
  const { evaluation, step, horizon, savedCalls } = replaying;
  const { task, callWorkers } = evaluation;
  const count = callWorkers && step.keys.length > 0 ? await callWorkers.countGroups(records.rows) : 1;
  if (!callWorkers || count < 2) return undefined;
  const earlier = await savedCalls(until(from));
  const input = {
    records: `(SELECT * EXCLUDE (_key) FROM ${records.name})`,
    state: await entriesAfter(task.sql, earlier),
    horizon,
  };
  const groups = await callWorkers.run(task, step, await writeKeyGroups(task, step, input, count));
  const added = callsOfGroups(step, groups);
  if (!step.onTimer) return { added };
  const before = { next: allTime.to, last: await lastTimerCall(task.sql, earlier) };
  return { added, timers: mergeMarks([before, ...groups.map(({ timers }) => timers)]) };
}

/**
 * Calls the function only for keys whose input has changed since a coverage. A record that is its key's newest needs
 * one call. A late one undoes its key's later calls, which are then made again after it.
 */
async function replayChangedKeys(replaying: Replaying, from: Coverage): Promise<Replay> {
  const { evaluation, step, cache, savedCalls } = replaying;
  const { sql } = evaluation.task;
  await rewindCache(replaying, allTime.to);
  const changes = await readInput(evaluation, async (attempt) => {
    const computed = await changesInBulk(attempt, step.input, from);
    return sql.table((await reconcileWithCalls({ ...attempt, from }, step, computed, savedCalls)).rows);
  });

  const callFor = async (records: Relation): Promise<Relation> =>
    runCalls(sql, replaying, await inCallOrder(sql, step, records));
  if (changes.rows === 0)
    return {
      replaced: [],
      added: step.onTimer ? await callFor(withSign(changes.name, 1)) : emptyRows(callColumnsOf(step)),
    };

  const retracted = await callsToUndo(replaying, changes.name);
  if (retracted.rows === 0) return { replaced: [], added: await callFor(withSign(changes.name, 1)) };

  await restoreState(sql, step, cache, retracted.name, "before");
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
