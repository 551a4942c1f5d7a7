import type { DuckDBValue } from "@duckdb/node-api";
import { foreverMs } from "../../base/time/duration.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { allTime, contains, type Ranges, union, widen } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { partitionKeyOf } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { vanishedTimes } from "../../catalog/stream/holes.ts";
import { evaluationOf } from "../../engine/compute/compute.ts";
import { stalenessOf } from "../../engine/staleness.ts";
import { currentCoverage, inputStatus } from "../../engine/status.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { Fallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import type { Step } from "../../operators/step.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { jsonSql } from "../../sql/json-sql.ts";
import { positionIn } from "../../sql/offsets-sql.ts";
import { ident, inRanges, micros, type Relation } from "../../sql/text.ts";
import type { StorageTask } from "../../storage/tasks/task.ts";
import { distortedTimes, failedCondition, timesOfExpiredVersions, withMatches } from "./join-matches.ts";
import type { Side } from "./join-sides.ts";
import { anyKey } from "./key-search.ts";
import type { JoinRecord, MatchState, PendingReason } from "./reports.ts";

/** An evaluation of a job over all that has been read, for reports that work out its rows without publishing them. */
export async function inspection(task: StorageTask, job: JobSpec): Promise<Evaluation> {
  const snapshot = await task.snapshot();
  // A refresh turns this fallback on after a bad value, and tries again. A report can't, so it starts with it on.
  const fallbacks = Object.assign(new Fallbacks(), { guardsValues: true });
  return evaluationOf(task, snapshot, job, currentCoverage(snapshot, job), fallbacks);
}

/**
 * One side's records at some times, with `_state`, `_reason`, `_key` as JSON, `_delay` to the first partner, and
 * `_miss`. It comes from the records and the catalog alone, so it needs no running job and no timer.
 */
export async function statesOf(evaluation: Evaluation, side: Side, times: Ranges, search = anyKey): Promise<Relation> {
  const { snapshot, sessions } = evaluation;
  const { own, ownKeys, afterMs } = side;
  const found = await withMatches(evaluation, side, times, search);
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
  const { gap, partial, stale, provisional } = inputStatus(snapshot, side.other, sessions.extents);
  const vanished = affectedBy(side.other, (stream) => vanishedTimes(snapshot, stream), {
    ...sessions,
    savedState: true,
  });
  const history = side.step.kind === "lookup" ? timesOfExpiredVersions(evaluation, side.step) : [];
  const reaching = (...partners: Ranges[]): Ranges => widen(union(...partners), side.afterMs, side.beforeMs);
  return {
    gap: union(reaching(gap, vanished), distortedTimes(evaluation, side.own), history),
    unread: reaching(partial, stale, unprocessedTimes(evaluation, side.other)),
    open: reaching(provisional),
  };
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
    reason: state === "expired" && miss === failedCondition ? "condition" : (reason as PendingReason | null),
    ...(typeof miss === "string" && { miss }),
    deadline: side.afterMs === foreverMs ? null : formatInstant(Number(ms) + side.afterMs),
    position,
    tier: isIn("read") ? "log" : isIn("segment") || isIn("segmentPage") ? "archive" : null,
    id: String(id),
  };
}
