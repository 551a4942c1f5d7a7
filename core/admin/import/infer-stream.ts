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

/** Where the sample is from. `ingest` normalises a file's values, and a topic's messages have the log's timestamp. */
type SampleOrigin = "file" | "topic";

/** A stream that takes these records. */
export async function inferStream(sql: Session, records: Records, from: SampleOrigin): Promise<InferredStream> {
  const { fields, unreadable = [] } = records;
  if (records.count === 0 || fields.length === 0)
    throw invalid("It has no records with named fields to learn from.", "Give a table with a header, or JSON objects.");
  if (fields.length > limits.columnsMax)
    throw invalid(
      `It has ${fields.length} fields.`,
      `Write the stream by hand, with up to ${limits.columnsMax} columns.`,
    );
  const sample = await sql.table(`(FROM ${records.slice(0, limits.sampleRecordsMax)} WHERE ${isWellFormed(records)})`);
  const columns = new Map<string, DataType>();
  const notes = unreadable.map(leftOut);
  for (const field of fields) {
    const inferred = await inferType(sql, {
      values: `(SELECT to_json(${field.value}) AS j FROM ${sample.name})`,
      name: field.name,
      cells: field.kind === "cell",
      isNormalised: from === "file",
    });
    const type = field.declared ? { ...field.declared, nullable: inferred.nullable } : inferred;
    const name = freeName(field.name, columns);
    columns.set(name, name === field.name ? type : { ...type, origin: { part: "value", path: [field.name] } });
    if (type.kind === "timestamp" && field.kind !== "typed")
      notes.push(...(await dateOrderDoubts(sql, records, { name, text: field.text })));
  }
  const time = chooseEventTime(columns, from);
  if (time.added) columns.set(time.name, time.added);
  return {
    columns: Object.fromEntries(columns),
    time: time.name,
    sampled: sample.rows,
    notes: [...notes, ...time.notes],
  };
}

function isWellFormed({ malformed, original }: Records): string {
  if (malformed) return `(${malformed.reason}) IS NULL`;
  return original ? `${original.object} IS NOT NULL` : "true";
}

/** A date such as 01/02/2024 would make `ingest` refuse the file. Here it is a note, as the config can settle it. */
async function dateOrderDoubts(
  sql: Session,
  records: Records,
  column: { name: string; text: string },
): Promise<string[]> {
  try {
    await findDateOrder(sql, records, column, {});
    return [];
  } catch (error) {
    if (!isKind(error, "invalid")) throw error;
    return [error.message];
  }
}

/** The event time is a column that is a time in every record, or else the log's timestamp, in an `added` column. */
function chooseEventTime(
  columns: ReadonlyMap<string, DataType>,
  from: SampleOrigin,
): { name: string; added?: DataType; notes: string[] } {
  const times = [...columns].filter(([, type]) => type.kind === "timestamp" && !type.nullable).map(([name]) => name);
  const name = times.find((it) => /^(event_?)?(time|timestamp|ts)$/i.test(it)) ?? times[0];
  if (name !== undefined) {
    const others = times.filter((it) => it !== name);
    const note = `The event time is "${name}". These are times too: ${others.join(", ")}.`;
    return { name, notes: others.length > 0 ? [note] : [] };
  }
  if (from === "file") {
    throw invalid(
      "No column has a time in every record, and a stream needs one as its event time.",
      'Run "continuum init" alone, and declare it in the config with t.timestamp({ unit }) or t.timestamp({ format }).',
    );
  }
  return {
    name: freeName("loggedAt", columns),
    added: { kind: "timestamp", nullable: false, origin: { part: "timestamp" } },
    notes: ["No field is a time in every message, so the event time is the log's timestamp."],
  };
}

/** A name that code can use as a property, and that no column has yet: `Order ID` gives `orderId`, or `orderId2`. */
function freeName(given: string, taken: ReadonlyMap<string, unknown>): string {
  const isIdentifier = /^\p{L}[\p{L}\p{Nd}_]*$/u.test(given);
  const base = isIdentifier ? given : camelCase(given).replace(/^(?!\p{L})/u, "column");
  const used = new Set([...taken.keys()].map((name) => name.toLowerCase()));
  let name = base;
  for (let number = 2; used.has(name.toLowerCase()); number++) name = `${base}${number}`;
  return name;
}

function camelCase(text: string): string {
  const words = text.match(/[\p{L}\p{Nd}]+/gu) ?? [];
  const cased = words.map((word, at) => {
    const first = at === 0 ? word.charAt(0).toLowerCase() : word.charAt(0).toUpperCase();
    const rest = word === word.toUpperCase() ? word.slice(1).toLowerCase() : word.slice(1);
    return first + rest;
  });
  return cased.join("");
}
