import { assert } from "../base/errors.ts";
import { fingerprint } from "../base/fingerprint.ts";
import { remembered } from "../base/remembered.ts";
import type { Schema } from "../base/schema/data-type.ts";
import type { Draft, Snapshot } from "./snapshot.ts";

export const schemaId = remembered((schema: Schema): string => fingerprint(JSON.stringify(schema)));

export function noteSchema(draft: Draft, schema: Schema): string {
  const id = schemaId(schema);
  if (!draft.get("schema", id)) draft.put("schema", id, schema);
  return id;
}

export function schemaIn(snapshot: Snapshot, id: string): Schema {
  const schema = snapshot.get("schema", id);
  assert(schema, "a file's columns are listed with it");
  return schema;
}
