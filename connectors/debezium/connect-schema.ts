import type { Type, types } from "avsc";
import { remembered } from "../../core/base/remembered.ts";
import type { AvroTypes } from "../schema-registry/avro-types.ts";
import { fieldIn } from "./exact-json.ts";

/** What a Kafka Connect schema says of a value, as far as we need it to convert that value. */
export interface ConnectSchema {
  /** The logical type, such as "io.debezium.time.Date". */
  readonly name?: string | undefined;
  /** The scale of a `connectDecimal`. */
  readonly scale?: number | undefined;
  readonly fields?: ReadonlyMap<string, ConnectSchema> | undefined;
  /** The schema of an array's items, or of a map's values. */
  readonly items?: ConnectSchema | undefined;
}

export const connectDecimal = "org.apache.kafka.connect.data.Decimal";

/** From the `schema` that Connect's JSON converter writes beside a `payload`. */
export function fromJsonSchema(schema: unknown): ConnectSchema {
  const fields = fieldIn(schema, "fields");
  const items = fieldIn(schema, "items") ?? fieldIn(schema, "values");
  return {
    ...logicalType(fieldIn(schema, "name"), fieldIn(schema, "parameters")),
    fields: Array.isArray(fields)
      ? new Map(fields.map((field) => [String(fieldIn(field, "field")), fromJsonSchema(field)]))
      : undefined,
    items: items === undefined ? undefined : fromJsonSchema(items),
  };
}

/** From the schema that Connect's Avro converter registers. It describes the JSON that our Avro reader gives. */
export const fromAvroSchema = remembered(({ root, annotations }: AvroTypes): ConnectSchema => {
  const records = new Map<Type, ConnectSchema>();

  function ofRecord(record: types.RecordType): ConnectSchema {
    const fields = new Map<string, ConnectSchema>();
    const schema = { name: record.name, fields };
    // The record is listed before its fields are, since they may refer to it.
    records.set(record, schema);
    for (const field of record.fields) fields.set(field.name, of(field.type));
    return schema;
  }

  function of(type: Type): ConnectSchema {
    switch (type.typeName) {
      case "record":
        return records.get(type) ?? ofRecord(type as types.RecordType);
      case "array":
        return { items: of((type as types.ArrayType).itemsType) };
      case "map":
        return { items: of((type as types.MapType).valuesType as Type) };
      case "union:wrapped": {
        // Connect writes an optional value as a union with null. The JSON doesn't say which branch a wider union took.
        const [only, other] = (type as types.WrappedUnionType).types.filter(({ typeName }) => typeName !== "null");
        return only && !other ? of(only) : {};
      }
      default: {
        const annotation = annotations.get(type) ?? {};
        // The reader has already written such a decimal as digits.
        if (annotation.logicalType === "decimal") return {};
        return logicalType(annotation["connect.name"], annotation["connect.parameters"]);
      }
    }
  }

  return of(root);
});

function logicalType(name: unknown, parameters: unknown): ConnectSchema {
  if (typeof name !== "string") return {};
  return name === connectDecimal ? { name, scale: Number(fieldIn(parameters, "scale")) } : { name };
}
