import { debezium } from "continuum-pipeline";
import { type Columns, schemaOf } from "../../../core/base/schema/column.ts";
import type { Decoded, Format } from "../../../core/ports/format.ts";

export const changedAt = Date.parse("2026-01-01T00:00:00Z");
export const placeholder = "__debezium_unavailable_value";

/** A JSON number with more digits than a double has. `toJson` writes it bare. */
export const digits = (text: string): string => `<${text}>`;
export const toJson = (value: unknown): string => JSON.stringify(value).replace(/"<([-+.\deE]+)>"/g, "$1");

/** The time at which Debezium saw the change is later than the change, and must not be taken for it. */
export function envelope(op: string, rows: { before?: unknown; after?: unknown } = {}, at = changedAt) {
  return { before: null, after: null, ...rows, source: { ts_ms: at }, op, ts_ms: at + 5000 };
}

export const struct = (fields: Record<string, object>, name?: string) => ({
  type: "struct",
  name,
  fields: Object.entries(fields).map(([field, schema]) => ({ ...schema, field })),
});

/** As Connect's JSON converter writes an envelope whose rows have these fields. */
export const withSchema = (fields: Record<string, object>, payload: unknown) => ({
  schema: struct({ before: struct(fields), after: struct(fields), op: { type: "string" } }),
  payload,
});

export const decimalSchema = (scale: number) => ({
  type: "bytes",
  name: "org.apache.kafka.connect.data.Decimal",
  parameters: { scale: String(scale) },
});

/** The fewest bytes that hold these units in two's complement, as Java writes a decimal. */
export function unscaled(units: bigint): Buffer {
  let length = 1;
  while (BigInt.asIntN(8 * length, units) !== units) length++;
  const hex = BigInt.asUintN(8 * length, units).toString(16);
  return Buffer.from(hex.padStart(2 * length, "0"), "hex");
}

export const bytesOf = (part: unknown): Buffer => (Buffer.isBuffer(part) ? part : Buffer.from(toJson(part)));

export function contextOf(columns: Columns) {
  const schema = schemaOf(columns);
  return { columns: schema, readsKey: Object.values(schema).some(({ origin }) => origin?.part === "key") };
}

export async function decodeOne(columns: Columns, value: unknown, key?: unknown, format: Format = debezium()) {
  const message = { key: key === undefined ? null : bytesOf(key), value: bytesOf(value), headers: [] };
  const [decoded] = await format.decode([message], contextOf(columns));
  return decoded as Decoded;
}

/** What an inserted field becomes, or the reason to reject it. */
export async function converted(column: Columns[string], value: unknown, schema?: object, format?: Format) {
  const insert = envelope("c", { after: { x: value } });
  const message = schema ? withSchema({ x: schema }, insert) : insert;
  const decoded = await decodeOne({ x: column }, message, undefined, format);
  return "reject" in decoded ? decoded : JSON.parse(decoded.json).x;
}
