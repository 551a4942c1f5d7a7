import { placed } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { originOf } from "../../base/schema/data-type.ts";
import { type Row, toDuckStruct, toJson, valueReader } from "../../base/schema/values.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { declaredColumns } from "../../plan/stream-spec.ts";
import { layoutOf, removalLayout } from "../../plan/table-spec.ts";
import { type Encode, plainRowHeader } from "../../ports/format.ts";
import type { Log, Message } from "../../ports/log.ts";

/** Where appended rows go: by the value of the column `key`, or to one `partition`. */
export interface Routing {
  readonly key?: string | undefined;
  readonly partition?: number | undefined;
}

/**
 * How rows are encoded for a log, or undefined if they go as JSON. On a log that others read, they must be in the
 * stream's format, and this throws if that can't be written.
 */
export async function encoderFor(stream: StreamSpec, log: Log, signal?: AbortSignal): Promise<Encode | undefined> {
  const { format } = stream;
  if (!format || log.isPrivate) return undefined;
  try {
    if (format.encoder) return await format.encoder({ ...layoutOf(stream), signal });
    throw invalid("Its format can only be read.", "Write to its topic with your own producer.");
  } catch (error) {
    throw placed(`Nothing was written to "${stream.name}"`, error);
  }
}

/** Rows as the messages that a stream reads them back from. One that doesn't fit its columns is an error. */
export async function* messagesOf(
  stream: StreamSpec,
  rows: Iterable<unknown>,
  routing: Routing,
  encode: Encode | undefined,
  firstRow = 1,
): AsyncIterable<Message[]> {
  const columns = declaredColumns(stream);
  if (routing.key !== undefined) columnOf(columns, routing.key);
  const read = valueReader({ kind: "struct", fields: columns, nullable: false }, stream.name);
  let batch: Message[] = [];
  let rowNumber = firstRow;
  for (const given of rows) {
    try {
      const parts = partsOf(stream, read(toDuckStruct(given, columns)) as Row, routing);
      batch.push(encode ? await encodedMessage(parts, encode) : jsonMessage(stream, parts));
    } catch (error) {
      throw placed(`Row ${rowNumber} for "${stream.name}"`, error);
    }
    rowNumber++;
    if (batch.length < limits.pageRows) continue;
    yield batch;
    batch = [];
  }
  yield batch;
}

/** A message whose value and key are still JavaScript's values. */
interface Parts extends Pick<Message, "partition" | "loggedAt"> {
  readonly value: Row;
  /** One value, or an object of fields. */
  readonly key: unknown;
  /** The same as it is written if the keys have no schema. */
  readonly keyText: string | null | undefined;
  readonly headers: readonly (readonly [string, string | null])[];
}

function jsonMessage({ format }: StreamSpec, { value, keyText, headers, partition, loggedAt }: Parts): Message {
  return {
    value: toJson(value),
    key: keyText,
    headers: format ? [...headers, plainRowHeader] : headers,
    partition,
    loggedAt,
  };
}

async function encodedMessage({ value, key, keyText, ...rest }: Parts, encode: Encode): Promise<Message> {
  return { ...rest, key: keyText, ...(await encode({ value, key })) };
}

/** Puts each column in the part of the message where the stream looks for it. */
function partsOf(stream: StreamSpec, row: Row, routing: Routing): Parts {
  const parts: { value: Row; key?: Row; loggedAt?: number } = { value: {} };
  const headers: [string, string | null][] = [];
  let wholeKey: unknown;
  for (const [name, type] of Object.entries(declaredColumns(stream))) {
    const origin = originOf(name, type);
    const value = row[name];
    if (origin.part === "timestamp") parts.loggedAt = (value as Date | null)?.getTime();
    else if (origin.part === "header") headers.push([origin.name, textOf(value)]);
    else if (origin.path.length === 0) wholeKey = value;
    else place(parts, [origin.part, ...origin.path], value);
  }
  const { value, loggedAt } = parts;
  return {
    value,
    headers,
    loggedAt,
    partition: routing.partition,
    ...keyOf(stream, row, wholeKey ?? parts.key, routing),
  };
}

/** A table's versions have their row's key, so that they stay in order, and a compacted topic keeps the last of each. */
function keyOf(stream: StreamSpec, row: Row, own: unknown, routing: Routing): Pick<Parts, "key" | "keyText"> {
  const { table } = stream;
  const chosen = own ?? (routing.key === undefined ? undefined : row[routing.key]);
  if (chosen !== undefined || !table) return { key: chosen, keyText: chosen === undefined ? chosen : textOf(chosen) };
  const { fields, wholeKey } = removalLayout(stream, table);
  const key: Row = {};
  for (const { column, path } of fields) place(key, path, row[column]);
  return { key, keyText: textOf(wholeKey ? row[table.keys[0] ?? ""] : key) };
}

/** A value as the text of a key or a header, where a string or a time has no quotes. */
function textOf(value: unknown): string | null {
  if (value === null || typeof value === "string") return value;
  return toJson(value).replace(/^"|"$/g, "");
}

/** Sets the field at a path, and makes the objects on the way to it. */
function place(target: Row, [name = "", ...rest]: readonly string[], value: unknown): void {
  const inner = rest.length === 0 ? value : Object.hasOwn(target, name) ? target[name] : {};
  // Plain assignment would mishandle a field called `__proto__`.
  Object.defineProperty(target, name, { value: inner, enumerable: true, configurable: true });
  if (rest.length > 0) place(inner as Row, rest, value);
}
