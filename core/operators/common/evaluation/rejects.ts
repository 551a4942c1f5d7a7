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

/** `calls` have `_thrown` and `_record`. A reject has its record's time, and is published with that slice. */
export function noteRejects(
  { rejects }: Checking,
  { label, id }: Place,
  record: Schema,
  calls: Relation,
  carried: Carried,
): void {
  const sign = carried.includes("_sign") ? "_sign" : "1 AS _sign";
  const isEmpty = Object.keys(record).length === 0;
  const json = isEmpty ? "'{}'::JSON" : jsonSql("_record", { kind: "struct", fields: record, nullable: false });
  rejects?.push(`(SELECT ${quote(label)} AS step, _thrown AS reason, ${json} AS record, _time,
    _id || ${quote(` ${id}`)} AS _id, ${sign} FROM ${calls} WHERE _thrown IS NOT NULL)`);
}

/** Every record would be a reject, so the job fails instead. */
export function refuseAsync(promise: Promise<unknown>, step: string): Error {
  promise.catch(() => {});
  return invalid(
    `The function given to ${step} is async.`,
    "Make it synchronous; do outside calls in an effect, and lookups with a join.",
  );
}
