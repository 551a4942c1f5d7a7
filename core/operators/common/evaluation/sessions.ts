import { limits } from "../../../base/limits.ts";
import { type Ranges, widen } from "../../../base/time/ranges.ts";
import { addExtents } from "../../../catalog/jobs/extents.ts";
import { micros, type Relation } from "../../../sql/text.ts";
import { analysisOf } from "../../analyse.ts";
import type { Step } from "../../step.ts";
import { inputTimes } from "../analysis/reach.ts";
import type { Evaluation } from "./evaluation.ts";

/**
 * Runs `attempt` over the input times that a step's rows in `output` need. For sessions only the data can
 * say how far that is, so it is run over more until every session that it gives has ended within them.
 */
export async function overReach<T extends { readonly rows: Relation }>(
  evaluation: Evaluation,
  step: Step,
  output: Ranges,
  attempt: (input: Ranges) => Promise<T>,
): Promise<T> {
  const { sessions, task } = evaluation;
  const reach = (): Ranges => inputTimes(step, output, sessions.extents)[0] ?? [];
  const origin = analysisOf(step).timeOrigin(step);
  if (!("window" in origin) || origin.window.kind !== "session") return attempt(reach());
  const { gapMs } = origin.window;
  for (let slackMs = 4 * gapMs; ; slackMs *= 8) {
    const input = widen(reach(), 0, slackMs);
    const result = await attempt(input);
    const { name } = await task.sql.table(result.rows);
    const end = 'epoch_us("windowEnd")';
    const ended = input.map(({ from, to }) => `(_time >= ${micros(from)} AND ${end} <= ${micros(to)})`).join(" OR ");
    const grain = `(SELECT greatest((max(_time) - min(_time)) // ${limits.sessionExtentsMax / 2}, 1) FROM ${name})`;
    const found =
      await task.sql.numbers(`SELECT min(_time) // 1000, max(_time) // 1000 + 1, max(${end} - _time) // 1000,
      count(*) FILTER (NOT (${ended || "false"})) FROM (SELECT *, _time // ${grain} AS _grain FROM ${name}) GROUP BY _grain`);
    sessions.extents = addExtents(
      sessions.extents,
      found.map(([from = 0, to = 0, lengthMs = 0]) => ({ from, to, lengthMs })),
    );
    if (found.every(([, , , open]) => open === 0)) return { ...result, rows: name };
  }
}
