import { limits } from "../../base/limits.ts";
import { describeType } from "../../base/schema/data-type.ts";
import type { Session } from "../../sql/session.ts";
import { ident, quote, type Relation } from "../../sql/text.ts";
import { numberIn, textColumn } from "./other-rows.ts";
import type { DiffPlan } from "./plan-diff.ts";
import type { DiffReport } from "./reports.ts";

/** What one pass over the other side's rows shows. */
export interface Survey {
  readonly rows: number;
  /** The columns in which some value doesn't fit. */
  readonly unfit: readonly string[];
  /** How many rows have a value that can't be read, and how many of those have it in their key. */
  readonly unreadable: number;
  readonly strays: number;
  /** How many rows have no value in a column of the key that must have one. */
  readonly keyless: number;
}

/** A value is shown up to this length in a reason. */
const valueLengthShownMax = 80;

/** SQL for where a row is from. */
export const placeOfRow = "concat(_source, _line)";

/** The condition that a row can be paired with none, since its key can't be read. */
export function isStray(plan: DiffPlan): string {
  const texts = ["_malformed", ...plan.key.map((name) => textColumn(plan, name))];
  return `(${texts.map((text) => `${text} IS NOT NULL`).join(" OR ")})`;
}

export function isKeyless(plan: DiffPlan): string {
  const required = plan.key.filter((name) => !plan.columns[name]?.nullable);
  return `((${required.map((name) => `${ident(name)} IS NULL`).join(" OR ") || "false"}) AND NOT ${isStray(plan)})`;
}

/** SQL for why a row can't be read, or null. A number that merely doesn't fit can still be compared, except in the key. */
function reasonOf(plan: DiffPlan): string {
  const reasons = Object.entries(plan.columns).map(([name, type]) => {
    const text = textColumn(plan, name);
    const isNumber = plan.key.includes(name) ? "false" : `${numberIn(text, type)} IS NOT NULL`;
    const reason = `${quote(`Column "${name}" is ${describeType(type)}, and `)} || to_json(left(${text}, ${valueLengthShownMax})) || ' is not.'`;
    return `CASE WHEN ${text} IS NULL THEN NULL WHEN NOT (${isNumber}) THEN ${reason} END`;
  });
  return `coalesce(_malformed, ${reasons})`;
}

export async function survey(sql: Session, plan: DiffPlan, rows: Relation): Promise<Survey> {
  const names = Object.keys(plan.columns);
  const counted = [
    "*",
    reasonOf(plan),
    ...[isStray(plan), isKeyless(plan)].map((condition) => `nullif(${condition}, false)`),
  ];
  const [[count = 0, unreadable = 0, strays = 0, keyless = 0, ...unfit] = []] = await sql.numbers(
    `SELECT ${[...counted, ...names.map((name) => textColumn(plan, name))].map((value) => `count(${value})`)} FROM ${rows}`,
  );
  return { rows: count, unfit: names.filter((_, at) => unfit[at]), unreadable, strays, keyless };
}

export async function firstProblems(sql: Session, plan: DiffPlan, rows: Relation): Promise<DiffReport["problems"]> {
  const found =
    await sql.rows(`SELECT ${placeOfRow}, ${reasonOf(plan)} AS _reason FROM ${rows} WHERE _reason IS NOT NULL
    ORDER BY _source, _line LIMIT ${limits.ingestRejectsShown}`);
  return found.map(([place, reason]) => ({ place: String(place), reason: String(reason) }));
}
