import { type DataType, isNumeric, isScalar, mapValues, typeIn } from "../../core/base/schema/data-type.ts";
import { type ConnectSchema, connectDecimal } from "./connect-schema.ts";
import {
  type DecimalEncoding,
  decimalWithoutSchema,
  isBase64,
  isVariableScale,
  scaledDecimal,
  variableScaleDecimal,
} from "./decimals.ts";
import { isObject, parseExact } from "./exact-json.ts";
import { badField } from "./rejection.ts";
import { timeTypes, timeWithoutSchema, typedTime } from "./times.ts";

/** A field, and all that is known about it. */
export interface Field {
  readonly name: string;
  readonly value: unknown;
  readonly schema: ConnectSchema | undefined;
  /** The type of the column that reads it. A part of a `t.json()` has none. */
  readonly type: DataType | undefined;
}

/** Turns one of Debezium's encodings into JSON that the column accepts. Any other value is left for it to judge. */
export function convert(field: Field, decimals: DecimalEncoding | undefined): unknown {
  const { value, type } = field;
  if (value === null) return null;
  const converted = field.schema ? bySchema(field, field.schema) : byColumn(field, decimals);
  if (converted !== undefined) return converted;
  // A database's JSON is sent as text. What is inside is the application's own, and has none of Debezium's encodings.
  if (typeof value === "string" && type && !isScalar(type)) return documentIn(value);
  return convertParts(field, decimals);
}

/** Gives undefined if the value is in none of the encodings. */
function bySchema({ name, value, type }: Field, schema: ConnectSchema): unknown {
  // A struct column reads the parts of what was sent.
  if (type?.kind === "struct") return undefined;
  if (schema.name === connectDecimal) return scaledDecimal(name, value, schema.scale);
  if (schema.name === "io.debezium.data.VariableScaleDecimal") return variableScaleDecimal(name, value);
  const time = timeTypes.get(schema.name);
  // A numeric column keeps the count that was sent.
  return time && !(type && isNumeric(type)) ? typedTime(name, value, time) : undefined;
}

/** Gives undefined if the column's type implies none of the encodings. */
function byColumn({ name, value, type }: Field, decimals: DecimalEncoding | undefined): unknown {
  if (!type || !isScalar(type)) return undefined;
  if (type.kind === "timestamp") return timeWithoutSchema(name, value, type);
  if (isVariableScale(value)) return variableScaleDecimal(name, value);
  if (type.kind === "decimal") return decimalWithoutSchema(name, value, type, decimals);
  if (!isNumeric(type) || decimals === "text" || !isBase64(value)) return undefined;
  if (decimals !== "base64" && /^\d+$/.test(value)) return undefined;
  const remedy =
    "Declare it as t.decimal() with the database's precision and scale, or have the connector send schemas.";
  throw badField(name, value, "looks like a decimal in base64, whose scale the message doesn't give", remedy);
}

function documentIn(text: string): unknown {
  const document = parseExact(text);
  return document === undefined ? text : document;
}

function convertParts({ name, value, schema, type }: Field, decimals: DecimalEncoding | undefined): unknown {
  if (Array.isArray(value)) {
    const item = { name, schema: schema?.items, type: type?.kind === "list" ? type.item : undefined };
    return value.map((one) => convert({ ...item, value: one }, decimals));
  }
  if (!isObject(value)) return value;
  return mapValues(value, (one, key) => {
    const partType = type?.kind === "struct" ? typeIn(type.fields, key) : undefined;
    // A part that no column reads is no reason to reject.
    if (type?.kind === "struct" && !partType) return one;
    const partSchema = schema?.fields?.get(key) ?? schema?.items;
    return convert({ name: `${name}.${key}`, value: one, schema: partSchema, type: partType }, decimals);
  });
}
