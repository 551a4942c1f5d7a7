import { within } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { originOf } from "../../base/schema/data-type.ts";
import { type Row, toDuckStruct, toJson, valueReader } from "../../base/schema/values.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { declaredColumns } from "../../plan/stream-spec.ts";
import { removalLayout } from "../../plan/table-spec.ts";
import type { Message } from "../../ports/log.ts";

/** Where appended rows go: by the value of the column `key`, or to one `partition`. */
export interface Routing {
  readonly key?: string | undefined;
  readonly partition?: number | undefined;
}

/** Rows as the messages that a stream reads them back from. One that doesn't fit its columns is an error. */
export function* messagesOf(stream: StreamSpec, rows: Iterable<unknown>, routing: Routing): Iterable<Message[]> {
  if (stream.format) {
    throw invalid(
      `Stream "${stream.name}" has its own format, which Continuum reads and can't write.`,
      "Write to its topic with your own producer.",
    );
  }
  const columns = declaredColumns(stream);
  if (routing.key !== undefined) columnOf(columns, routing.key);
  const read = valueReader({ kind: "struct", fields: columns, nullable: false }, stream.name);
  let batch: Message[] = [];
  let count = 0;
  for (const given of rows) {
    const row = within(`Row ${++count} for "${stream.name}"`, () => read(toDuckStruct(given, columns))) as Row;
    batch.push(messageOf(stream, row, routing));
    if (batch.length < limits.pageRows) continue;
    yield batch;
    batch = [];
  }
  yield batch;
}

/** A row as a message, with each column in the part of the message where the stream looks for it. */
export function messageOf(stream: StreamSpec, row: Row, routing: Routing): Message {
  const parts: { value: Row; key?: Row | string | null; loggedAt?: number } = { value: {} };
  const headers: [string, string | null][] = [];
  for (const [name, type] of Object.entries(declaredColumns(stream))) {
    const origin = originOf(name, type);
    const value = row[name];
    if (origin.part === "timestamp") parts.loggedAt = (value as Date | null)?.getTime();
    else if (origin.part === "header") headers.push([origin.name, textOf(value)]);
    else if (origin.path.length === 0) parts.key = textOf(value);
    else place(parts, [origin.part, ...origin.path], value);
  }
  const ownKey = typeof parts.key === "object" && parts.key !== null ? toJson(parts.key) : parts.key;
  const key = ownKey ?? (routing.key === undefined ? tableKeyOf(stream, row) : textOf(row[routing.key]));
  return { value: toJson(parts.value), key, headers, partition: routing.partition, loggedAt: parts.loggedAt };
}

/** A table's versions have their row's key, so that they stay in order, and a compacted topic keeps the last of each. */
function tableKeyOf(stream: StreamSpec, row: Row): string | null | undefined {
  const { table } = stream;
  if (!table) return undefined;
  const { fields, wholeKey } = removalLayout(stream, table);
  if (wholeKey) return textOf(row[table.keys[0] ?? ""]);
  const key: Row = {};
  for (const { column, path } of fields) place(key, path, row[column]);
  return toJson(key);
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
