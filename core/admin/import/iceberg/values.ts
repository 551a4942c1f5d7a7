import { ident, quote } from "../../../sql/text.ts";
import type { Field, IcebergType } from "./schema.ts";

const primitives: ReadonlyMap<string, string> = new Map(
  Object.entries({
    boolean: "BOOLEAN",
    int: "INTEGER",
    long: "BIGINT",
    float: "FLOAT",
    double: "DOUBLE",
    decimal: "DECIMAL",
    date: "DATE",
    time: "TIME",
    timestamp: "TIMESTAMP",
    timestamp_ns: "TIMESTAMP_NS",
    timestamptz: "TIMESTAMPTZ",
    timestamptz_ns: "TIMESTAMPTZ",
    string: "VARCHAR",
    uuid: "UUID",
    fixed: "BLOB",
    binary: "BLOB",
    variant: "JSON",
    unknown: "VARCHAR",
  }),
);

/** A primitive type without its parameters: `decimal(9, 2)` is a `decimal`. */
const kindOf = (type: string): string => type.replace(/[([].*/, "");
const decimalShape = /^decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)$/;

/** The first type within a type that has no counterpart here, such as `geometry`. */
export function unsupportedIn(type: IcebergType): string | undefined {
  if (typeof type === "string") return primitives.has(kindOf(type)) ? undefined : type;
  if (type.type === "list") return unsupportedIn(type.element);
  const parts = type.type === "map" ? [type.key, type.value] : type.fields.map((field) => field.type);
  return parts.map(unsupportedIn).find((found) => found !== undefined);
}

export function sqlTypeOf(type: IcebergType): string {
  if (typeof type === "string") {
    const [, precision, scale] = decimalShape.exec(type) ?? [];
    return precision ? `DECIMAL(${precision}, ${scale})` : (primitives.get(kindOf(type)) ?? "VARCHAR");
  }
  if (type.type === "list") return `${sqlTypeOf(type.element)}[]`;
  if (type.type === "map") return `MAP(${sqlTypeOf(type.key)}, ${sqlTypeOf(type.value)})`;
  return `STRUCT(${type.fields.map((field) => `${ident(field.name)} ${sqlTypeOf(field.type)}`)})`;
}

/** SQL for a partition's value, which is as Avro encodes it. */
export function partitionValue(type: string, value: unknown): string {
  const cast = (sql: string): string => `(${sql})::${sqlTypeOf(type)}`;
  const kind = kindOf(type);
  if (value === null) return cast("NULL");
  if (Buffer.isBuffer(value)) {
    if (kind !== "decimal") return cast(`unhex('${value.toString("hex")}')`);
    const unscaled = BigInt.asIntN(8 * value.length, BigInt(`0x0${value.toString("hex")}`));
    return cast(`'${unscaled}e-${decimalShape.exec(type)?.[2] ?? 0}'`);
  }
  const text = quote(String(value));
  // A timestamp that was promoted from a date still has days in the older manifests.
  if (kind === "date" || (kind.startsWith("timestamp") && typeof value === "number"))
    return cast(`DATE '1970-01-01' + ${text}::INTEGER`);
  if (kind.endsWith("_ns")) return cast(`make_timestamp_ns(${text}::BIGINT)`);
  return cast(kind.startsWith("time") ? `make_timestamp(${text}::BIGINT)` : text);
}

/** SQL for the value of a field that a file doesn't have. */
export function defaultOf(field: Field): string {
  return jsonValue(field.type, field["initial-default"]);
}

/** SQL for a value as a table's metadata writes it in JSON. */
function jsonValue(type: IcebergType, value: unknown): string {
  const cast = (sql: string): string => `(${sql})::${sqlTypeOf(type)}`;
  if (value === undefined || value === null) return cast("NULL");
  if (typeof type === "string") {
    const text = quote(String(value));
    return cast(sqlTypeOf(type) === "BLOB" ? `unhex(${text})` : text);
  }
  const list = (item: IcebergType, items: unknown): string => `[${[items].flat().map((it) => jsonValue(item, it))}]`;
  if (type.type === "list") return cast(list(type.element, value));
  const members: Readonly<Record<string, unknown>> = Object(value);
  if (type.type === "map") return cast(`map(${list(type.key, members.keys)}, ${list(type.value, members.values)})`);
  const fields = type.fields.map(
    (field) =>
      `${ident(field.name)} := ${field.id in members ? jsonValue(field.type, members[field.id]) : defaultOf(field)}`,
  );
  return `struct_pack(${fields})`;
}
