import type { DuckDBBlobValue, DuckDBValue } from "@duckdb/node-api";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { RawMessage } from "../ports/format.ts";
import { decodeSql, positions } from "../sql/decode-sql.ts";
import { names, type Relation } from "../sql/text.ts";
import type { Task } from "../task.ts";
import { decodeHeaders } from "./headers.ts";

/** Messages as the raw sibling holds them: a position, then `loggedAt`, `key`, `value` and `headers`. */
export type Messages = Relation;

export interface Decoded {
  /** Every message: the stream's columns, a position, `_reject` and `_dead`. */
  readonly table: Relation;
  /** The same messages as they came, with `reject`. */
  readonly raw: (anyRejects: boolean) => Relation;
}

export const isAccepted = "_reject IS NULL AND NOT _dead";

export function acceptedRows(stream: StreamSpec, table: Relation): Relation {
  return `(SELECT ${[...names(stream.columns), ...positions]} FROM ${table} WHERE ${isAccepted})`;
}

/** For a table that was decoded with `carryRaw`. */
export function carriedRaw(table: Relation): Decoded {
  return { table, raw: () => `(SELECT ${positions}, unnest(_raw), _reject AS reject FROM ${table})` };
}

/** `carryRaw` copies each message into the table, for records that must outlive `messages`. */
export async function decode(task: Task, stream: StreamSpec, messages: Messages, carryRaw = false): Promise<Decoded> {
  const needsScript = stream.format || Object.values(stream.columns).some((type) => type.origin?.part === "header");
  const texts = needsScript
    ? `_text, _key, _headers, _refused FROM ${messages} JOIN ${await runFormat(task, stream, messages)} USING (${positions})`
    : `try(decode(value)) AS _text, try(decode(key)) AS _key, NULL::JSON AS _headers, NULL::VARCHAR AS _refused FROM ${messages}`;
  const raw = 'struct_pack("loggedAt", key, value, headers) AS _raw';
  const input = `(SELECT ${positions}, value IS NULL AS _dead, "loggedAt" AS _logged, ${raw}, ${texts})`;
  const { name: table } = await task.sql.table(decodeSql(stream.columns, input, carryRaw ? ["_raw"] : []));
  if (carryRaw) return carriedRaw(table);
  const rejects = `(SELECT ${positions}, _reject AS reject FROM ${table} WHERE _reject IS NOT NULL)`;
  return {
    table,
    raw: (anyRejects) =>
      anyRejects
        ? `(FROM ${messages} LEFT JOIN ${rejects} USING (${positions}))`
        : `(SELECT *, NULL::VARCHAR AS reject FROM ${messages})`,
  };
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

function textOf(bytes: Uint8Array | null): string | null {
  try {
    return bytes && utf8.decode(bytes);
  } catch {
    return null;
  }
}

/** The slow path, for streams whose format or headers need JavaScript to read them. */
async function runFormat(task: Task, stream: StreamSpec, messages: Messages): Promise<Relation> {
  const texts = ["_text VARCHAR", "_key VARCHAR", "_headers JSON", "_refused VARCHAR"];
  const output = await task.sql.create(["_source INTEGER", "_partition INTEGER", "_offset BIGINT", ...texts]);
  const bytesOf = (blob: DuckDBValue | undefined): Uint8Array | null => (blob as DuckDBBlobValue | null)?.bytes ?? null;
  for await (const page of task.sql.pages(await task.sql.table(messages), [...positions, "key", "value", "headers"])) {
    const parsed = page.map(([, , , key, value, headers]) => ({
      key: bytesOf(key),
      value: bytesOf(value),
      headers: decodeHeaders(bytesOf(headers) ?? new Uint8Array()),
    }));
    const alive = parsed.filter((message): message is typeof message & RawMessage => message.value !== null);
    const results = (await stream.format?.decode(alive))?.values();
    const rows = parsed.map(({ key, value, headers }, at): DuckDBValue[] => {
      const result = value === null ? undefined : results?.next().value;
      const decoded = result && "json" in result ? result : undefined;
      const named = JSON.stringify(Object.fromEntries(headers.map(([name, bytes]) => [name, textOf(bytes)])));
      const text = results ? (decoded?.json ?? null) : textOf(value);
      return [
        ...(page[at] ?? []).slice(0, 3),
        text,
        decoded?.key ?? textOf(key),
        named,
        result && "reject" in result ? result.reject : null,
      ];
    });
    await task.sql.append(output, rows);
  }
  return output;
}
