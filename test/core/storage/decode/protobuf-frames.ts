import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { t } from "continuum-pipeline";
import { testRegistry } from "./registry.ts";

export const fixture = (name: string): string =>
  fileURLToPath(new URL(`../../../fixtures/protobuf/${name}`, import.meta.url));
export const hex = (text: string): Buffer => Buffer.from(text, "hex");

const made = JSON.parse(readFileSync(fixture("frames.json"), "utf8"));

/** A message that Confluent's serializer made. */
export function frame(name: string): { value: Buffer; headers: [string, Buffer][] } {
  const { value, headers } = made.frames[name];
  return { value: hex(value), headers: headers.map(([header, bytes]: [string, string]) => [header, hex(bytes)]) };
}

/** A registry with what that serializer registered: as text, as Confluent's gives it back, or as it was sent. */
export async function protobufRegistry(form: "text" | "descriptor" = "text") {
  const registry = await testRegistry();
  for (const { file, guid, ...registered } of made.subjects) {
    const schema = form === "text" ? readFileSync(fixture(file), "utf8") : registered.schema;
    registry.register("", { ...registered, schema });
    registry.paths.set(`/schemas/guids/${guid}`, { ...registered, schema });
  }
  return registry;
}

export const orderColumns = {
  orderId: t.bigint(),
  serial: t.decimal(20, 0),
  status: t.string(),
  buyer: t.struct({ party_id: t.bigint(), displayName: t.string() }).nullable(),
  lines: t.list(t.struct({ sku: t.string(), unitCount: t.int() })),
  marks: t.list(t.bigint()),
  labels: t.json(),
  by_id: t.list(t.struct({ key: t.bigint(), value: t.struct({ sku: t.string() }) })),
  payment: t.string().nullable(),
  card: t.string().nullable(),
  voucher: t.int().nullable(),
  rank: t.int().nullable(),
  blob: t.string(),
  weight: t.float(),
  present: t.boolean(),
  total: t.decimal(6, 2).nullable(),
  placedAt: t.timestamp().nullable(),
  wait: t.int().nullable(),
  limit: t.bigint().nullable(),
  extra: t.json().nullable(),
  detail: t.json().nullable(),
  changed: t.list(t.string()).nullable(),
  nothing: t.json().nullable(),
};

export const fullOrder = {
  orderId: -(2n ** 63n),
  serial: "18446744073709551615",
  status: "PAID",
  buyer: { party_id: 2n ** 53n + 1n, displayName: "Zoë" },
  lines: [
    { sku: "a", unitCount: -2 },
    { sku: "", unitCount: 0 },
  ],
  marks: [-1n, 2n ** 63n - 1n],
  labels: { x: 1, zero: 0 },
  by_id: [
    { key: 0n, value: { sku: "z" } },
    { key: -(2n ** 53n + 1n), value: { sku: "" } },
  ],
  payment: "voucher",
  card: null,
  voucher: 0,
  rank: 0,
  blob: "/wA=",
  weight: 0.1,
  present: true,
  total: "-12.34",
  placedAt: new Date(-877),
  wait: -1500,
  limit: 0n,
  extra: { a: [1.5, null, "s", true, {}] },
  detail: { "@type": "type.googleapis.com/common.Party", party_id: 0, display_name: "in" },
  changed: ["order_id", "buyer.display_name"],
  nothing: {},
};

export const emptyOrder = {
  ...Object.fromEntries(Object.keys(orderColumns).map((name) => [name, null])),
  ...{ orderId: 0n, serial: "0", status: "NEW", lines: [], marks: [], labels: {}, by_id: [] },
  ...{ blob: "", weight: 0, present: false },
};
