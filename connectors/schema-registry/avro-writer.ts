import type { Type, types } from "avsc";
import { isKind } from "../../core/base/errors.ts";
import { type Annotation, dayMs, timestampIn } from "./avro-logical.ts";
import { type AvroField, type AvroTypes, isRecord, namesOf } from "./avro-types.ts";
import * as given from "./given-values.ts";
import { type Given, misfit, unknownField } from "./given-values.ts";
import type { WritePayload } from "./message-schema.ts";
import { everything, type Wanted, wants } from "./wanted.ts";
import { zigzagBytes } from "./zigzag.ts";

// avsc's own writer takes no long past 2^53, and would need every value converted for it first.

interface Writing {
  readonly schema: AvroTypes;
  /** A schema spells a default as its underlying type, with one character for each byte. */
  readonly isDefault: boolean;
}

export function avroWriter(schema: AvroTypes, wanted: Wanted): WritePayload {
  return (value) => encode(schema.root, { value, wanted, path: "" }, { schema, isDefault: false });
}

/** Undefined if it has none. Registries accept a default that doesn't fit its field, and that counts as none. */
export function defaultBytes(schema: AvroTypes, field: AvroField): Buffer | undefined {
  if (!schema.defaults.has(field)) return undefined;
  const value = { value: schema.defaults.get(field), wanted: everything, path: field.name };
  return ifItFits(field.type, value, { schema, isDefault: true });
}

function encode(type: Type, value: Given, writing: Writing): Buffer {
  const annotation = (writing.isDefault ? undefined : writing.schema.annotations.get(type)) ?? {};
  const bytes = encodeAs(type, annotation, value, writing);
  if (!bytes) throw misfit(value, describe(type, writing.schema));
  return bytes;
}

function ifItFits(type: Type, value: Given, writing: Writing): Buffer | undefined {
  try {
    return encode(type, value, writing);
  } catch (error) {
    if (isKind(error, "invalid")) return undefined;
    throw error;
  }
}

function describe(type: Type, schema: AvroTypes): string {
  if (type.typeName === "enum") return `one of ${(type as types.EnumType).symbols.join(", ")}`;
  const branches = (type as Partial<types.WrappedUnionType>).types;
  if (branches) return branches.map((branch) => describe(branch, schema)).join(" or ");
  return String(schema.annotations.get(type)?.logicalType ?? type.typeName);
}

function encodeAs(type: Type, annotation: Annotation, value: Given, writing: Writing): Buffer | undefined {
  if (isRecord(type)) return record(type, value, writing);
  switch (type.typeName) {
    case "null":
      return value.value === null ? Buffer.of() : undefined;
    case "boolean":
      return written(type, given.asBoolean(value));
    case "float":
    case "double":
      return written(type, floatOf(value, type.typeName === "float" ? 32 : 64, writing));
    case "string":
      return written(type, given.asText(value));
    case "enum":
      return written(type, value.value);
    case "int":
    case "long": {
      const integer = given.asInteger(asCount(value, annotation), type.typeName === "int" ? 32 : 64);
      return integer === undefined ? undefined : zigzagBytes(integer);
    }
    case "bytes":
    case "fixed":
      return written(type, bytesOf(value, annotation, (type as Partial<types.FixedType>).size, writing));
    case "array":
      return block(given.asItems(value)?.map((item) => encode((type as types.ArrayType).itemsType, item, writing)));
    case "map": {
      const entry = ([key, inner]: [string, Given]): Buffer =>
        Buffer.concat([text(key), encode((type as types.MapType).valuesType as Type, inner, writing)]);
      return block(given.asEntries(value)?.map(entry));
    }
    default:
      return union((type as types.WrappedUnionType).types, value, writing);
  }
}

function written(type: Type, value: unknown): Buffer | undefined {
  return value !== undefined && type.isValid(value) ? type.toBuffer(value) : undefined;
}

