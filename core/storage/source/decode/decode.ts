import type { StreamSpec } from "../../../plan/stream-spec.ts";
import type { Table } from "../../../sql/session.ts";
import { names, type Relation, unionAll } from "../../../sql/text.ts";
import { deleteFound, findErased, matcherOf, without } from "../../erased/find-erased.ts";
import type { ScanTask } from "../../tasks/task.ts";
import type { DecodedRows } from "../bulk-decode/decoded-file.ts";
import type { GroupTimes } from "../spool/group-times.ts";
import type { RawSibling } from "../spool/raw-sibling.ts";
import type { ReadySegment } from "../spool/ready-segment.ts";
import { decodeInSql, packedRaw } from "./decode-in-sql.ts";
import { positions } from "./decode-sql.ts";

export interface Messages {
  /** As the raw sibling holds them: a position, then `loggedAt`, `key`, `value` and `headers`. */
  readonly relation: Relation;
  /** What the bulk decoder made of them, if they came through a spool. */
  readonly decoded?: DecodedRows | undefined;
  /** Their event times, if the bulk decoder was sure of every message. */
  readonly times?: readonly GroupTimes[] | undefined;
  /** The spool's own files of them. */
  readonly sibling?: RawSibling | undefined;
  readonly segment?: ReadySegment | undefined;
}

export interface Decoded {
  /** Every message: the stream's columns, a position, `_reject` and `_dead`. */
  readonly table: Relation;
  /** The same messages as they came, with `reject`. */
  readonly raw: (anyRejects: boolean) => Relation;
  /** A file that has exactly those messages already, and lacks only their `reject`. */
  readonly sibling?: RawSibling | undefined;
  /** A file that has a row for each of them, in a segment's encodings. */
  readonly segment?: ReadySegment | undefined;
}

export const isAccepted = "_reject IS NULL AND NOT _dead";

export function acceptedRows(stream: StreamSpec, table: Relation): Relation {
  return `(SELECT ${[...names(stream.columns), ...positions]} FROM ${table} WHERE ${isAccepted})`;
}

/** For a table that was decoded with `carryRaw`. */
export function carriedRaw(table: Relation): Decoded {
  return { table, raw: () => `(SELECT ${positions}, unnest(_raw), _reject AS reject FROM ${table})` };
}

export interface Filtered extends Decoded {
  /** The positions of the messages that were left out because they have an erased value, if there were any. */
  readonly erased?: Table | undefined;
  /** The stamp of the erased values that it went by, or 0 if the stream had none. */
  readonly filteredAt: number;
}

/** Does what `decodeAll` does, and then leaves out each message that has an erased value. */
export async function decode(
  task: ScanTask,
  stream: StreamSpec,
  messages: Messages,
  carryRaw = false,
  sharedName?: Relation,
): Promise<Filtered> {
  const all = await decodeAll(task, stream, messages, carryRaw, sharedName);
  const values = task.erasedOf(stream);
  if (!values) return { ...all, filteredAt: 0 };
  const { table } = all;
  const matcher = await matcherOf(task, values);
  const erased = await findErased(task, stream, matcher, {
    rows: acceptedRows(stream, table),
    messages: messages.relation,
  });
  if (erased.rows === 0) return { ...all, filteredAt: values.stamp };
  // Only records that carry their messages are in a table of their own, which may outlive the task.
  if (carryRaw) await deleteFound(task, table, erased);
  const raw = (anyRejects: boolean): Relation => without(all.raw(anyRejects), erased);
  return { table: carryRaw ? table : without(table, erased), raw, erased, filteredAt: values.stamp };
}

/**
 * Decodes messages, in SQL unless the bulk decoder already has.
 *
 * `carryRaw` copies each message into a table, for records that must outlive `messages`. With a `sharedName`, that table
 * outlives the task too.
 */
export async function decodeAll(
  task: ScanTask,
  stream: StreamSpec,
  messages: Messages,
  carryRaw = false,
  sharedName?: Relation,
): Promise<Decoded> {
  const { relation, decoded, sibling, segment } = messages;
  const table = decoded
    ? await completeInSql(task, stream, relation, decoded, carryRaw, sharedName)
    : await decodeInSql(task, stream, relation, carryRaw, sharedName);
  if (carryRaw) return carriedRaw(table);
  return {
    table,
    raw: (anyRejects) =>
      anyRejects
        ? `(FROM ${relation} LEFT JOIN ${rejectsIn(table)} USING (${positions}))`
        : `(SELECT *, NULL::VARCHAR AS reject FROM ${relation})`,
    sibling,
    segment,
  };
}

/** The position and `reject` of each rejected message. */
export function rejectsIn(table: Relation): Relation {
  return `(SELECT ${positions}, _reject AS reject FROM ${table} WHERE _reject IS NOT NULL)`;
}

/** Gives the bulk decoder's rows, with those that it doubted as SQL decodes them. */
async function completeInSql(
  task: ScanTask,
  stream: StreamSpec,
  messages: Relation,
  { relation, doubtful }: DecodedRows,
  carryRaw: boolean,
  sharedName: Relation | undefined,
): Promise<Relation> {
  // A spool's two files have their rows in the same order.
  const all = carryRaw ? `${relation} POSITIONAL JOIN (SELECT ${packedRaw} FROM ${messages})` : relation;
  const sure = `(SELECT * EXCLUDE (_isDoubtful), NULL::VARCHAR AS _reject FROM ${all} ${doubtful > 0 ? "WHERE NOT _isDoubtful" : ""})`;
  const parts = [sure];
  if (doubtful > 0) {
    const doubted = `(SELECT ${positions} FROM ${relation} WHERE _isDoubtful)`;
    const { name } = await task.sql.table(`(FROM ${messages} SEMI JOIN ${doubted} USING (${positions}))`);
    parts.push(await decodeInSql(task, stream, name, carryRaw));
  }
  const rows = doubtful > 0 ? unionAll(parts) : sure;
  return carryRaw ? (await task.sql.table(rows, sharedName)).name : rows;
}
