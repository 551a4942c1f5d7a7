import { debezium } from "continuum-pipeline";
import { record, testRegistry } from "../../core/storage/decode/registry.ts";
import { decimalSchema, struct, toJson, unscaled, withSchema } from "./messages.ts";

/** A row of the database's table `customers`, in the units that Debezium counts in. */
export interface Customer {
  readonly id: number;
  readonly tier?: string | null;
  readonly cents?: number | null;
  readonly bornDays?: number | null;
  readonly seenMicros?: number | null;
  readonly notes?: string | null;
}

export interface Change {
  readonly op: string;
  readonly at: number;
  readonly before?: Customer;
  readonly after?: Customer;
}

function envelopeOf({ op, at, before, after }: Change, bytes: (units: Buffer) => unknown) {
  const row = ({ id, tier = null, cents = null, bornDays = null, seenMicros = null, notes = null }: Customer) => {
    const credit = cents === null ? null : bytes(unscaled(BigInt(cents)));
    return { id, tier, credit, born: bornDays, seen: seenMicros, notes };
  };
  return { before: before ? row(before) : null, after: after ? row(after) : null, source: { ts_ms: at }, op };
}

const jsonEnvelope = (change: Change) => envelopeOf(change, (units) => units.toString("base64"));

async function plainJson() {
  return {
    format: debezium(),
    key: (id: number) => toJson({ id }),
    value: (change: Change) => toJson(jsonEnvelope(change)),
  };
}

async function jsonWithSchemas() {
  const id = { type: "int32" };
  const fields = {
    id,
    tier: { type: "string" },
    credit: decimalSchema(2),
    born: { type: "int32", name: "io.debezium.time.Date" },
    seen: { type: "int64", name: "io.debezium.time.MicroTimestamp" },
    notes: { type: "string" },
  };
  return {
    format: debezium(),
    key: (number: number) => toJson({ schema: struct({ id }), payload: { id: number } }),
    value: (change: Change) => toJson(withSchema(fields, jsonEnvelope(change))),
  };
}

/** The schemas are laid out as Confluent's converter does it: `after` refers to the record that `before` defines. */
async function avro() {
  const { url, register } = await testRegistry();
  const decimal = { type: "bytes", logicalType: "decimal", precision: 10, scale: 2 };
  const fields = {
    id: "int",
    tier: ["null", "string"],
    credit: ["null", { ...decimal, "connect.name": decimalSchema(2).name, "connect.parameters": { scale: "2" } }],
    born: ["null", { type: "int", "connect.name": "io.debezium.time.Date" }],
    seen: ["null", { type: "long", "connect.name": "io.debezium.time.MicroTimestamp" }],
    notes: ["null", "string"],
  };
  const parts = {
    before: ["null", record(fields, "Value")],
    after: ["null", "Value"],
    source: record({ ts_ms: "long" }, "io.debezium.connector.postgresql.Source"),
    op: "string",
  };
  const writeValue = register({ ...record(parts, "Envelope"), namespace: "shop.public.customers" });
  const writeKey = register(record({ id: "int" }, "Key"));
  return {
    format: debezium({ registry: { url } }),
    key: (id: number) => writeKey({ id }),
    value: (change: Change) => writeValue(envelopeOf(change, (units) => units)),
  };
}

export const encodings = [
  ["JSON", plainJson],
  ["JSON with schemas", jsonWithSchemas],
  ["Avro", avro],
] as const;