/** Java writes a default that is not finite as text, such as "NaN". */
function floatOf(value: Given, bits: 32 | 64, { isDefault }: Writing): number | undefined {
  const isNotFinite = isDefault && ["NaN", "Infinity", "-Infinity"].includes(String(value.value));
  return isNotFinite ? Number(value.value) : given.asFloat(value, bits);
}

/** A date or a timestamp as the count that its logical type stores. */
function asCount(value: Given, annotation: Annotation): Given {
  const timestamp = timestampIn(annotation);
  if (!timestamp && annotation.logicalType !== "date") return value;
  const ms = timestamp && !timestamp.isLocal ? given.asTime(value) : given.asLocalTime(value);
  if (ms === undefined) return { ...value, value: null };
  return { ...value, value: timestamp ? BigInt(ms) * timestamp.inMs : ms / dayMs };
}

function bytesOf(value: Given, annotation: Annotation, size: number | undefined, writing: Writing): Buffer | undefined {
  if (writing.isDefault) return typeof value.value === "string" ? Buffer.from(value.value, "latin1") : undefined;
  if (annotation.logicalType === "uuid") return Buffer.from(String(value.value).replaceAll("-", ""), "hex");
  if (annotation.logicalType !== "decimal") return given.asBytes(value);
  const units = given.asUnits(value, Number(annotation.scale ?? 0));
  const isTooLong = String(units).replace("-", "").length > Number(annotation.precision);
  return units === undefined || isTooLong ? undefined : given.signedBytes(units, size);
}

function record(type: types.RecordType, value: Given, writing: Writing): Buffer | undefined {
  const fields = given.asFields(value);
  if (!fields) return undefined;
  const known = new Set(type.fields.flatMap(namesOf));
  for (const [name, inner] of fields)
    if (!known.has(name) && inner.value !== null && !writing.isDefault) throw unknownField(inner);
  const parts = type.fields.map((field) => {
    const named = namesOf(field).flatMap((name) => fields.get(name) ?? []);
    const inner = named.find((each) => each.value !== null) ?? named[0];
    const takesDefault = !inner || (inner.value === null && !ifItFits(field.type, inner, writing));
    const byDefault = takesDefault && defaultBytes(writing.schema, field);
    if (byDefault) return byDefault;
    const path = given.pathTo(value, field.name);
    return encode(field.type, inner ?? { value: null, wanted: everything, path }, writing);
  });
  return Buffer.concat(parts);
}

/**
 * Text goes to a branch that is text before it is tried as a number, and anything else the other way round. A `float` may
 * round, so it comes after the other numbers.
 */
function union(branches: readonly Type[], value: Given, writing: Writing): Buffer | undefined {
  const isText = typeof value.value === "string" && !wants(value.wanted, "decimal");
  const rank = ({ typeName }: Type): number => {
    if (["string", "enum"].includes(typeName) !== isText) return 2;
    return typeName === "float" ? 1 : 0;
  };
  const candidates = branches.filter(({ typeName }) => (typeName === "null") === (value.value === null));
  for (const branch of writing.isDefault ? candidates : candidates.toSorted((a, b) => rank(a) - rank(b))) {
    // With one candidate, its own error says more than the union's would.
    const bytes = (candidates.length === 1 ? encode : ifItFits)(branch, value, writing);
    if (bytes) return Buffer.concat([zigzagBytes(BigInt(branches.indexOf(branch))), bytes]);
  }
  return undefined;
}

function block(items: readonly Buffer[] | undefined): Buffer | undefined {
  return (
    items &&
    Buffer.concat([...(items.length > 0 ? [zigzagBytes(BigInt(items.length))] : []), ...items, zigzagBytes(0n)])
  );
}

function text(value: string): Buffer {
  const bytes = Buffer.from(value);
  return Buffer.concat([zigzagBytes(BigInt(bytes.length)), bytes]);
}
