import { DuckDBListValue, DuckDBStructValue, type DuckDBValue } from "@duckdb/node-api";
import { limits } from "../../base/limits.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { rowReader, toDuckStruct } from "../../base/schema/values.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import type { Session, Table } from "../../sql/session.ts";
import { ident, keyText, names, type Relation, sqlType, structOf, unionAll } from "../../sql/text.ts";
import type { CallMade } from "./call-once.ts";
import { callColumnsOf, recordColumnsOf } from "./calls.ts";
import { type Calling, KeyCalls } from "./key-calls.ts";
import type { ProcessStep } from "./step.ts";
import { takeBefore } from "./timer-queue.ts";

/** Records in the order of their calls: a key at a time, and each key's in time order. */
export function inCallOrder(sql: Session, step: ProcessStep, records: Relation): Promise<Table> {
  const key = keyText(step.input.columns, step.keys);
  return sql.table(`(SELECT *, ${key} AS _key FROM ${records} ORDER BY _key, _time, _id)`);
}

/**
 * Calls the step's function for each record that `inCallOrder` gave, and fires every key's timers up to the horizon. It
 * gives a row of `callsTable` for each call.
 */
export async function runCalls(
  sql: Session,
  { step, cache, horizon }: { readonly step: ProcessStep; readonly cache: StateCache; readonly horizon: number },
  table: Table,
): Promise<Relation> {
  const inputs = step.input.columns;
  const { key: _, record: __, ...made } = callColumnsOf(step);
  const output = await sql.create(definitionsOf(made));
  const read = rowReader(inputs);
  const calling = { step, cache, horizon, convert: (emitted: unknown) => toDuckStruct(emitted, step.columns) };
  const timers = step.onTimer && (await TimerCalls.create(sql, calling));
  // Only timers need a record's id and time.
  const place = timers ? ["_id", "_time // 1000"] : ["0", "0"];
  let current: KeyCalls<DuckDBValue> | undefined;
  for await (const page of sql.pages(table, [...names(inputs), ...place, "_key"])) {
    const calls: DuckDBValue[][] = [];
    for (const values of page) {
      const key = String(values.at(-1));
      const time = Number(values.at(-2));
      if (current?.state.key !== key) {
        while (current && timers?.fillsBatch(current, horizon)) await timers.write();
        current?.state.flush();
        current = new KeyCalls(calling, key);
      }
      while (timers?.fillsBatch(current, time)) await timers.write();
      calls.push(duckValuesOf(current.callFor({ record: read(values), time, id: String(values.at(-3)) })));
    }
    await sql.append(output, calls);
  }
  current?.state.flush();
  // Both tables are in the order of the calls. A hash join would have to hold every write in memory.
  const calls = `(SELECT _i._key AS key, ${structOf(inputs, "_i.")} AS record, ${names(made, "_o.")}, _i._time, _i._id
    FROM ${table.name} _i POSITIONAL JOIN ${output} _o)`;
  const { name } = await sql.table(calls);
  return timers ? unionAll([name, await timers.finish()]) : name;
}

/** The calls of a replay's timers. One key can make any number of them, so they go to DuckDB a batch at a time. */
class TimerCalls {
  readonly #sql: Session;
  readonly #calling: Calling<DuckDBValue>;
  readonly #table: Relation;
  #batch: DuckDBValue[][] = [];

  private constructor(sql: Session, calling: Calling<DuckDBValue>, table: Relation) {
    this.#sql = sql;
    this.#calling = calling;
    this.#table = table;
  }

  static async create(sql: Session, calling: Calling<DuckDBValue>): Promise<TimerCalls> {
    const table = await sql.create([...definitionsOf(callColumnsOf(calling.step)), "_time BIGINT", "_id VARCHAR"]);
    return new TimerCalls(sql, calling, table);
  }

  /** Fires a key's timers before a time. It stops early, and gives true, if the batch must be written first. */
  fillsBatch(calls: KeyCalls<DuckDBValue>, before: number): boolean {
    while (this.#batch.length < limits.wideGroupRows) {
      const call = calls.fireNext(before);
      if (!call) return false;
      const record = toDuckStruct(call.record, recordColumnsOf(this.#calling.step));
      this.#batch.push([calls.state.key, record, ...duckValuesOf(call), BigInt(call.time) * 1000n, call.id]);
    }
    return true;
  }

  write(): Promise<void> {
    return this.#sql.append(this.#table, this.#batch.splice(0));
  }

  /** Fires the timers that are still due, and gives all of the calls. */
  async finish(): Promise<Relation> {
    const { cache, horizon } = this.#calling;
    for (const [, key] of takeBefore(cache, "due", horizon)) {
      const calls = new KeyCalls(this.#calling, key);
      while (this.fillsBatch(calls, horizon)) await this.write();
      calls.state.flush();
    }
    // The bulk form reads a held call's rows by its time, so nothing has to release them.
    for (const _ of takeBefore(cache, "held", horizon));
    await this.write();
    return this.#table;
  }
}

function definitionsOf(columns: Schema): string[] {
  return Object.entries(columns).map(([name, type]) => `${ident(name)} ${sqlType(type)}`);
}

/** A call's `rows`, `writes` and `thrown`, as DuckDB's values. */
function duckValuesOf({ rows, writes, thrown }: CallMade<DuckDBValue>): DuckDBValue[] {
  return [new DuckDBListValue(rows), new DuckDBListValue(writes.map((write) => new DuckDBStructValue(write))), thrown];
}
