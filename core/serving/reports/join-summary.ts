import { formatRange } from "../../base/time/instant.ts";
import { hull, intersect, type Ranges, union } from "../../base/time/ranges.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { extentOf } from "../../engine/status.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { JoinStep } from "../../operators/join/step.ts";
import { tableNameOf } from "../../operators/lookup/analysis.ts";
import type { LookupStep } from "../../operators/lookup/step.ts";
import { micros, quote } from "../../sql/text.ts";
import { failedCondition } from "./join-matches.ts";
import { type Side, sidesOf } from "./join-sides.ts";
import { joinRecord, pendingTimes, recordColumns, statesOf } from "./join-states.ts";
import type { JoinRecord, JoinSummary, SideSummary } from "./reports.ts";

const stateCounts = ["matched", "pending", "expired"].map((state) => `count(*) FILTER (_state = '${state}')`);
const reasonCounts = ["gap", "unread", "stalled", "waiting"].map((reason) => `count(*) FILTER (_reason = '${reason}')`);
/** The minimum, p50, p90, p99 and maximum. */
const delayQuantiles = [0, 0.5, 0.9, 0.99, 1];

const noRecords: SideSummary = {
  matched: 0,
  pending: 0,
  expired: 0,
  reasons: { gap: 0, unread: 0, stalled: 0, waiting: 0 },
  matchRate: null,
  oldestPending: null,
};

/** Counts each side's records by state. With `buckets`, it also counts them in that many equal ranges of time. */
export async function joinSummary(
  evaluation: Evaluation,
  step: JoinStep | LookupStep,
  times: Ranges,
  buckets?: number,
): Promise<JoinSummary> {
  const [left, right] = sidesOf(step);
  const { delayMs, ...own } = await sideSummary(evaluation, left, times, buckets);
  if (!right)
    return {
      name: step.name,
      ...(step.kind === "lookup" && { table: tableNameOf(step) }),
      left: own,
      right: noRecords,
      delayMs,
    };
  const { delayMs: _, ...other } = await sideSummary(evaluation, right, times, buckets);
  return { name: step.name, left: own, right: other, delayMs };
}

async function sideSummary(
  evaluation: Evaluation,
  side: Side,
  times: Ranges,
  buckets: number | undefined,
): Promise<SideSummary & Pick<JoinSummary, "delayMs">> {
  const { task } = evaluation;
  const delays = delayQuantiles.map(
    (_, at) => `quantile_disc(_delay // 1000, [${delayQuantiles.join(", ")}])[${at + 1}]`,
  );
  const states = await statesOf(evaluation, side, times);
  const [row = []] = await task.sql.numbers(
    `SELECT ${stateCounts},${reasonCounts}, ${delays}, min(_time) FILTER (_state = 'pending') // 1000,
      count(*) FILTER (_miss = ${quote(failedCondition)}) FROM ${states}`,
  );
  const [matched = 0, pending = 0, expired = 0, ...afterStates] = row;
  const [gap = 0, unread = 0, stalled = 0, waiting = 0, ...afterReasons] = afterStates;
  const [min = 0, p50 = 0, p90 = 0, p99 = 0, max = 0, oldestMs = 0, failed = 0] = afterReasons;
  const oldestPending = pending === 0 ? null : await pendingRecordAt(evaluation, side, oldestMs);
  const total = matched + pending + expired;
  return {
    matched,
    pending,
    expired,
    reasons: { gap, unread, stalled, waiting },
    ...(side.step.where && { failedCondition: failed }),
    matchRate: total === 0 ? null : matched / total,
    oldestPending,
    ...(buckets !== undefined && { timeline: await timelineOf(evaluation, side, times, buckets) }),
    delayMs: matched === 0 ? null : { min, p50, p90, p99, max },
  };
}

async function pendingRecordAt(evaluation: Evaluation, side: Side, ms: number): Promise<JoinRecord | null> {
  const states = await statesOf(evaluation, side, [{ from: ms, to: ms + 1 }]);
  const [row] = await evaluation.task.sql.rows(
    `SELECT ${recordColumns} FROM ${states} WHERE _state = 'pending' ORDER BY _id LIMIT 1`,
  );
  return row ? joinRecord(evaluation.snapshot, side, row) : null;
}

async function timelineOf(
  evaluation: Evaluation,
  side: Side,
  times: Ranges,
  buckets: number,
): Promise<NonNullable<SideSummary["timeline"]>> {
  const { task, snapshot, job } = evaluation;
  const [whole] = hull(intersect(times, extentOf(snapshot, side.own, jobIn(snapshot, job))));
  if (!whole) return [];
  const width = Math.ceil((whole.to - whole.from) / buckets);
  const rows = await task.sql.numbers(`SELECT (_time - ${micros(whole.from)}) // ${micros(width)}, ${stateCounts}
    FROM ${await statesOf(evaluation, side, [whole])} GROUP BY 1 ORDER BY 1`);
  return rows.map(([at = 0, matched = 0, pending = 0, expired = 0]) => ({
    ...formatRange({ from: whole.from + at * width, to: whole.from + (at + 1) * width }),
    matched,
    pending,
    expired,
  }));
}

/** One side's pending records by reason. It reads only the times at which any can be. */
export async function pendingMatches(evaluation: Evaluation, side: Side): Promise<Map<string, number>> {
  const states = await statesOf(evaluation, side, union(...Object.values(pendingTimes(evaluation, side))));
  const rows = await evaluation.task.sql.rows(
    `SELECT _reason, count(*) FROM ${states} WHERE _state = 'pending' GROUP BY 1`,
  );
  return new Map(rows.map(([reason, count]) => [String(reason), Number(count)]));
}
