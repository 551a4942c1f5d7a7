import { DuckDBListValue, DuckDBStructValue, type DuckDBValue } from "@duckdb/node-api";
import { invalid, messageOf } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { type Row, rowReader, toDuckStruct } from "../../base/schema/values.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import type { Session, Table } from "../../sql/session.ts";
import { ident, keyText, names, type Relation, sqlType, structOf } from "../../sql/text.ts";
import { refuseAsync } from "../common/evaluation/rejects.ts";
import { callsTable } from "./calls.ts";
import { parseState, stateText } from "./state-text.ts";
import type { ProcessStep, State } from "./step.ts";

/** One key's entries: read through from the cache on disk, and written back to it in bulk. */
class KeyState {
  readonly key: string;
  readonly #cache: StateCache;
  readonly #values = new Map<string, string | null>();
  readonly #written = new Set<string>();

  constructor(cache: StateCache, key: string) {
    this.#cache = cache;
    this.key = key;
  }

  get(name: string): string | null {
    const known = this.#values.get(name);
    if (known !== undefined) return known;
    const value = this.#cache.get(this.key, name) ?? null;
    this.#values.set(name, value);
    return value;
  }

  set(name: string, value: string | null): void {
    this.#values.set(name, value);
    this.#written.add(name);
  }

  get isFull(): boolean {
    return this.#values.size >= limits.stateEntriesBuffered;
  }

  flush(): void {
    for (const name of this.#written) this.#cache.set(this.key, name, this.#values.get(name) ?? null);
  }
}

/** Records in the order of their calls: a key at a time, and each key's in time order. */
export function inCallOrder(sql: Session, step: ProcessStep, records: Relation): Promise<Table> {
  const key = keyText(step.input.columns, step.keys);
  return sql.table(`(SELECT *, ${key} AS _key FROM ${records} ORDER BY _key, _time, _id)`);
}

/**
 * Calls the step's function for each record that `inCallOrder` gave. `added` has a row of `callsTable` for each call.
 */
export async function runCalls(
  sql: Session,
  step: ProcessStep,
  table: Table,
  cache: StateCache,
): Promise<{ added: Relation; threw: boolean }> {
  const inputs = step.input.columns;
  const { key: _, record: __, ...made } = callsTable("", step).columns;
  const output = await sql.create(Object.entries(made).map(([name, type]) => `${ident(name)} ${sqlType(type)}`));
  const read = rowReader(inputs);
  let entries: KeyState | undefined;
  let threw = false;
  for await (const page of sql.pages(table, [...names(inputs), "_key"])) {
    const calls = page.map((values) => {
      const key = String(values.at(-1));
      if (entries?.key !== key || entries.isFull) {
        entries?.flush();
        entries = new KeyState(cache, key);
      }
      return callOnce(step, read(values), entries);
    });
    threw ||= calls.some((call) => call.at(-1) !== null);
    await sql.append(output, calls);
  }
  entries?.flush();
  // Both tables are in the order of the calls. A hash join would have to hold every write in memory.
  const calls = `(SELECT _i._key AS key, ${structOf(inputs, "_i.")} AS record, ${names(made, "_o.")}, _i._time, _i._id
    FROM ${table.name} _i POSITIONAL JOIN ${output} _o)`;
  return { added: (await sql.table(calls)).name, threw };
}

/**
 * Calls the function for one record, and gives the call's `rows`, `writes` and `thrown`. Its writes reach the key's
 * state only if it returns, so a call that throws changes nothing.
 */
function callOnce(step: ProcessStep, record: Row, entries: KeyState): DuckDBValue[] {
  const writes = new Map<string, string | null>();
  const rows: DuckDBValue[] = [];
  let fault: unknown;
  const read = (name: string): string | null =>
    writes.has(checkEntryName(name)) ? (writes.get(name) ?? null) : guarded(() => entries.get(name));
  // A failing disk is not the record's fault, so it must not become a reject, even if the function catches it.
  const guarded = <T>(get: () => T): T => {
    try {
      return get();
    } catch (error) {
      fault = error;
      throw error;
    }
  };
  const state: State = {
    get: <T>(name: string): T | undefined => {
      const text = read(name);
      return text === null ? undefined : (parseState(text) as T);
    },
    has: (name) => read(name) !== null,
    set: (name, value) => void writes.set(checkEntryName(name), value === undefined ? null : stateText(value)),
    delete: (name) => void writes.set(checkEntryName(name), null),
  };
  let returned: unknown;
  let thrown: string | null = null;
  try {
    returned = step.onEvent(record, state, (emitted) => void rows.push(toDuckStruct(emitted, step.columns)));
  } catch (error) {
    thrown = messageOf(error);
  }
  if (fault) throw fault;
  if (returned instanceof Promise) throw refuseAsync(returned, `process "${step.name}"`);
  if (thrown !== null) return [new DuckDBListValue([]), new DuckDBListValue([]), thrown];
  return [new DuckDBListValue(rows), new DuckDBListValue(applyWrites(writes, entries)), null];
}

/** Applies a call's writes to its key's state. It gives those that changed a value, with the old value for undoing. */
function applyWrites(writes: ReadonlyMap<string, string | null>, entries: KeyState): DuckDBValue[] {
  const saved: DuckDBValue[] = [];
  for (const [name, after] of writes) {
    const before = entries.get(name);
    if (before === after) continue;
    entries.set(name, after);
    saved.push(new DuckDBStructValue({ name, before, after }));
  }
  return saved;
}

/** The name comes from the user's function, which may not be type-checked. */
function checkEntryName(name: string): string {
  if (typeof name === "string") return name;
  throw invalid(`A state entry's name is ${String(name)}, which is not text.`, "Convert it with String().");
}
