import { isKind } from "../../../base/errors.ts";
import { limits } from "../../../base/limits.ts";
import { attemptSql, type Check, type ComputedColumn } from "../../../sql/checked-columns.ts";
import { BadValueError, unknownZoneIn } from "../../../sql/explain-error.ts";
import type { Session, Table } from "../../../sql/session.ts";
import { quote, type Relation } from "../../../sql/text.ts";

/** A row's number in its table, and what DuckDB said of it. */
type Failure = readonly [row: bigint, message: string];

/**
 * DuckDB's `try` doesn't catch every error of a `sql` template, and refuses a template that has a subquery or calls
 * `error`. This finds the rows that fail in those ways, and deletes them from the table. `failed` has those rows, with
 * the reason as `_thrown`, and `columns` are safe to compute from the remaining ones.
 */
export async function removeUncaught(
  sql: Session,
  table: Table,
  columns: readonly ComputedColumn[],
): Promise<{ readonly failed: Relation[]; readonly columns: ComputedColumn[] }> {
  const number = await sql.rowNumber(table);
  const failed: Relation[] = [];
  const safe: ComputedColumn[] = [];
  for (const column of columns) {
    if (!column.check?.hasTemplate) {
      safe.push(column);
      continue;
    }
    const check: Check = { ...column.check, isUntried: !(await canBeTried(sql, table, column)) };
    safe.push({ ...column, check });
    const failures = await findFailures(sql, table, number, attemptSql({ ...column, check }));
    if (failures.length === 0) continue;
    const found = await sql.create(["_row BIGINT", "_message VARCHAR"]);
    await sql.append(found, failures);
    const rows =
      await sql.table(`(SELECT ${table.name}.*, concat(${check.reason}, ' DuckDB says: ', _message) AS _thrown
      FROM ${table.name} JOIN ${found} ON ${table.name}.${number} = _row)`);
    await sql.run(`DELETE FROM ${table.name} WHERE ${number} IN (SELECT _row FROM ${found})`);
    failed.push(rows.name);
  }
  return { failed, columns: safe };
}

async function canBeTried(sql: Session, table: Table, column: ComputedColumn): Promise<boolean> {
  try {
    await sql.run(`SELECT ${attemptSql(column)} FROM ${table.name} LIMIT 0`);
    return true;
  } catch (error) {
    if (isKind(error, "invalid")) return false;
    throw error;
  }
}

/** A page of rows that fails is halved until the rows at fault stand alone. */
async function findFailures(sql: Session, table: Table, number: string, value: string): Promise<Failure[]> {
  const failures: Failure[] = [];
  const search = async (from: number, to: number): Promise<void> => {
    try {
      await sql.run(`SELECT max(hash(_value)) FROM
        (SELECT ${value} AS _value FROM ${table.name} WHERE ${number} >= ${from} AND ${number} < ${to})`);
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error;
      if (await learnZone(sql, error)) return search(from, to);
      if (to - from === 1) {
        failures.push([BigInt(from), error.problem]);
        return;
      }
      const middle = Math.floor((from + to) / 2);
      await search(from, middle);
      await search(middle, to);
    }
  };
  for (let from = 0; from < table.rows; from += limits.pageRows)
    await search(from, Math.min(from + limits.pageRows, table.rows));
  return failures;
}

const unknownZones = new WeakMap<Session, Set<string>>();

/**
 * A misspelt zone is seldom in just one record, and halving costs a statement or two for each. So once a name is known
 * to be wrong, this session's `timezone`, which `AT TIME ZONE` calls too, fails on it in a way that `try` does catch.
 * Says whether the error named a new one.
 */
async function learnZone(sql: Session, error: BadValueError): Promise<boolean> {
  const zone = unknownZoneIn(error);
  const zones = unknownZones.get(sql) ?? new Set<string>();
  if (zone === undefined || zones.has(zone)) return false;
  unknownZones.set(sql, zones.add(zone));
  const refused = `CAST(CAST('an unknown zone: ' || zone AS INTEGER) AS VARCHAR)`;
  const checked = `CASE WHEN zone IN (${[...zones].map(quote)}) THEN ${refused} ELSE zone END`;
  await sql.run(`CREATE OR REPLACE TEMP MACRO timezone
    (zone VARCHAR, value) AS system.main.timezone(${checked}, value),
    (offset_ INTERVAL, value) AS system.main.timezone(offset_, value),
    (value) AS system.main.timezone(value)`);
  return true;
}
