import { invalid } from "../../base/errors.ts";
import { jsonSql } from "../../sql/json-sql.ts";
import type { Session } from "../../sql/session.ts";
import { ident, quote, type Relation } from "../../sql/text.ts";
import { listed } from "../import/match-columns.ts";
import type { DiffPlan } from "./plan-diff.ts";
import { isKeyless, placeOfRow } from "./survey.ts";

const examplesShown = 3;
const valueLengthShownMax = 80;
/** Each of DuckDB's threads keeps this many bits, which is 8 MiB. */
const idBitsMax = 2n ** 26n;

/** SQL for a row's key in words, such as `shop "north", id 7`. */
function keyInWords({ key, columns }: DiffPlan): string {
  const parts = Object.entries(columns)
    .filter(([name]) => key.includes(name))
    .map(
      ([name, type]) =>
        `${quote(`${name} `)} || left(coalesce(${jsonSql(ident(name), type)}::VARCHAR, 'null'), ${valueLengthShownMax})`,
    );
  return `concat_ws(', ', ${parts})`;
}

/** Whether any key may repeat. It keeps only a hash of each, and so takes far less than finding out which. */
export async function mayRepeat(sql: Session, key: readonly string[], rows: Relation): Promise<boolean> {
  const hash = key.length > 0 ? `hash(${key})` : "0";
  const [[repeats = 0] = []] = await sql.numbers(`SELECT count(*) - count(DISTINCT ${hash}) FROM ${rows}`);
  return repeats > 0;
}

/** The same for a job's rows. If the key is one integer, such as an id, a bit for each value is quicker still. */
export async function mayRepeatIn(sql: Session, { key, columns }: DiffPlan, rows: Relation): Promise<boolean> {
  const [name = ""] = key;
  const kind = columns[name]?.kind;
  if (key.length === 1 && (kind === "int" || kind === "bigint")) {
    const id = ident(name);
    const [[least, greatest] = []] = await sql.rows(`SELECT min(${id}), max(${id}) FROM ${rows}`);
    if (typeof least === "bigint" && typeof greatest === "bigint" && greatest - least < idBitsMax) {
      const distinct = `bit_count(bitstring_agg(${id}, '${least}'::BIGINT, '${greatest}'::BIGINT))`;
      const [[repeats = 0] = []] = await sql.numbers(`SELECT count(*) - ${distinct} FROM ${rows}`);
      return repeats > 0;
    }
  }
  return mayRepeat(sql, key.map(ident), rows);
}

/** Refuses a side on which two rows have the same key, since nothing says which of them to compare. */
export async function refuseRepeats(sql: Session, plan: DiffPlan, side: string, rows: Relation): Promise<void> {
  if (plan.key.length === 0) {
    const [[count = 0] = []] = await sql.numbers(`SELECT count(*) FROM ${rows}`);
    if (count <= 1) return;
    throw invalid(
      `"${plan.job.name}" has no window or group, and so gives one row, but ${side} has ${count}.`,
      "Compare it with a single row, or give --key.",
    );
  }
  const key = plan.key.map(ident);
  const repeated = await sql.table(`(SELECT ${key}, count(*) AS _rows FROM ${rows} GROUP BY ${key} HAVING _rows > 1)`);
  if (repeated.rows === 0) return;
  const examples = await sql.rows(
    `SELECT _rows || ' rows have ' || ${keyInWords(plan)} FROM ${repeated.name} ORDER BY ${key} LIMIT ${examplesShown}`,
  );
  const more = repeated.rows > examplesShown ? `; and ${repeated.rows - examplesShown} more keys repeat` : "";
  throw invalid(
    `The key ${listed(plan.key)} repeats in ${side}: ${examples.join("; ")}${more}.`,
    "Give --key with enough columns to tell the rows apart, or remove the repeated rows.",
  );
}

/** The error for a side that has `count` rows with a part of their key missing. */
export async function keylessError(
  sql: Session,
  plan: DiffPlan,
  side: string,
  rows: Relation,
  count: number,
): Promise<Error> {
  const examples = await sql.rows(`SELECT ${placeOfRow} || ' has ' || ${keyInWords(plan)} FROM ${rows}
    WHERE ${isKeyless(plan)} ORDER BY _source, _line LIMIT ${examplesShown}`);
  return invalid(
    `A value of the key ${listed(plan.key)} is missing in ${count === 1 ? "a row" : `${count} rows`} of ${side}: ${examples.join("; ")}.`,
    "Fill it in or remove the row, as for a line of totals. Or pair the rows by other columns, with --key.",
  );
}
