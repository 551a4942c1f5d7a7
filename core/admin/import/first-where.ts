import type { Session } from "../../sql/session.ts";
import type { Records } from "./records.ts";

export interface Example {
  /** Such as `line 7`. */
  readonly place: string;
  readonly text: string;
}

/** For each condition on `v`, the first of a field's values that meets it, in one pass over the file. */
export async function firstWhere(
  sql: Session,
  records: Records,
  text: string,
  conditions: readonly string[],
): Promise<(Example | undefined)[]> {
  const whole = records.malformed ? `WHERE (${records.malformed.reason}) IS NULL` : "";
  const firsts = conditions.map((test) => `min(_line) FILTER (${test}), arg_min(v, _line) FILTER (${test})`);
  const [row = []] = await sql.rows(
    `SELECT ${firsts} FROM (SELECT _line, trim(${text}) AS v FROM ${records.slice(0, records.count)} ${whole})`,
  );
  return conditions.map((_, at) =>
    row[2 * at] === null ? undefined : { place: `${records.unit} ${row[2 * at]}`, text: String(row[2 * at + 1]) },
  );
}
