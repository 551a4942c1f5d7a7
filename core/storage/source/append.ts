import { placed } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { originOf } from "../../base/schema/data-type.ts";
import { type Row, toDuckStruct, toJson, valueReader } from "../../base/schema/values.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { removalLayout } from "../../plan/removal-layout.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { declaredColumns } from "../../plan/stream-spec.ts";
import { layoutOf } from "../../plan/table-spec.ts";
import { type Encode, plainRowHeader } from "../../ports/format.ts";
import type { Log, Message } from "../../ports/log.ts";
import { type ColumnPath, fieldNester, textOf } from "./nest-fields.ts";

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
  const partsOf = partsMaker(stream, routing);
  let batch: Message[] = [];
  let rowNumber = firstRow;
  for (const given of rows) {
    try {
      const parts = partsOf(read(toDuckStruct(given, columns)) as Row);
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

/** Gives the function that puts each of a row's columns in the part of the message where the stream looks for it. */
function partsMaker(stream: StreamSpec, routing: Routing): (row: Row) => Parts {
  const origins = Object.entries(declaredColumns(stream)).map(([column, type]) => ({
    column,
    ...originOf(column, type),
  }));
  const fieldsOf = (part: "key" | "value"): ColumnPath[] =>
    origins.flatMap((origin) => (origin.part === part && origin.path.length > 0 ? [origin] : []));
  // The first release let two columns of a plain JSON stream disagree.
  const mustAgree = stream.format !== undefined;
  const nestValue = fieldNester(fieldsOf("value"), mustAgree);
  const keyFields = fieldsOf("key");
  const nestKey = keyFields.length > 0 ? fieldNester(keyFields, mustAgree) : undefined;
  const tableKeyOf = tableKeyMaker(stream);
  return (row) => {
    const headers: [string, string | null][] = [];
    let loggedAt: number | undefined;
    let wholeKey: unknown;
    for (const origin of origins) {
      const value = row[origin.column];
      if (origin.part === "timestamp") loggedAt = (value as Date | null)?.getTime();
      else if (origin.part === "header") headers.push([origin.name, textOf(value)]);
      else if (origin.path.length === 0) wholeKey = value;
    }
    const key = wholeKey ?? nestKey?.(row) ?? (routing.key === undefined ? undefined : row[routing.key]);
    const keyParts = key === undefined ? tableKeyOf(row) : { key, keyText: textOf(key) };
    return { value: nestValue(row), headers, loggedAt, partition: routing.partition, ...keyParts };
  };
}

/** A table's versions have their row's key, so that they stay in order, and a compacted topic keeps the last of each. */
function tableKeyMaker(stream: StreamSpec): (row: Row) => Pick<Parts, "key" | "keyText"> {
  const { table } = stream;
  if (!table) return () => ({ key: undefined, keyText: undefined });
  const { fields, wholeKey } = removalLayout(stream, table);
  const nestKey = fieldNester(fields, false);
  return (row) => {
    const key = nestKey(row);
    return { key, keyText: textOf(wholeKey ? row[table.keys[0] ?? ""] : key) };
  };
}
