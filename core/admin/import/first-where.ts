import type { Session } from "../../sql/session.ts";
import type { Records } from "./records.ts";

export interface Example {
  /** Such as `line 7`. */
  readonly place: string;
  readonly text: string;
}

/** Finds the first of a field's values that meets each condition, in one pass. A condition calls the value `v`. */
export async function firstWhere(
  sql: Session,
  records: Records,
  text: string,
  conditions: readonly string[],
): Promise<(Example | undefined)[]> {
  const wellFormedOnly = records.malformed ? `WHERE (${records.malformed.reason}) IS NULL` : "";
  const firsts = conditions.map((test) => `min(_line) FILTER (${test}), arg_min(v, _line) FILTER (${test})`);
  const [row = []] = await sql.rows(
    `SELECT ${firsts} FROM (SELECT _line, trim(${text}) AS v FROM ${records.slice(0, records.count)} ${wellFormedOnly})`,
  );
  return conditions.map((_, at) =>
    row[2 * at] === null ? undefined : { place: `${records.unit} ${row[2 * at]}`, text: String(row[2 * at + 1]) },
  );
}
