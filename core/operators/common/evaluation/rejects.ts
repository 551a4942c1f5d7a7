import { invalid } from "../../../base/errors.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { Carried } from "../../../sql/changes.ts";
import { jsonSql } from "../../../sql/json-sql.ts";
import { quote, type Relation } from "../../../sql/text.ts";
import type { Place } from "../place.ts";
import type { Checking } from "./evaluation.ts";

export const rejectColumns: Schema = {
  step: { kind: "string", nullable: false },
  reason: { kind: "string", nullable: false },
  record: { kind: "json", nullable: false },
};

/**
 * Makes a reject of each row that has a `_thrown`, which is its reason. `_record` is what the reject shows. A reject
 * has its record's time, and is published with the results for that time.
 */
export function noteRejects(
  { rejects }: Checking,
  { label, id }: Place,
  record: Schema,
  rows: Relation,
  carried: Carried,
): void {
  const sign = carried.includes("_sign") ? "_sign" : "1 AS _sign";
  const isEmpty = Object.keys(record).length === 0;
  const json = isEmpty ? "'{}'::JSON" : jsonSql("_record", { kind: "struct", fields: record, nullable: false });
  rejects?.push(`(SELECT ${quote(label)} AS step, _thrown AS reason, ${json} AS record, _time,
    _id || ${quote(` ${id}`)} AS _id, ${sign} FROM ${rows} WHERE _thrown IS NOT NULL)`);
}

/**
 * The error for a user's function that returned a promise. Every record would be a reject, so the job fails instead.
 */
export function refuseAsync(promise: Promise<unknown>, step: string): Error {
  promise.catch(() => {});
  return invalid(
    `The function given to ${step} is async.`,
    "Make it synchronous; do outside calls in an effect, and lookups with a join.",
  );
}
