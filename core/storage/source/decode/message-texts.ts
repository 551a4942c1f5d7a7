import type { DuckDBBlobValue, DuckDBValue } from "@duckdb/node-api";
import { limits } from "../../../base/limits.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import { decodeHeaders } from "../../../ports/headers.ts";
import { quote, type Relation } from "../../../sql/text.ts";
import type { SqlTask } from "../../tasks/task.ts";
import { positions } from "./decode-sql.ts";
import { fieldHolding } from "./decode-suspects.ts";
import { type Unpacked, unpackMessages } from "./unpack.ts";

const size = "octet_length(value) + coalesce(octet_length(key), 0) + coalesce(octet_length(headers), 0)";
const fits = `${size} <= ${limits.recordBytesMax}`;
const tooLarge = `'The message has ' || (${size}) || ' bytes, and the limit is ${limits.recordBytesMax}. Split it, or send a reference to its large part.'`;
/** The value as text, with a "?" for each byte that is not UTF-8, and for nothing else. */
const marked = "decode(replace(value::VARCHAR, '?', '')::BLOB, 'replace')";
const notText = `'The value is not UTF-8 text' || ${fieldHolding(marked, "[?]")} || '.'`;

/**
 * Gives the end of a SELECT over messages: the columns `_text`, `_key`, `_headers` and `_refused`, and its FROM.
 * Unless `explained`, a refusal's reason is empty.
 */
export async function messageTexts(
  task: SqlTask,
  stream: StreamSpec,
  messages: Relation,
): Promise<(explained: boolean) => string> {
  const keyColumn = Object.keys(stream.columns).find((name) => stream.columns[name]?.origin?.part === "key");
  const readsValue = Object.values(stream.columns).some(({ origin }) => (origin?.part ?? "value") === "value");
  const scripted = stream.format || Object.values(stream.columns).some(({ origin }) => origin?.part === "header");
  const key = keyColumn === undefined ? "NULL::VARCHAR" : "try(decode(key))";
  const text = stream.format ? "_json" : `CASE WHEN ${fits} THEN try(decode(value)) END`;
  const found = scripted
    ? `_headers, coalesce(_keyed, ${key}) AS _key, _reason FROM ${messages}
        LEFT JOIN ${await runScript(task, stream, messages)} USING (${positions})`
    : `NULL::JSON AS _headers, ${key} AS _key, NULL::VARCHAR AS _reason FROM ${messages}`;
  const faults = (explained: boolean): (string | false)[] => [
    `WHEN NOT ${fits} THEN ${explained ? tooLarge : "''"}`,
    scripted ? "WHEN _reason IS NOT NULL THEN _reason" : false,
    readsValue && `WHEN _text IS NULL THEN ${explained ? notText : "''"}`,
    keyColumn !== undefined &&
      `WHEN _key IS NULL AND key IS NOT NULL THEN ${quote(`Column "${keyColumn}" comes from the key, which is not UTF-8 text.`)}`,
  ];
  return (explained) => `_text, _key, _headers, CASE ${faults(explained).filter(Boolean).join(" ")} END AS _refused
    FROM (SELECT ${positions}, "loggedAt", key, value, headers, ${text} AS _text, ${found})`;
}

/** The slow path, for streams whose format or headers need JavaScript to read them. */
async function runScript(task: SqlTask, stream: StreamSpec, messages: Relation): Promise<Relation> {
  const { sql, signal } = task;
  const { format } = stream;
  const texts = ["_json VARCHAR", "_keyed VARCHAR", "_headers JSON", "_reason VARCHAR"];
  const output = await sql.create(["_source INTEGER", "_partition INTEGER", "_offset BIGINT", ...texts]);
  const columns = [...positions, ...(format ? ["key", "value"] : ["NULL AS key", "NULL AS value"]), "headers"];
  const input = await sql.table(`(SELECT ${columns} FROM ${messages} WHERE ${fits})`);
  const bytesOf = (blob: DuckDBValue | undefined): Uint8Array | null => (blob as DuckDBBlobValue | null)?.bytes ?? null;
  for await (const page of sql.pages(input, [...positions, "key", "value", "headers"])) {
    const parsed = page.map(([, , , key, value, headers]) => ({
      key: bytesOf(key),
      value: bytesOf(value) ?? new Uint8Array(),
      headers: decodeHeaders(bytesOf(headers) ?? new Uint8Array()),
    }));
    const unpacked = await unpackMessages(stream, parsed, signal);
    const rows = unpacked.map((message, at) => [...(page[at] ?? []).slice(0, positions.length), ...textsOf(message)]);
    await sql.append(output, rows);
  }
  return output;
}

/** One message's `_json`, `_keyed`, `_headers` and `_reason`. A refused one has only the last. */
function textsOf(message: Unpacked): (string | null)[] {
  if ("reject" in message) return [null, null, null, message.reject];
  return [message.json ?? null, message.key ?? null, JSON.stringify(Object.fromEntries(message.headers)), null];
}
