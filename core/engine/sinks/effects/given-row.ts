import { userRowReader } from "../../../base/live/user-values.ts";
import type { LiveRow, SignedRow } from "../../../base/live/values.ts";
import { remembered } from "../../../base/remembered.ts";
import { mapValues, type Schema } from "../../../base/schema/data-type.ts";
import type { Row } from "../../../base/schema/values.ts";
import { givenTableName } from "../../../catalog/job/given-table.ts";
import { schemaId, schemaIn } from "../../../catalog/schemas.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { ResultRow, Status } from "../../../ports/sink.ts";
import { exactJson, rowParser, rowTextSql } from "../../../sql/live-rows.ts";
import { ident, quote, type Relation } from "../../../sql/text.ts";
import type { ResultTable } from "../../../storage/results/read-results.ts";

/** What an effect remembers of one `_id`. It is a row of the effect's table, with the time and id of the job's row. */
export interface GivenRow {
  readonly id: string;
  readonly time: number;
  /**
   * `due` is to be given, and may have been just before a crash. `skipped` grew too old while it was due. `presumed` may
   * have been given, with values that we don't know. `withdrawn` was given, and the effect has heard that it is gone.
   */
  readonly state: "due" | "skipped" | "given" | "presumed" | "withdrawn";
  /** The job's row as `rowTextSql` writes it. It is text, so that the table's columns outlast any change of the job's. */
  readonly row: string | null;
  /** The id of that row's columns, and its `_status` when it was given. */
  readonly schema: string | null;
  readonly status: Status | null;
  readonly withdrawals: number;
  /** The epoch of the effect's cursor, and the place among that job's changes of the last that it was called for. */
  readonly epoch: string;
  readonly place: number;
}

type Field = Exclude<keyof GivenRow, "id" | "time">;

const text = { kind: "string", nullable: true } as const;
const int = { kind: "int", nullable: false } as const;

export const givenColumns = {
  state: text,
  row: text,
  schema: text,
  status: text,
  withdrawals: int,
  epoch: text,
  place: int,
} satisfies Record<Field, Schema[string]>;

const fields = Object.keys(givenColumns) as Field[];

export function givenTable(job: string, effect: string): ResultTable {
  return { job, name: givenTableName(effect), columns: givenColumns };
}

/** Orders the changes of one id. A revision can both delete a row and add it, and the delete comes first. */
export function placeOf(revision: number, sign: 1 | -1): number {
  return 2 * revision + Number(sign > 0);
}

export function toStored(given: GivenRow): SignedRow {
  return { values: fields.map((field) => given[field]), time: given.time, id: given.id, sign: 1 };
}

/** Reads the array that `rowTextSql` wrote for a row of the table. All of its values are plain JSON. */
export function fromStored(json: readonly unknown[]): GivenRow {
  const [state, row, schema, status, withdrawals, epoch, place, time, id] = json;
  return { id, time, state, row, schema, status, withdrawals, epoch, place } as GivenRow;
}

/** Rows of the table, one for each of some rows. `values` is SQL for each field. */
export function givenRowsSql(rows: Relation, values: Readonly<Record<Field, string>>): Relation {
  const types = mapValues(givenColumns, ({ kind }) => (kind === "int" ? "BIGINT" : "VARCHAR"));
  const selected = fields.map((field) => `(${values[field]})::${types[field]} AS ${ident(field)}`);
  return `(SELECT ${selected}, _time, _id FROM ${rows})`;
}

/** The fields that hold one of the job's rows, as SQL over that row. */
export function rowFieldsSql(columns: Schema): Record<"row" | "schema", string> {
  return { row: rowTextSql(columns), schema: quote(schemaId(columns)) };
}

/** The same two, for a row in memory. */
export function rowFields(columns: Schema, { values, time, id }: LiveRow): Pick<GivenRow, "row" | "schema"> {
  const json = Object.values(columns).map((type, at) => exactJson(values[at] ?? null, type));
  return { row: JSON.stringify([...json, time, id]), schema: schemaId(columns) };
}

const readerOf = remembered((columns: Schema): ((text: string) => Row) => {
  const parse = rowParser(columns);
  const read = userRowReader(columns);
  return (text) => read(parse(JSON.parse(text)).values);
});

/** A remembered row as the effect sees it. It keeps the columns that it had, and any that the job has gained are null. */
export function userRowOf(
  snapshot: Snapshot,
  columns: Schema,
  given: Pick<GivenRow, "id" | "row" | "schema" | "status">,
): ResultRow<Row> | undefined {
  const { id, row, schema, status } = given;
  if (row === null || schema === null || status === null) return undefined;
  const values =
    schema === schemaId(columns)
      ? readerOf(columns)(row)
      : { ...mapValues(columns, () => null), ...readerOf(schemaIn(snapshot, schema))(row) };
  return Object.assign(values, { _id: id, _status: status });
}
