import { invalid } from "../../base/errors.ts";
import { allTime } from "../../base/time/ranges.ts";
import { coversAllTime } from "../../operators/common/analysis/output-windows.ts";
import type { Session } from "../../sql/session.ts";
import { ident, inRanges, micros, type Relation } from "../../sql/text.ts";
import { keylessError } from "./check-keys.ts";
import { withJobStrings } from "./csv-text.ts";
import type { OtherRows } from "./other-rows.ts";
import type { DiffPlan } from "./plan-diff.ts";
import type { DiffReport } from "./reports.ts";
import { firstProblems, type Survey, survey } from "./survey.ts";

/** The other side's rows in the range, with `_time`, ready to be paired. */
export interface OtherSide extends OtherRows {
  readonly survey: Survey;
  readonly problems: DiffReport["problems"];
}

/** Refuses a side whose keys are missing, or none of whose keys can be read. */
export async function otherSide(sql: Session, plan: DiffPlan, other: OtherRows, jobRows: Relation): Promise<OtherSide> {
  const timed = other.hasTime ? other : withTime(plan, other);
  let { rows } = timed;
  for (const name of plan.key)
    if (other.isCsv && plan.columns[name]?.kind === "string") rows = await withJobStrings(sql, rows, name, jobRows);

  const found = await survey(sql, plan, rows);
  if (found.keyless > 0) throw await keylessError(sql, plan, other.name, rows, found.keyless);
  const problems = found.unreadable > 0 ? await firstProblems(sql, plan, rows) : [];
  // A range may leave nothing of a good file but its line of totals.
  const whole = found.strays > 0 && found.strays === found.rows ? await survey(sql, plan, other.rows) : undefined;
  if (whole && whole.strays === whole.rows) {
    throw invalid(
      `No row of ${other.name} has a key that can be read. At ${problems[0]?.place}: ${problems[0]?.reason}`,
      "Check --key and --column. If it is a time in a form of its own, give that with --time-format.",
    );
  }
  return { ...timed, rows, survey: found, problems };
}

/** A file's rows get their time from the column that holds the job's. One whose time can't be read is in every range. */
function withTime({ job, identity, range }: DiffPlan, other: OtherRows): OtherRows {
  const { time } = identity;
  if (time !== undefined && other.found.includes(time)) {
    const timed = `(SELECT *, epoch_us(${ident(time)}) AS _time FROM ${other.rows})`;
    return { ...other, rows: `(FROM ${timed} WHERE _time IS NULL OR ${inRanges("_time", [range])})` };
  }
  const shared = coversAllTime(job.plan) ? micros(allTime.from) : "NULL::BIGINT";
  const isBounded = range.from !== allTime.from || range.to !== allTime.to;
  const note = `${other.name} has no column with the job's event time, so the range limits only the job's rows.`;
  return {
    ...other,
    rows: `(SELECT *, ${shared} AS _time FROM ${other.rows})`,
    notes: isBounded ? [...other.notes, note] : other.notes,
  };
}
