import { DuckDBListValue, DuckDBStructValue, type DuckDBValue } from "@duckdb/node-api";
import { rowReader, toDuckStruct } from "../../base/schema/values.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import type { Session, Table } from "../../sql/session.ts";
import { ident, keyText, names, type Relation, sqlType, structOf } from "../../sql/text.ts";
import type { CallMade } from "./call-once.ts";
import { callOnce, KeyState } from "./call-once.ts";
import { callColumnsOf } from "./calls.ts";
import type { ProcessStep } from "./step.ts";

/** Records in the order of their calls: a key at a time, and each key's in time order. */
export function inCallOrder(sql: Session, step: ProcessStep, records: Relation): Promise<Table> {
  const key = keyText(step.input.columns, step.keys);
  return sql.table(`(SELECT *, ${key} AS _key FROM ${records} ORDER BY _key, _time, _id)`);
}

/**
 * Calls the step's function for each record that `inCallOrder` gave. It gives a row of `callsTable` for each call.
 */
export async function runCalls(sql: Session, step: ProcessStep, table: Table, cache: StateCache): Promise<Relation> {
  const inputs = step.input.columns;
  const { key: _, record: __, ...made } = callColumnsOf(step);
  const output = await sql.create(Object.entries(made).map(([name, type]) => `${ident(name)} ${sqlType(type)}`));
  const read = rowReader(inputs);
  const convert = (emitted: unknown): DuckDBValue => toDuckStruct(emitted, step.columns);
  let entries: KeyState | undefined;
  for await (const page of sql.pages(table, [...names(inputs), "_key"])) {
    const calls = page.map((values) => {
      const key = String(values.at(-1));
      if (entries?.key !== key || entries.isFull) {
        entries?.flush();
        entries = new KeyState(cache, key);
      }
      return duckValuesOf(callOnce(step, read(values), entries, convert));
    });
    await sql.append(output, calls);
  }
  entries?.flush();
  // Both tables are in the order of the calls. A hash join would have to hold every write in memory.
  const calls = `(SELECT _i._key AS key, ${structOf(inputs, "_i.")} AS record, ${names(made, "_o.")}, _i._time, _i._id
    FROM ${table.name} _i POSITIONAL JOIN ${output} _o)`;
  return (await sql.table(calls)).name;
}

/** A call's `rows`, `writes` and `thrown`, as DuckDB's values. */
function duckValuesOf({ rows, writes, thrown }: CallMade<DuckDBValue>): DuckDBValue[] {
  return [new DuckDBListValue(rows), new DuckDBListValue(writes.map((write) => new DuckDBStructValue(write))), thrown];
}
