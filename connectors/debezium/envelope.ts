import { timestampRange } from "../../core/base/time/instant.ts";
import type { CapturedChange } from "../../core/ports/format.ts";
import { digitsOf, fieldIn, isObject } from "./exact-json.ts";
import type { Payload } from "./payloads.ts";
import { badField, Rejection } from "./rejection.ts";

/** Debezium's description of one change. */
export interface Envelope {
  readonly kind: CapturedChange["kind"];
  readonly at: number;
  readonly before: Payload;
  readonly after: Payload;
}

const kinds = new Map<unknown, CapturedChange["kind"]>([
  ["r", "snapshot"],
  ["c", "write"],
  ["u", "write"],
  ["d", "delete"],
  ["t", "truncate"],
]);

const useOwnTopic = "Give the table the topic that has the changes of one database table, and nothing else.";

export function envelopeOf({ value, schema }: Payload): Envelope {
  const op = fieldIn(value, "op");
  const hasParts = ["before", "after", "source"].some((name) => fieldIn(value, name) !== undefined);
  if (op === undefined || !hasParts) throw new Rejection(whyNoEnvelope(value));
  const kind = kinds.get(op);
  if (!kind) throw badField("op", op, 'is not a change to a table: "r", "c", "u", "d" or "t"', useOwnTopic);
  const row = (name: string): Payload => ({ value: fieldIn(value, name), schema: schema?.fields?.get(name) });
  return { kind, at: timeOf(value), before: row("before"), after: row("after") };
}

/** Some connectors give a snapshot's rows a source time of 0. The time at which they were read is then the nearest. */
function timeOf(envelope: unknown): number {
  const atSource = fieldIn(fieldIn(envelope, "source"), "ts_ms");
  const given = atSource || (fieldIn(envelope, "ts_ms") ?? atSource);
  const ms = Number(digitsOf(given));
  if (Number.isInteger(ms) && ms >= timestampRange.from && ms < timestampRange.to) return ms;
  const remedy = 'Have the connector send its "source" as it is, with no transform.';
  throw badField("source.ts_ms", given, "is not the time of the change in milliseconds", remedy);
}

function whyNoEnvelope(value: unknown): string {
  if (!isObject(value)) return `The value is not an object, so it is not one of Debezium's changes. ${useOwnTopic}`;
  const names = Object.keys(value);
  const has = (...some: string[]): boolean => some.some((name) => names.includes(name));
  const keepEnvelope = "Remove that transform from the connector, or read the topic as a table without debezium().";
  if (has("__op", "__deleted", "__source_ts_ms"))
    return `The value is a row that ExtractNewRecordState has flattened. ${keepEnvelope}`;
  if (has("ddl", "tableChanges")) return `The value is a change to the database's schema. ${useOwnTopic}`;
  if (has("data_collections")) return `The value marks the start or end of a transaction. ${useOwnTopic}`;
  if (names.join() === "ts_ms") return `The value is a heartbeat. ${useOwnTopic}`;
  const problem = `The value is not Debezium's envelope, which has "op", "source" and "after".`;
  return `${problem} ExtractNewRecordState may have flattened it. ${keepEnvelope}`;
}
