import type { DataType } from "../../core/base/schema/data-type.ts";
import { registryLimits } from "../schema-registry/limits.ts";
import { decimalText } from "../schema-registry/scalar-json.ts";
import { digitsOf, fieldIn } from "./exact-json.ts";
import { badField } from "./rejection.ts";

/** How a connector writes decimals in JSON strings. */
export type DecimalEncoding = "base64" | "text";

type DecimalType = Extract<DataType, { kind: "decimal" }>;

/** PostgreSQL's largest scale. A corrupt one would otherwise be written out as that many zeros. */
const scaleMax = 16_383;
const base64LengthMax = 4 * Math.floor(registryLimits.decimalBytesMax / 3);
const base64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{4}|[A-Za-z\d+/]{3}=|[A-Za-z\d+/]{2}==)$/;
/** Debezium writes a number with no plus sign, leading zero or exponent. */
const wholeNumber = /^[1-9]\d*$/;

/** The double mode writes "Infinity", whose eight letters would pass for base64. */
export function isBase64(value: unknown): value is string {
  return typeof value === "string" && value.length <= base64LengthMax && base64.test(value) && value !== "Infinity";
}

/** Connect's decimal is its unscaled digits in base64, or a JSON number under `decimal.format=NUMERIC`. */
export function scaledDecimal(name: string, value: unknown, scale: unknown): string {
  const digits = digitsOf(value);
  if (digits !== undefined) return digits;
  if (!isBase64(value)) {
    const problem = `is not a decimal of up to ${base64LengthMax} characters of base64`;
    throw badField(name, value, problem, "Set the connector's decimal.handling.mode to string.");
  }
  if (typeof scale !== "number" || !Number.isInteger(scale) || Math.abs(scale) > scaleMax)
    throw badField(name, value, "is a decimal with no usable scale", "Check what wrote the message and its schema.");
  return decimalText(Buffer.from(value, "base64"), scale);
}

/** A column with no fixed scale, such as PostgreSQL's bare `numeric`, sends the scale with each value. */
export function isVariableScale(value: unknown): boolean {
  return typeof fieldIn(value, "scale") === "number" && typeof fieldIn(value, "value") === "string";
}

export function variableScaleDecimal(name: string, value: unknown): string {
  return scaledDecimal(name, fieldIn(value, "value"), fieldIn(value, "scale"));
}

/** A decimal that came with no schema. Only its column can give the scale of one in base64. */
export function decimalWithoutSchema(
  name: string,
  value: unknown,
  type: DecimalType,
  encoding: DecimalEncoding | undefined,
): unknown {
  if (encoding === "text" || !isBase64(value)) return digitsOf(value) ?? value;
  const decoded = scaledDecimal(name, value, type.scale);
  if (encoding === "base64" || !wholeNumber.test(value)) return decoded;
  // Text such as "1234" is both a number and base64. If only one reading fits the column, that one was meant.
  if (!fits(decoded, type)) return value;
  if (!fits(value, type)) return decoded;
  throw badField(
    name,
    value,
    `may be that number, or ${decoded} in base64`,
    'Use debezium({ decimals: "base64" }), or "text" if the connector has decimal.handling.mode=string.',
  );
}

function fits(decimal: string, { precision, scale }: DecimalType): boolean {
  return decimal.replace(/^-?0*|\..*/g, "").length <= precision - scale;
}
