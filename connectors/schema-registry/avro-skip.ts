import { remembered } from "../../core/base/remembered.ts";
import { eachBlock, eachItem } from "./avro-blocks.ts";
import type { AvroCursor } from "./avro-cursor.ts";
import type { AvroType } from "./avro-types.ts";

/** Passes a value, and checks no more of it than finding its end takes. */
export function skip(cursor: AvroCursor, type: AvroType): unknown {
  switch (type.kind) {
    case "null":
      return undefined;
    case "boolean":
      return cursor.take(1);
    case "int":
    case "long":
    case "enum":
      return cursor.long();
    case "float":
      return cursor.take(4);
    case "double":
      return cursor.take(8);
    case "fixed":
      return cursor.take(type.size);
    case "string":
    case "bytes":
      return cursor.take(cursor.int());
    case "union":
      return skip(cursor, cursor.oneOf(type.branches, "a branch"));
    case "record":
      return hasNoBytes(type) || type.fields.map((field) => skip(cursor, field.type));
    case "array":
      return hasNoBytes(type.items) ? eachBlock(cursor, () => {}) : eachItem(cursor, () => skip(cursor, type.items));
    case "map":
      return eachItem(cursor, () => [cursor.take(cursor.int()), skip(cursor, type.values)]);
  }
}

/** Such values are not visited, since a few bytes can claim billions of them. */
const hasNoBytes: (type: AvroType) => boolean = remembered((type: AvroType) => {
  if (type.kind === "record") return type.fields.every((field) => hasNoBytes(field.type));
  return type.kind === "null" || (type.kind === "fixed" && type.size === 0);
});
