import { type DataType, originOf, type Schema } from "../../core/base/schema/data-type.ts";
import { insideStruct } from "../schema-registry/wanted.ts";

/** The type that a table's columns want of each field that they read, by the field's name. */
export type FieldTypes = ReadonlyMap<string, DataType>;

/** A field is converted once. If columns of several types read it, the one that comes first here decides how. */
const precedence: readonly DataType["kind"][] = ["struct", "list", "json", "timestamp", "decimal"];

/** A column that comes from a nested field makes the fields around it structs. */
export function fieldTypes(columns: Schema, parts: readonly ("key" | "value")[]): FieldTypes {
  const wanted = Object.entries(columns).flatMap(([column, type]): [string, DataType][] => {
    const origin = originOf(column, type);
    if (!("path" in origin) || !parts.includes(origin.part)) return [];
    const [name, ...inner] = origin.path;
    return name === undefined ? [] : [[name, inner.reduceRight(insideStruct, type)]];
  });
  return mergedByName(wanted);
}

function mergedByName(wanted: readonly (readonly [string, DataType])[]): Map<string, DataType> {
  const types = new Map<string, DataType>();
  for (const [name, type] of wanted) {
    const earlier = types.get(name);
    types.set(name, earlier ? merged(earlier, type) : type);
  }
  return types;
}

function merged(a: DataType, b: DataType): DataType {
  if (a.kind === "struct" && b.kind === "struct") {
    const fields = mergedByName([...Object.entries(a.fields), ...Object.entries(b.fields)]);
    return { ...a, fields: Object.fromEntries(fields) };
  }
  return precedence.find((kind) => kind === a.kind || kind === b.kind) === b.kind && a.kind !== b.kind ? b : a;
}
