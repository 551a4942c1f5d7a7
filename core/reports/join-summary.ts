import type { Evaluation } from "../engine/evaluate/evaluation.ts";
import type { JoinStep } from "../plan/step.ts";
import type { Ranges } from "../time/ranges.ts";
import { joinRecord, recordColumns, type Side, sidesOf, statesOf } from "./join-states.ts";
import type { JoinSummary, SideSummary } from "./reports.ts";

export async function joinSummary(evaluation: Evaluation, step: JoinStep, times: Ranges): Promise<JoinSummary> {
  const [left, right] = sidesOf(step);
  const { delayMs, ...own } = await sideSummary(evaluation, left, times);
  const { delayMs: _, ...other } = await sideSummary(evaluation, right, times);
  return { name: step.name, left: own, right: other, delayMs };
}

async function sideSummary(
  evaluation: Evaluation,
  side: Side,
  times: Ranges,
): Promise<SideSummary & Pick<JoinSummary, "delayMs">> {
  const { task, snapshot } = evaluation;
  const counts = [
    ...["matched", "pending", "expired"].map((state) => `count(*) FILTER (_state = '${state}')`),
    ...["gap", "unread", "stalled", "waiting"].map((reason) => `count(*) FILTER (_reason = '${reason}')`),
  ];
  const delays = [1, 2, 3, 4, 5].map((at) => `quantile_disc(_delay // 1000, [0, 0.5, 0.9, 0.99, 1])[${at}]`);
  const states = await statesOf(evaluation, side, times);
  const [row = []] = await task.sql.numbers(
    `SELECT ${counts}, ${delays}, min(_time) FILTER (_state = 'pending') // 1000 FROM ${states}`,
  );
  const [
    matched = 0,
    pending = 0,
    expired = 0,
    gap = 0,
    unread = 0,
    stalled = 0,
    waiting = 0,
    min = 0,
    p50 = 0,
    p90 = 0,
    p99 = 0,
    max = 0,
    oldest = 0,
  ] = row;
  const [first] =
    pending === 0
      ? []
      : await task.sql.rows(
          `SELECT ${recordColumns} FROM ${await statesOf(evaluation, side, [{ from: oldest, to: oldest + 1 }])} WHERE _state = 'pending' ORDER BY _id LIMIT 1`,
        );
  const total = matched + pending + expired;
  return {
    matched,
    pending,
    expired,
    reasons: { gap, unread, stalled, waiting },
    matchRate: total === 0 ? null : matched / total,
    oldestPending: first ? joinRecord(snapshot, side, first) : null,
    delayMs: matched === 0 ? null : { min, p50, p90, p99, max },
  };
}
