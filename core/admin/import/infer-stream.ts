import { invalid, isKind } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { DataType, Schema } from "../../base/schema/data-type.ts";
import type { Session } from "../../sql/session.ts";
import { inferType } from "./infer-type.ts";
import { leftOut, type Records } from "./records.ts";
import { findDateOrder } from "./time-formats.ts";

export interface InferredStream {
  readonly columns: Schema;
  readonly time: string;
  readonly sampled: number;
  /** What the user should check or settle. */
  readonly notes: readonly string[];
}

/** A stream that takes these records. A topic's have the log's timestamp to fall back on; a file's are normalised. */
export async function inferStream(sql: Session, records: Records, from: "file" | "topic"): Promise<InferredStream> {
  const { fields, malformed, original, unreadable = [] } = records;
  if (records.count === 0 || fields.length === 0)
    throw invalid("It has no records with named fields to learn from.", "Give a table with a header, or JSON objects.");
  if (fields.length > limits.columnsMax)
    throw invalid(
      `It has ${fields.length} fields.`,
      `Write the stream by hand, with up to ${limits.columnsMax} columns.`,
    );
  const sound = malformed ? `(${malformed.reason}) IS NULL` : original ? `${original.object} IS NOT NULL` : "true";
  const sample = await sql.table(`(FROM ${records.slice(0, limits.sampleRecordsMax)} WHERE ${sound})`);
  const columns = new Map<string, DataType>();
  const notes = unreadable.map(leftOut);
  for (const field of fields) {
    const values = `(SELECT to_json(${field.value}) AS j FROM ${sample.name})`;
    const found = await inferType(sql, {
      values,
      name: field.name,
      cells: field.kind === "cell",
      isFromFile: from === "file",
    });
    const type = field.declared ? { ...field.declared, nullable: found.nullable } : found;
    const name = freeName(field.name, columns);
    columns.set(name, name === field.name ? type : { ...type, origin: { part: "value", path: [field.name] } });
    if (type.kind !== "timestamp" || field.kind === "typed") continue;
    await findDateOrder(sql, records, { name, text: field.text }, {}).catch((error: unknown) => {
      if (!isKind(error, "invalid")) throw error;
      notes.push(error.message);
    });
  }
  const times = [...columns].filter(([, type]) => type.kind === "timestamp" && !type.nullable).map(([name]) => name);
  let time = times.find((name) => /^(event_?)?(time|timestamp|ts)$/i.test(name)) ?? times[0];
  if (times.length > 1)
    notes.push(`The event time is "${time}". These are times too: ${times.filter((it) => it !== time).join(", ")}.`);
  if (time === undefined && from === "topic") {
    time = freeName("loggedAt", columns);
    columns.set(time, { kind: "timestamp", nullable: false, origin: { part: "timestamp" } });
    notes.push("No field is a time in every message, so the event time is the log's timestamp.");
  }
  if (time !== undefined) return { columns: Object.fromEntries(columns), time, sampled: sample.rows, notes };
  throw invalid(
    "No column has a time in every record, and a stream needs one as its event time.",
    'Run "continuum init" alone, and declare it in the config with t.timestamp({ unit }) or t.timestamp({ format }).',
  );
}

/** A name that code can use as a property, and that no column has yet. */
function freeName(given: string, taken: ReadonlyMap<string, unknown>): string {
  const words = given.match(/[\p{L}\p{Nd}]+/gu) ?? [];
  const camel = words.map((word, at) => {
    const rest = word === word.toUpperCase() ? word.slice(1).toLowerCase() : word.slice(1);
    return (at === 0 ? word.charAt(0).toLowerCase() : word.charAt(0).toUpperCase()) + rest;
  });
  const base = /^\p{L}[\p{L}\p{Nd}_]*$/u.test(given) ? given : camel.join("").replace(/^(?!\p{L})/u, "column");
  const used = new Set([...taken.keys()].map((name) => name.toLowerCase()));
  let name = base;
  for (let number = 2; used.has(name.toLowerCase()); number++) name = `${base}${number}`;
  return name;
}
