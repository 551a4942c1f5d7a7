import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import avsc from "avsc";
import protobufjs from "protobufjs";

const avroSchema = {
  type: "record",
  name: "Order",
  fields: [
    ...["id", "customer", "region", "cents"].map((name) => ({ name, type: "long" })),
    { name: "at", type: { type: "long", logicalType: "timestamp-millis" } },
  ],
};
const avroType = avsc.Type.forSchema(avroSchema);

export const protoFile = fileURLToPath(new URL("order.proto", import.meta.url));
const protobufType = protobufjs.loadSync(protoFile).lookupType("Order");

/** The schemas as a registry gives them, by subject. */
export const subjects = {
  "avro-orders": { id: 1, version: 1, schema: JSON.stringify(avroSchema) },
  "protobuf-orders": { id: 2, version: 1, schema: readFileSync(protoFile, "utf8"), schemaType: "PROTOBUF" },
};

const avroFrame = Buffer.of(0, 0, 0, 0, subjects["avro-orders"].id);
/** The last byte says that the message is of the schema's first type. */
const protobufFrame = Buffer.of(0, 0, 0, 0, subjects["protobuf-orders"].id, 0);

const inNumbers = (order) => Object.fromEntries(Object.entries(order).map(([name, value]) => [name, Number(value)]));

export const framedAvro = (order) => Buffer.concat([avroFrame, avroType.toBuffer(inNumbers(order))]);

export function bareProtobuf(order) {
  const { at, ...fields } = inNumbers(order);
  return protobufType.encode({ ...fields, at: { seconds: Math.floor(at / 1000), nanos: (at % 1000) * 1e6 } }).finish();
}

export const framedProtobuf = (order) => Buffer.concat([protobufFrame, bareProtobuf(order)]);
