import type { DuckDBValue } from "@duckdb/node-api";
import { foreverMs } from "../../base/time/duration.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { allTime, contains, type Ranges, union, widen } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { partitionKeyOf } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { coverageOf } from "../../catalog/stream/coverage.ts";
import { vanishedTimes } from "../../catalog/stream/holes.ts";
import type { KeyTest } from "../../catalog/stream/key-bounds.ts";
import { evaluationOf } from "../../engine/compute/compute.ts";
import { stalenessOf } from "../../engine/staleness.ts";
import { inputStatus } from "../../engine/status.ts";
import { affectedBy, distortedBy } from "../../operators/common/analysis/reach.ts";
import { processesOf, streamsOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { Fallbacks, withFallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import { rowsOf } from "../../operators/evaluate.ts";
import type { JoinStep } from "../../operators/join/step.ts";
import type { Step } from "../../operators/step.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { jsonSql } from "../../sql/json-sql.ts";
import { positionIn } from "../../sql/offsets-sql.ts";
import { ident, inRanges, micros, type Relation } from "../../sql/text.ts";
import type { StorageTask } from "../../storage/tasks/task.ts";
import type { JoinRecord, MatchState, PendingReason } from "./reports.ts";

/** A join as one of its sides sees it: a partner lies from `beforeMs` before a record to `afterMs` after. */
export interface Side {
  readonly join: string;
  readonly side: "left" | "right";
  readonly own: Step;
  readonly other: Step;
  readonly ownKeys: readonly string[];
  readonly otherKeys: readonly string[];
  readonly beforeMs: number;
  readonly afterMs: number;
}

export function sidesOf({ name: join, left, right, leftKeys, rightKeys, beforeMs, afterMs }: JoinStep): [Side, Side] {
  return [
    { join, side: "left", own: left, other: right, ownKeys: leftKeys, otherKeys: rightKeys, beforeMs, afterMs },
    {
      join,
      side: "right",
      own: right,
      other: left,
      ownKeys: rightKeys,
      otherKeys: leftKeys,
      beforeMs: afterMs,
      afterMs: beforeMs,
    },
  ];
}

/** An evaluation of a job over all that has been read, for reports that work out its rows without publishing them. */
export async function inspection(task: StorageTask, job: JobSpec): Promise<Evaluation> {
  const snapshot = await task.snapshot();
  // A refresh turns this fallback on after a bad value, and tries again. A report can't, so it starts with it on.
  const fallbacks = Object.assign(new Fallbacks(), { guardsValues: true });
  return evaluationOf(task, snapshot, job, coverageOf(snapshot, streamsOf(job.plan)), fallbacks);
}

/**
 * One side's records at some times, with `_state`, `_reason`, `_key` as JSON, and `_delay` to the first
 * partner. It comes from the records and the catalog alone, so it needs no running job and no timer.
 */
export async function statesOf(
  evaluation: Evaluation,
  side: Side,
  times: Ranges,
  keyFilter = (_keys: readonly string[]): string => "true",
  keyTests = (_step: Step, _keys: readonly string[]): KeyTest[] => [],
): Promise<Relation> {
  const { snapshot, coverage, sessions } = evaluation;
  const { own, other, ownKeys, otherKeys, beforeMs, afterMs } = side;
  const read = (step: Step, keys: readonly string[], when: Ranges): Promise<Relation> =>
    withFallbacks(evaluation, () => rowsOf(evaluation, step, when, coverage, keyTests(step, keys)));
  const records = await read(own, ownKeys, times);
  const partners = await read(other, otherKeys, widen(times, beforeMs, afterMs));
  const isIntact = (step: Step, time: string): string => `NOT (${inRanges(time, distortedTimes(evaluation, step))})`;
  const equal = ownKeys.map((key, at) => `_a.${ident(key)} = _b.${ident(otherKeys[at] ?? "")}`).join(" AND ");
  // The ASOF join finds the first candidate from the start of a record's range. It matches unless it is past the end.
  const found = `(SELECT _a.*, CASE WHEN ${isIntact(own, "_a._time")} AND _b._time <= _a._time + ${micros(afterMs)} THEN _b._time - _a._time END AS _delay
    FROM (FROM ${records} WHERE ${keyFilter(ownKeys)}) _a
    ASOF LEFT JOIN (SELECT ${[...new Set(otherKeys)].map(ident)}, _time FROM ${partners} WHERE ${keyFilter(otherKeys)} AND ${isIntact(other, "_time")}) _b
    ON ${equal} AND _a._time - ${micros(beforeMs)} <= _b._time)`;

  const { gap, unread, open } = pendingTimes(evaluation, side);
  const ownFrontier = inputStatus(snapshot, own, sessions.extents).provisional[0]?.from ?? allTime.to;
  const reason = `CASE WHEN _delay IS NOT NULL THEN NULL WHEN ${inRanges("_time", gap)} THEN 'gap'
    WHEN ${inRanges("_time", unread)} THEN 'unread'
    WHEN ${inRanges("_time", open)} THEN CASE WHEN _time + ${micros(afterMs)} < ${micros(ownFrontier)} THEN 'stalled' ELSE 'waiting' END END`;
  const values = ownKeys.map((key) => jsonSql(ident(key), columnOf(own.columns, key)));
  return `(SELECT *, CASE WHEN _delay IS NOT NULL THEN 'matched' WHEN _reason IS NULL THEN 'expired' ELSE 'pending' END AS _state,
    ${values.length === 1 ? values : `json_array(${values})`} AS _key FROM (SELECT *, ${reason} AS _reason FROM ${found}))`;
}

/** The times at which a side's record with no partner is pending, for each reason. The reasons' times can overlap. */
export function pendingTimes(evaluation: Evaluation, side: Side): Record<"gap" | "unread" | "open", Ranges> {
  const { snapshot, sessions } = evaluation;
  const { gap, partial, provisional } = inputStatus(snapshot, side.other, sessions.extents);
  const vanished = affectedBy(side.other, (stream) => vanishedTimes(snapshot, stream), {
    ...sessions,
    savedState: true,
  });
  const reaching = (...partners: Ranges[]): Ranges => widen(union(...partners), side.afterMs, side.beforeMs);
  return {
    gap: union(reaching(gap, vanished), distortedTimes(evaluation, side.own)),
    unread: reaching(partial, unprocessedTimes(evaluation, side.other)),
    open: reaching(provisional),
  };
}

/**
 * The times at which a step's rows can't be rebuilt, such as an aggregate's when some of its records have expired.
 * What the remaining records give may be a row that the job never had, so it is neither matched nor expired.
 */
function distortedTimes({ snapshot, sessions }: Evaluation, step: Step): Ranges {
  return distortedBy(step, (stream) => vanishedTimes(snapshot, stream), sessions.extents);
}

/** A `process` step's rows are those that its job last saved, so a partner may be among those still to come. */
function unprocessedTimes({ snapshot, job, coverage }: Evaluation, step: Step): Ranges {
  if (processesOf(step).length === 0) return [];
  const entry = jobIn(snapshot, job);
  const saved = {
    ...allTime,
    version: job.version,
    coverage: entry.state?.version === job.version ? entry.state.coverage : null,
  };
  return union(
    ...processesOf(step).flatMap((process) =>
      stalenessOf(snapshot, process, { ...entry, slices: [saved] }, coverage).map(({ stale }) => stale),
    ),
  );
}

/** What `joinRecord` reads, in order. */
export const recordColumns = ["_key", "_time // 1000", "_state", "_reason", "_id"];

export function joinRecord(
  snapshot: Snapshot,
  side: Side,
  [key, ms, state, reason, id]: readonly DuckDBValue[],
): JoinRecord {
  const position = positionIn(String(id)) ?? null;
  const isIn = (kind: "segment" | "segmentPage" | "read"): boolean =>
    position !== null &&
    snapshot
      .all(kind, position.stream)
      .some(({ offsets }) =>
        contains(offsets[partitionKeyOf(position.source, position.partition)] ?? [], Number(position.offset)),
      );
  return {
    join: side.join,
    side: side.side,
    key: JSON.parse(String(key)),
    time: formatInstant(Number(ms)),
    state: state as MatchState,
    reason: reason as PendingReason | null,
    deadline: side.afterMs === foreverMs ? null : formatInstant(Number(ms) + side.afterMs),
    position,
    tier: isIn("read") ? "log" : isIn("segment") || isIn("segmentPage") ? "archive" : null,
    id: String(id),
  };
}
