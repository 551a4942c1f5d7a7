import { type DataType, type Schema, sameType, typeIn } from "../../base/schema/data-type.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { CarriedColumn } from "../../operators/common/analysis/carried-columns.ts";
import { declaredColumns, type StreamSpec } from "../../plan/stream-spec.ts";
import { ident, quote, type Relation, sqlType, unionAll } from "../../sql/text.ts";
import { erasedAmong, erasedColumnsOf } from "../../storage/erased/erased-among.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";

/** SQL for one of the stream's columns, over a row of results. */
interface Probe {
  readonly column: string;
  readonly sql: string;
}

/** Finds erased values in results, by their hashes. Each method gives the `_key` of the rows that it finds, maybe twice. */
export class ErasedRows {
  /** The stream's columns that values were erased by. */
  readonly columns: readonly string[];
  readonly #task: ReadTask;
  readonly #snapshot: Snapshot;
  readonly #stream: StreamSpec;

  constructor(task: ReadTask, snapshot: Snapshot, stream: StreamSpec) {
    this.columns = erasedColumnsOf(snapshot, stream);
    this.#task = task;
    this.#snapshot = snapshot;
    this.#stream = stream;
  }

  /** The rows that have an erased value where they carry its column. A place that their `schema` lacks is passed over. */
  carrying(rows: Relation, key: string, schema: Schema, carried: readonly CarriedColumn[]): Promise<Relation> {
    const probes = carried.flatMap(({ column, path }) => {
      const sql = this.#sqlAt(schema, path, column);
      return sql === undefined ? [] : [{ column, sql }];
    });
    return this.#matching(rows, key, probes);
  }

  /**
   * The rows in whose JSON text any string is an erased value. That may be someone else's record naming them, so it is
   * no ground for deleting a result. A row's `_id` has its group's key as JSON.
   */
  mentioning(rows: Relation, key: string, json: string): Promise<Relation> {
    const quoted = `unnest(regexp_extract_all(${json}, ${quote(String.raw`"(?:[^"\\]|\\.)*"`)}))`;
    const strings = `(SELECT ${key} AS _owner, ${quoted} AS _quoted FROM ${rows})`;
    const texts = this.columns.filter((column) => this.#typeOf(column)?.kind === "string");
    const probes = texts.map((column) => ({ column, sql: "TRY_CAST(_quoted AS JSON) ->> '$'" }));
    return this.#matching(strings, "_owner", probes);
  }

  /** The rows that have an erased value in a list. Each path is one column, a list of the stream's values. */
  async listing(rows: Relation, key: string, lists: readonly CarriedColumn[]): Promise<Relation> {
    const found: Relation[] = [];
    for (const list of lists) found.push(await this.#listed(rows, key, list));
    return unionAll(found);
  }

  /** The same rows with those values taken out of the lists. */
  async withoutListed(rows: Relation, lists: readonly CarriedColumn[]): Promise<Relation> {
    let amended = rows;
    for (const list of lists) {
      const name = ident(list.path[0] ?? "");
      const values = `(SELECT list(DISTINCT _key) AS _erased FROM ${await this.#listed(rows, "_item", list)})`;
      const kept = `list_filter(${name}, lambda item: NOT coalesce(list_contains(_erased, item), false))`;
      amended = `(SELECT * EXCLUDE (_erased) REPLACE (${kept} AS ${name}) FROM ${amended}, ${values})`;
    }
    return amended;
  }

  #listed(rows: Relation, key: string, { column, path: [name = ""] }: CarriedColumn): Promise<Relation> {
    const items = `(SELECT _key, unnest(${ident(name)}) AS _item FROM ${rows})`;
    return this.#matching(items, key, [{ column, sql: "_item" }]);
  }

  /** A value may be erased by several columns together, so each try has one probe for each column. */
  async #matching(rows: Relation, key: string, probes: readonly Probe[]): Promise<Relation> {
    const byColumn = this.columns.map((name) => probes.filter(({ column }) => column === name));
    const found = [`(SELECT ${key} AS _key FROM ${rows} LIMIT 0)`];
    for (let at = 0; byColumn.some((each) => at < each.length); at++) {
      const chosen = byColumn.flatMap((each) => each[at] ?? each[0] ?? []);
      const values = `(SELECT ${key} AS _found, ${chosen.map(({ column, sql }) => `${sql} AS ${ident(column)}`)} FROM ${rows})`;
      found.push(`(SELECT _found AS _key FROM ${await erasedAmong(this.#task, this.#snapshot, this.#stream, values)})`);
    }
    return unionAll(found);
  }

  /** A path may lead into JSON, as into the record of a reject. */
  #sqlAt(schema: Schema, path: readonly string[], column: string): string | undefined {
    const wanted = this.#typeOf(column);
    const [name = "", ...fields] = path;
    let type = typeIn(schema, name);
    let sql = ident(name);
    for (const field of fields) {
      if (type?.kind === "json") {
        sql = `(${sql} -> ${quote(`/${field.replaceAll("~", "~0").replaceAll("/", "~1")}`)})`;
        continue;
      }
      type = type?.kind === "struct" ? typeIn(type.fields, field) : undefined;
      sql = `struct_extract(${sql}, ${quote(field)})`;
    }
    if (!type || !wanted) return undefined;
    if (sameType(type, wanted) || [type, wanted].every(isWhole)) return sql;
    // After `unnest` the place has one item, which is matched as a list of one.
    if (wanted.kind === "list" && sameType(type, wanted.item)) return `[${sql}]`;
    if (type.kind !== "json") return undefined;
    if (wanted.kind !== "list") return fromJson(sql, wanted);
    return `coalesce(${fromJson(sql, wanted)}, [${fromJson(sql, wanted.item)}])`;
  }

  #typeOf(column: string): DataType | undefined {
    return typeIn(declaredColumns(this.#stream), column);
  }
}

function fromJson(json: string, type: DataType): string {
  const value = type.kind === "struct" || type.kind === "list" ? json : `${json} ->> '$'`;
  return `TRY_CAST(${value} AS ${sqlType(type)})`;
}

/** Saved partials have an `int` as a `bigint`. */
function isWhole({ kind }: DataType): boolean {
  return kind === "int" || kind === "bigint";
}

/** A row of results and its id, as the text that `mentioning` searches. */
export function rowJson(schema: Schema): string {
  return `json_array(${Object.keys(schema).map(ident)})::VARCHAR || _id`;
}
