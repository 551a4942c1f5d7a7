import { type Column, t } from "continuum-pipeline";
import fc from "fast-check";
import { removalLayout } from "../../../../core/plan/removal-layout.ts";
import { declaredColumns, type StreamSpec } from "../../../../core/plan/stream-spec.ts";
import { tableSpec } from "../../../../core/plan/table-spec.ts";
import type { CapturedChange, Format } from "../../../../core/ports/format.ts";
import { messagesFor, type Sent, scalarColumns } from "./live-messages.ts";

// Random tables, and messages for them: writes, tombstones and a database's changes.

/** It passes a tombstone's key through, and has its length decide whether to reject it. */
const decodeKeys: Format["decodeKeys"] = async (keys) =>
  keys.map(({ key }) =>
    !key || key.length % 13 === 0 ? { reject: "Unlucky." } : { key: Buffer.from(key).toString() },
  );

/** A format leaves out the fields that it calls unchanged. Text that is not JSON has no fields. */
function withoutFields(json: string, fields: readonly string[]): string {
  if (fields.length === 0) return json;
  try {
    return JSON.stringify(
      Object.fromEntries(Object.entries(JSON.parse(json)).filter(([name]) => !fields.includes(name))),
    );
  } catch {
    return "not JSON";
  }
}

/** It passes JSON through, and takes each message's change from its last header. */
function formatOf(capturesChanges: boolean, decodesKeys: boolean): Format {
  return {
    kind: "format",
    identity: "pass-through",
    capturesChanges,
    ...(decodesKeys && { decodeKeys }),
    decode: async (messages) =>
      messages.map(({ key, value, headers }) => {
        const change = capturesChanges ? JSON.parse(Buffer.from(headers.at(-1)?.[1] ?? []).toString()) : undefined;
        const json = withoutFields(Buffer.from(value).toString(), change?.unchanged ?? []);
        return { json, change, ...(key && decodesKeys && { key: Buffer.from(key).toString() }) };
      }),
  };
}

const places: ((column: Column, name: string) => Column)[] = [
  (column) => column,
  (column, name) => column.from("row", name.toUpperCase()),
  (column, name) => column.fromKey(name),
  (column, name) => column.fromHeader(name),
];
const keyTypes = Object.entries(scalarColumns).flatMap(([name, column]) => (name === "json" ? [] : [column]));
const keyColumn = (name: string) =>
  fc.tuple(fc.constantFrom(...keyTypes), fc.constantFrom(...places)).map(([column, place]) => place(column, name));
const keyColumns = fc.oneof(
  { weight: 3, arbitrary: fc.record({ id: keyColumn("id") }) },
  { weight: 1, arbitrary: fc.record({ id: fc.constantFrom(...keyTypes).map((column) => column.fromKey()) }) },
  { weight: 2, arbitrary: fc.record({ id: keyColumn("id"), shop: keyColumn("shop") }) },
);
const formats = fc.constantFrom(undefined, formatOf(false, true), formatOf(true, true), formatOf(true, false));
const times = fc.constantFrom(t.timestamp(), t.timestamp().fromTimestamp());

export const randomTables: fc.Arbitrary<StreamSpec> = fc.tuple(keyColumns, times, formats).map(([keys, at, format]) => {
  const columns = { ...keys, at, note: t.string(), size: t.int().from("box", "size").nullable() };
  return tableSpec("things", { columns, key: Object.keys(keys), time: "at", format } as never);
});

const changes: fc.Arbitrary<CapturedChange> = fc.record(
  {
    kind: fc.constantFrom("write", "write", "snapshot", "delete", "delete", "truncate"),
    at: fc.oneof({ weight: 12, arbitrary: fc.nat() }, { weight: 1, arbitrary: fc.constantFrom(-1, 0.5, 1e15) }),
    unchanged: fc.subarray(["note", "box", "other", "id", "at"], { maxLength: 2 }),
  },
  { requiredKeys: ["kind", "at"] },
);

export function tableMessagesFor(stream: StreamSpec, oddness: number): fc.Arbitrary<Sent> {
  const { table } = stream;
  if (!table) throw new Error("It is not a table.");
  const { columns, fields } = removalLayout(stream, table);
  const asWhole = { id: { ...fields[0]?.type, origin: { part: "key", path: [] } } };
  const keys = fc.oneof(messagesFor(columns, oddness), messagesFor(asWhole as never, oddness)).map(({ key }) => key);
  const quotedKeys = keys.map((key) => key && Buffer.from(JSON.stringify(key.toString())));
  const removalKeys = fc.oneof({ weight: 5, arbitrary: keys }, { weight: 1, arbitrary: quotedKeys });
  const isTombstone = fc.constantFrom(true, false, false);
  return fc
    .tuple(messagesFor(declaredColumns(stream), oddness), removalKeys, isTombstone, changes)
    .map(([message, key, isTombstone, change]) => {
      if (isTombstone) return { ...message, key, value: null };
      if (!table.isCaptured) return message;
      const headers = [...message.headers, ["change", Buffer.from(JSON.stringify(change))] as const];
      return { ...message, headers, ...(change.kind === "delete" && { key }) };
    });
}
