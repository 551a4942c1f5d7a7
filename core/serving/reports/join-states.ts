import type { DuckDBValue } from "@duckdb/node-api";
import { foreverMs } from "../../base/time/duration.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { allTime, contains, type Ranges, union, widen } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { partitionKeyOf } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { coverageOf } from "../../catalog/stream/coverage.ts";
import { expiredHistory, vanishedTimes } from "../../catalog/stream/holes.ts";
import type { KeyTest } from "../../catalog/stream/key-bounds.ts";
import { evaluationOf } from "../../engine/compute/compute.ts";
import { stalenessOf } from "../../engine/staleness.ts";
import { inputStatus } from "../../engine/status.ts";
import { affectedBy, distortedBy } from "../../operators/common/analysis/reach.ts";
import { processesOf, sourcesOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { Fallbacks, withFallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import { rowsOf } from "../../operators/evaluate.ts";
import type { JoinStep } from "../../operators/join/step.ts";
import { tableNameOf } from "../../operators/lookup/analysis.ts";
import { isFound, withVersionsInForce } from "../../operators/lookup/evaluator.ts";
import type { LookupStep } from "../../operators/lookup/step.ts";
import type { Step } from "../../operators/step.ts";
import { versionTimesFor } from "../../operators/table/versions-sql.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { isoText } from "../../sql/convert.ts";
import { jsonSql } from "../../sql/json-sql.ts";
import { positionIn } from "../../sql/offsets-sql.ts";
import { ident, inRanges, micros, type Relation } from "../../sql/text.ts";
import type { StorageTask } from "../../storage/tasks/task.ts";
import { anyKey, type KeySearch } from "./key-search.ts";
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
  /** For a join with a table. `other` is then all of the table's versions. */
  readonly lookup?: LookupStep;
}

/** A join with a table has only a left side, since a table's rows wait for nothing. */
export function sidesOf(step: JoinStep | LookupStep): [Side] | [Side, Side] {
  if (step.kind === "lookup") {
    const { name: join, left: own, leftKeys: ownKeys, table } = step;
    const reach = { beforeMs: foreverMs, afterMs: 0 };
    return [{ join, side: "left", own, other: table.input, ownKeys, otherKeys: table.keys, ...reach, lookup: step }];
  }
  const { name: join, left, right, leftKeys, rightKeys, beforeMs, afterMs } = step;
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
  return evaluationOf(task, snapshot, job, coverageOf(snapshot, sourcesOf(job.plan)), fallbacks);
}

/**
 * One side's records at some times, with `_state`, `_reason`, `_key` as JSON, `_delay` to the first partner, and
 * `_miss`. It comes from the records and the catalog alone, so it needs no running job and no timer.
 */
export async function statesOf(evaluation: Evaluation, side: Side, times: Ranges, search = anyKey): Promise<Relation> {
  const { snapshot, sessions } = evaluation;
  const { own, ownKeys, afterMs, lookup } = side;
  const records = `(FROM ${await readStep(evaluation, own, times, search.tests(own, ownKeys))} WHERE ${search.filter(ownKeys)})`;
  const found = lookup
    ? await withVersions(evaluation, lookup, records, times, search)
    : await withFirstPartners(evaluation, side, records, times, search);
  const { gap, unread, open } = pendingTimes(evaluation, side);
  const ownFrontier = inputStatus(snapshot, own, sessions.extents).provisional[0]?.from ?? allTime.to;
  const reason = `CASE WHEN _delay IS NOT NULL THEN NULL WHEN ${inRanges("_time", gap)} THEN 'gap'
    WHEN ${inRanges("_time", unread)} THEN 'unread'
    WHEN ${inRanges("_time", open)} THEN CASE WHEN _time + ${micros(afterMs)} < ${micros(ownFrontier)} THEN 'stalled' ELSE 'waiting' END END`;
  const values = ownKeys.map((key) => jsonSql(ident(key), columnOf(own.columns, key)));
  return `(SELECT *, CASE WHEN _delay IS NOT NULL THEN 'matched' WHEN _reason IS NULL THEN 'expired' ELSE 'pending' END AS _state,
    ${values.length === 1 ? values : `json_array(${values})`} AS _key FROM (SELECT *, ${reason} AS _reason FROM ${found}))`;
}

function readStep(evaluation: Evaluation, step: Step, times: Ranges, keys: readonly KeyTest[]): Promise<Relation> {
  return withFallbacks(evaluation, () => rowsOf(evaluation, step, times, evaluation.coverage, keys));
}

function isIntact(evaluation: Evaluation, step: Step, time: string): string {
  return `NOT (${inRanges(time, distortedTimes(evaluation, step))})`;
}

/** Gives each record the `_delay` to its first partner, if it has one. */
async function withFirstPartners(
  evaluation: Evaluation,
  { own, other, ownKeys, otherKeys, beforeMs, afterMs }: Side,
  records: Relation,
  times: Ranges,
  search: KeySearch,
): Promise<Relation> {
  const partners = await readStep(evaluation, other, widen(times, beforeMs, afterMs), search.tests(other, otherKeys));
  const equal = ownKeys.map((key, at) => `_a.${ident(key)} = _b.${ident(otherKeys[at] ?? "")}`).join(" AND ");
  const matches = `${isIntact(evaluation, own, "_a._time")} AND _b._time <= _a._time + ${micros(afterMs)}`;
  // The ASOF join finds the first candidate from the start of a record's range. It matches unless it is past the end.
  return `(SELECT _a.*, CASE WHEN ${matches} THEN _b._time - _a._time END AS _delay, NULL::VARCHAR AS _miss FROM ${records} _a
    ASOF LEFT JOIN (SELECT ${[...new Set(otherKeys)].map(ident)}, _time FROM ${partners} WHERE ${search.filter(otherKeys)} AND ${isIntact(evaluation, other, "_time")}) _b
    ON ${equal} AND _a._time - ${micros(beforeMs)} <= _b._time)`;
}

/** Gives each record the `_delay` to the table's version for it and that one's id, `_partner`, or else a `_miss`. */
async function withVersions(
  evaluation: Evaluation,
  lookup: LookupStep,
  records: Relation,
  times: Ranges,
  search: KeySearch,
): Promise<Relation> {
  const { table, left, leftKeys } = lookup;
  // A truncate has no key, and may be in any file.
  const tests = table.isCaptured ? [] : search.tests(table.input, table.keys);
  const all = await readStep(evaluation, table.input, versionTimesFor(table, times), tests);
  const stored = `(FROM ${all} WHERE ${search.filter(table.keys)} OR _change = 'truncate')`;
  const matches = `${isIntact(evaluation, left, "_l._time")} AND ${isFound}`;
  const hasNoKey = leftKeys.map((key) => `_l.${ident(key)} IS NULL`).join(" OR ");
  const isExpired = inRanges("_l._time", expiredHistory(evaluation.snapshot)(tableNameOf(lookup)));
  const miss = `CASE WHEN ${isFound} THEN NULL WHEN ${hasNoKey} THEN 'no key'
    WHEN _r._time IS NOT NULL THEN 'deleted at ' || ${isoText("make_timestamptz(_r._goneFrom)")}
    WHEN NOT ${isExpired} THEN 'not yet created' END`;
  return `(SELECT _l.*, CASE WHEN ${matches} THEN _r._time - _l._time END AS _delay, CASE WHEN ${matches} THEN _r._id END AS _partner,
    ${miss} AS _miss FROM ${withVersionsInForce(lookup, records, stored)})`;
}

/** The times at which a side's record with no partner is pending, for each reason. The reasons' times can overlap. */
export function pendingTimes(evaluation: Evaluation, side: Side): Record<"gap" | "unread" | "open", Ranges> {
  const { snapshot, sessions } = evaluation;
  const { gap, partial, stale, provisional } = inputStatus(snapshot, side.other, sessions.extents);
  const vanished = affectedBy(side.other, (stream) => vanishedTimes(snapshot, stream), {
    ...sessions,
    savedState: true,
  });
  const history = side.lookup ? expiredHistory(snapshot)(tableNameOf(side.lookup)) : [];
  const reaching = (...partners: Ranges[]): Ranges => widen(union(...partners), side.afterMs, side.beforeMs);
  return {
    gap: union(reaching(gap, vanished), distortedTimes(evaluation, side.own), history),
    unread: reaching(partial, stale, unprocessedTimes(evaluation, side.other)),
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
export const recordColumns = ["_key", "_time // 1000", "_state", "_reason", "_id", "_miss"];

export function joinRecord(
  snapshot: Snapshot,
  side: Side,
  [key, ms, state, reason, id, miss]: readonly DuckDBValue[],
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
    ...(typeof miss === "string" && { miss }),
    deadline: side.afterMs === foreverMs ? null : formatInstant(Number(ms) + side.afterMs),
    position,
    tier: isIn("read") ? "log" : isIn("segment") || isIn("segmentPage") ? "archive" : null,
    id: String(id),
  };
}
