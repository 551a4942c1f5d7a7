import { limits } from "../../../base/limits.ts";
import { type Ranges, widen } from "../../../base/time/ranges.ts";
import { addExtents, type Extents } from "../../../catalog/job/extents.ts";
import type { Session } from "../../../sql/session.ts";
import { micros, type Relation } from "../../../sql/text.ts";
import { analysisOf } from "../../analyse.ts";
import type { RowsRequest } from "../../operator.ts";
import type { Step } from "../../step.ts";
import { inputTimes } from "../analysis/reach.ts";
import type { KeyedStep } from "../step-shapes.ts";
import type { Evaluation } from "./evaluation.ts";

/** The first attempt reads this many session gaps past the known reach. Each later one reads further, by a factor. */
const firstLookaheadGaps = 4;
const lookaheadGrowth = 8;

/**
 * Runs `attempt` over the input times that a step's rows in `output` depend on. Only the data can say how long a session
 * is, so for sessions it is run over more and more input, until every session that it gives ends within that input.
 */
export async function withReach(
  evaluation: Evaluation,
  step: Step,
  output: Ranges,
  attempt: (input: Ranges) => Promise<Relation>,
): Promise<Relation> {
  const { sessions, task } = evaluation;
  const knownReach = (): Ranges => inputTimes(step, output, sessions.extents)[0] ?? [];
  const origin = analysisOf(step).timeOrigin(step);
  if (!("window" in origin) || origin.window.kind !== "session") return attempt(knownReach());

  let lookaheadMs = firstLookaheadGaps * origin.window.gapMs;
  while (true) {
    const input = widen(knownReach(), 0, lookaheadMs);
    const { name } = await task.sql.table(await attempt(input));
    const { extents, haveAllEnded } = await measureSessions(task.sql, name, input);
    sessions.extents = addExtents(sessions.extents, extents);
    if (haveAllEnded) return name;
    lookaheadMs *= lookaheadGrowth;
  }
}

/**
 * Divides some sessions into buckets by their start, and gives each bucket's extent: when its sessions start, and how
 * long the longest is. It also says whether every session ends within the `input` times that were read.
 */
async function measureSessions(
  sql: Session,
  rows: Relation,
  input: Ranges,
): Promise<{ readonly extents: Extents; readonly haveAllEnded: boolean }> {
  const end = 'epoch_us("windowEnd")';
  const hasEnded = input.map(({ from, to }) => `(_time >= ${micros(from)} AND ${end} <= ${micros(to)})`).join(" OR ");
  const bucketWidth = `(SELECT greatest((max(_time) - min(_time)) // ${limits.sessionExtentsMax / 2}, 1) FROM ${rows})`;
  const buckets = await sql.numbers(
    `SELECT min(_time) // 1000, max(_time) // 1000 + 1, max(${end} - _time) // 1000,
       count(*) FILTER (NOT (${hasEnded || "false"}))
     FROM (SELECT *, _time // ${bucketWidth} AS _grain FROM ${rows}) GROUP BY _grain`,
  );
  return {
    extents: buckets.map(([from = 0, to = 0, lengthMs = 0]) => ({ from, to, lengthMs })),
    haveAllEnded: buckets.every(([_from, _to, _lengthMs, openCount]) => openCount === 0),
  };
}

/** The bulk form of a step that works key by key. `transform` is given every input row that its rows at `times` depend on. */
export async function rowsByKey(
  step: Step & KeyedStep,
  { evaluation, times, inputRows }: RowsRequest,
  transform: (input: Relation) => Promise<Relation>,
): Promise<Relation> {
  const attempt = async (reach: Ranges): Promise<Relation> => transform(await inputRows(step.input, reach));
  return withReach(evaluation, step, times, attempt);
}
