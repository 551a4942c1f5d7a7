import { isUtf8 } from "node:buffer";
import { assert } from "../../../base/errors.ts";
import { originOf } from "../../../base/schema/data-type.ts";
import { timestampRange } from "../../../base/time/instant.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import { declaredColumns } from "../../../plan/stream-spec.ts";
import { layoutOf } from "../../../plan/table-spec.ts";
import { type DecodeContext, type Decoded, plainRowHeader, type RawMessage } from "../../../ports/format.ts";
import { headerColumns, type Unpacked, unpackMessage } from "./unpack-message.ts";

// Only JavaScript can run a format or read headers, so the SQL decoder and the live decoder share this first step.

/** A message, or a table's tombstone, which has no value. */
export interface MessageOrTombstone extends Omit<RawMessage, "value"> {
  readonly value: Uint8Array | null;
}

export function decodeContextOf(stream: StreamSpec, signal: AbortSignal | undefined): DecodeContext {
  const columns = declaredColumns(stream);
  const readsKey = Object.values(columns).some(({ origin }) => origin?.part === "key");
  return { readsKey, columns, stream: layoutOf(stream), signal };
}

/** Gives one result for each message. The stream's format is called once for those with a value, and once for the rest. */
export async function unpackMessages(
  stream: StreamSpec,
  messages: readonly MessageOrTombstone[],
  signal: AbortSignal | undefined,
): Promise<Unpacked[]> {
  const { format } = stream;
  const context = decodeContextOf(stream, signal);
  const valued = messages.filter((message): message is RawMessage => message.value !== null && !isPlainRow(message));
  const tombstones = messages.filter(({ value }) => value === null);
  const results = valued.length > 0 ? await format?.decode(valued, context) : undefined;
  const keys = tombstones.length > 0 ? await format?.decodeKeys?.(tombstones, context) : undefined;
  assert(!results || results.length === valued.length, "a format gives one result for each message");
  assert(!keys || keys.length === tombstones.length, "a format gives one result for each key");
  const wanted = headerColumns(declaredColumns(stream));
  let valuedAt = 0;
  let tombstoneAt = 0;
  return messages.map((message) => {
    const { headers, value } = message;
    if (value === null) return { headers: new Map(), ...keys?.[tombstoneAt++] };
    if (isPlainRow(message)) return unpackMessage(headers, wanted, format && plainRow(value));
    return withChangedColumns(stream, unpackMessage(headers, wanted, results?.[valuedAt++]));
  });
}

function isPlainRow({ headers }: MessageOrTombstone): boolean {
  return headers.some(([name]) => name === plainRowHeader[0]);
}

function plainRow(value: Uint8Array): Decoded {
  return isUtf8(value) ? { json: Buffer.from(value).toString() } : { reject: "The value is not UTF-8 text." };
}

/** Checks the time of a database's change, and says which columns come from the fields that it left as they were. */
function withChangedColumns(stream: StreamSpec, message: Unpacked): Unpacked {
  if ("reject" in message || !message.change) return message;
  const { kind, at, unchanged: fields = [] } = message.change;
  if (!Number.isInteger(at) || at < 0 || at >= timestampRange.to)
    return { reject: `The time of the change is ${at}, which is no number of milliseconds since 1970.` };
  if (kind === "delete" || kind === "truncate") return { ...message, change: { kind, at } };
  // The earlier version is found by the key and the time, so a write that lacks one of those is rejected.
  const needed = [stream.time, ...(stream.table?.keys ?? [])];
  const unchanged = Object.entries(declaredColumns(stream)).flatMap(([name, type]) => {
    const origin = originOf(name, type);
    return origin.part === "value" && fields.includes(origin.path[0] ?? "") && !needed.includes(name) ? [name] : [];
  });
  return { ...message, change: { kind, at, ...(unchanged.length > 0 && { unchanged }) } };
}
