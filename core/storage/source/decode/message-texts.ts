import type { DuckDBBlobValue, DuckDBValue } from "@duckdb/node-api";
import { limits } from "../../../base/limits.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import { declaredColumns } from "../../../plan/stream-spec.ts";
import { decodeHeaders } from "../../../ports/headers.ts";
import { fieldHolding } from "../../../sql/decode/decode-suspects.ts";
import { quote, type Relation } from "../../../sql/text.ts";
import type { SqlTask } from "../../tasks/task.ts";
import { positions } from "./decode-sql.ts";
import { unpackMessages } from "./unpack.ts";
import type { Unpacked } from "./unpack-message.ts";

const size = "octet_length(value) + coalesce(octet_length(key), 0) + coalesce(octet_length(headers), 0)";
const fits = `${size} <= ${limits.recordBytesMax}`;
const tooLarge = `'The message has ' || (${size}) || ' bytes, and the limit is ${limits.recordBytesMax}. Split it, or send a reference to its large part.'`;
/** The value as text, with a "?" for each byte that is not UTF-8, and for nothing else. */
const marked = "decode(replace(value::VARCHAR, '?', '')::BLOB, 'replace')";
const notText = `'The value is not UTF-8 text' || ${fieldHolding(marked, "[?]")} || '.'`;

/** What `runScript` finds in each message. The last three are for a database's changes. */
const scriptColumns = {
  _json: "VARCHAR",
  _keyed: "VARCHAR",
  _headers: "JSON",
  _reason: "VARCHAR",
  _kind: "VARCHAR",
  _changedAt: "BIGINT",
  _unchangedNames: "JSON",
};

/**
 * Gives the end of a SELECT over messages: the columns that `decodeSql` takes, and its FROM. A table's messages also have
 * its `versionColumns`. Unless `explained`, a refusal's reason is empty.
 */
export async function messageTexts(
  task: SqlTask,
  stream: StreamSpec,
  messages: Relation,
): Promise<(explained: boolean) => string> {
  const columns = declaredColumns(stream);
  const keyColumn = Object.keys(columns).find((name) => columns[name]?.origin?.part === "key");
  const readsValue = Object.values(columns).some(({ origin }) => (origin?.part ?? "value") === "value");
  const scripted = stream.format || Object.values(columns).some(({ origin }) => origin?.part === "header");
  const tombstoneKey = stream.table ? "CASE WHEN value IS NULL THEN try(decode(key)) END" : "NULL::VARCHAR";
  // A delete has a value, and goes by its message's key unless the format gives another.
  const key = keyColumn !== undefined || stream.table?.isCaptured ? "try(decode(key))" : tombstoneKey;
  const text = stream.format ? "_json" : `CASE WHEN ${fits} THEN try(decode(value)) END`;
  const captured = stream.table?.isCaptured ? "_kind, _changedAt, _unchangedNames," : "";
  const found = scripted
    ? `${captured} _headers, coalesce(_keyed, ${key}) AS _key, _reason FROM ${messages}
        LEFT JOIN ${await runScript(task, stream, messages)} USING (${positions})`
    : `NULL::JSON AS _headers, ${key} AS _key, NULL::VARCHAR AS _reason FROM ${messages}`;
  const faults = (explained: boolean): (string | false)[] => [
    `WHEN NOT ${fits} THEN ${explained ? tooLarge : "''"}`,
    scripted ? "WHEN _reason IS NOT NULL THEN _reason" : false,
    // A removal needs only its key, which is checked as that is decoded.
    stream.table ? "WHEN _dead THEN NULL" : false,
    readsValue && `WHEN _text IS NULL THEN ${explained ? notText : "''"}`,
    keyColumn !== undefined &&
      `WHEN _key IS NULL AND key IS NOT NULL THEN ${quote(`Column "${keyColumn}" comes from the key, which is not UTF-8 text.`)}`,
  ];
  return (
    explained,
  ) => `${marksOf(stream)}, _text, _key, _headers, CASE ${faults(explained).filter(Boolean).join(" ")} END AS _refused
    FROM (SELECT ${positions}, "loggedAt", key, value, headers, ${text} AS _text, ${found})`;
}

/** Whether a message has no row to decode, when it was logged, and for a table, what kind of version it is. */
function marksOf({ table }: StreamSpec): string[] {
  const usual = ["value IS NULL AS _dead", '"loggedAt" AS _logged'];
  if (!table) return usual;
  if (!table.isCaptured) return [...usual, "CASE WHEN value IS NULL THEN 'tombstone' END AS _change"];
  return [
    "value IS NULL OR coalesce(_kind IN ('delete', 'truncate'), false) AS _dead",
    'coalesce(make_timestamptz(_changedAt * 1000), "loggedAt") AS _logged',
    "CASE WHEN value IS NULL THEN 'tombstone' ELSE nullif(_kind, 'write') END AS _change",
    "_unchangedNames::VARCHAR[] AS _unchanged",
  ];
}

/** The slow path, for streams whose format or headers need JavaScript to read them. */
async function runScript(task: SqlTask, stream: StreamSpec, messages: Relation): Promise<Relation> {
  const { sql, signal } = task;
  const { format } = stream;
  const texts = Object.entries(scriptColumns).map(([name, type]) => `${name} ${type}`);
  const output = await sql.create(["_source INTEGER", "_partition INTEGER", "_offset BIGINT", ...texts]);
  const columns = [...positions, ...(format ? ["key", "value"] : ["NULL AS key", "''::BLOB AS value"]), "headers"];
  const tombstones = stream.table && format?.decodeKeys ? "value IS NULL" : "false";
  const input = await sql.table(`(SELECT ${columns} FROM (FROM ${messages} WHERE ${fits} OR ${tombstones}))`);
  const bytesOf = (blob: DuckDBValue | undefined): Uint8Array | null => (blob as DuckDBBlobValue | null)?.bytes ?? null;
  for await (const page of sql.pages(input, [...positions, "key", "value", "headers"])) {
    const parsed = page.map(([, , , key, value, headers]) => ({
      key: bytesOf(key),
      value: bytesOf(value),
      headers: decodeHeaders(bytesOf(headers) ?? new Uint8Array()),
    }));
    const unpacked = await unpackMessages(stream, parsed, signal);
    const rows = unpacked.map((message, at) => [...(page[at] ?? []).slice(0, positions.length), ...textsOf(message)]);
    await sql.append(output, rows);
  }
  return output;
}

/** One message's `scriptColumns`. A refused one has only its reason. */
function textsOf(message: Unpacked): (string | bigint | null)[] {
  if ("reject" in message) return [null, null, null, message.reject, null, null, null];
  const { json = null, key = null, headers, change } = message;
  const unchanged = change?.unchanged ? JSON.stringify(change.unchanged) : null;
  const captured = change ? [change.kind, BigInt(change.at), unchanged] : [null, null, null];
  return [json, key, JSON.stringify(Object.fromEntries(headers)), null, ...captured];
}
