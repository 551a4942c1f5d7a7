import type { StreamSpec } from "../../../plan/stream-spec.ts";
import { declaredColumns } from "../../../plan/stream-spec.ts";
import { versionColumns } from "../../../plan/table-spec.ts";
import type { Table } from "../../../sql/session.ts";
import { names, type Relation } from "../../../sql/text.ts";
import { deleteFound, findErased, matcherOf, without } from "../../erased/find-erased.ts";
import { wideMessageBytes } from "../../memory-budget.ts";
import type { ScanTask } from "../../tasks/task.ts";
import { decodeRemovals } from "./decode-removals.ts";
import { decodeSql, positions } from "./decode-sql.ts";
import { messageTexts } from "./message-texts.ts";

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
  const erased = await findErased(task, stream, matcher, { rows: acceptedRows(stream, table), messages });
  if (erased.rows === 0) return { ...all, filteredAt: values.stamp };
  await deleteFound(task, table, erased);
  return { table, raw: (anyRejects) => without(all.raw(anyRejects), erased), erased, filteredAt: values.stamp };
}

/**
 * Decodes messages in two passes. The first is quick, and gives an empty reason to any message that is not plainly
 * fine. The second decodes only those, with every check and a full reason.
 *
 * `carryRaw` copies each message into the table, for records that must outlive `messages`. With a `sharedName`, the
 * table outlives the task too.
 */
export async function decodeAll(
  task: ScanTask,
  stream: StreamSpec,
  messages: Messages,
  carryRaw = false,
  sharedName?: Relation,
): Promise<Decoded> {
  const texts = await messageTexts(task, stream, messages);
  const raw = carryRaw ? 'struct_pack("loggedAt", key, value, headers) AS _raw,' : "";
  const columns = declaredColumns(stream);
  const marks = stream.table ? Object.keys(versionColumns(stream.table.isCaptured)) : [];
  const carried = carryRaw ? [...marks, "_raw"] : marks;
  const input = (explained: boolean): Relation => `(SELECT ${positions}, ${raw} ${texts(explained)})`;
  const { name: table } = await task.sql.table(decodeSql(columns, input(false), carried, false), sharedName);
  const doubtful = `${table} WHERE _reject = ''`;
  if ((await task.sql.rows(`SELECT 1 FROM ${doubtful} LIMIT 1`)).length > 0) {
    const again = await task.sql.table(`(FROM ${input(true)} SEMI JOIN (FROM ${doubtful}) USING (${positions}))`);
    await task.sql.run(`DELETE FROM ${doubtful}`);
    for (const group of await divideByWidth(task, again.name))
      await task.sql.run(`INSERT INTO ${table} FROM ${decodeSql(columns, group, carried)}`);
  }
  if (stream.table && (await task.sql.rows(`SELECT 1 FROM ${table} WHERE _dead LIMIT 1`)).length > 0) {
    await task.sql.run(`DELETE FROM ${table} WHERE _dead`);
    const removals = decodeRemovals(stream, stream.table, `(FROM ${input(true)} WHERE _dead)`, carried);
    await task.sql.run(`INSERT INTO ${table} BY NAME FROM ${removals}`);
  }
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

/** Divides a table of message texts so that no group has many bytes in wide messages. Narrow ones are a single group. */
async function divideByWidth({ sql, memory }: ScanTask, texts: Relation): Promise<Relation[]> {
  const wideBytes = `(SELECT rowid AS id, strlen(_text) AS bytes FROM ${texts} WHERE bytes >= ${wideMessageBytes})`;
  const slice = `sum(bytes) OVER (ORDER BY id) // ${memory.wideRejectsBytes}`;
  const firsts = await sql.numbers(
    `SELECT min(id) FROM (SELECT id, ${slice} AS slice FROM ${wideBytes}) GROUP BY slice ORDER BY 1`,
  );
  const cuts = firsts.flat().slice(1);
  return [0, ...cuts].map((from, at) => {
    const to = cuts[at] ?? Number.MAX_SAFE_INTEGER;
    return `(FROM ${texts} WHERE rowid >= ${from} AND rowid < ${to})`;
  });
}
