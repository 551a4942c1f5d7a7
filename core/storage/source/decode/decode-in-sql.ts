import { declaredColumns, type StreamSpec } from "../../../plan/stream-spec.ts";
import { versionColumns } from "../../../plan/table-spec.ts";
import type { Relation } from "../../../sql/text.ts";
import { wideMessageBytes } from "../../memory-budget.ts";
import type { ScanTask } from "../../tasks/task.ts";
import { decodeRemovals } from "./decode-removals.ts";
import { decodeSql, positions } from "./decode-sql.ts";
import { messageTexts } from "./message-texts.ts";

/** The column in which a decoded record carries its message. */
export const packedRaw = 'struct_pack("loggedAt", key, value, headers) AS _raw';

/**
 * Decodes messages into a table, in two passes. The first is quick, and gives an empty reason to any message that is not plainly
 * fine. The second decodes only those, with every check and a full reason.
 */
export async function decodeInSql(
  task: ScanTask,
  stream: StreamSpec,
  messages: Relation,
  carryRaw: boolean,
  sharedName?: Relation,
): Promise<Relation> {
  const texts = await messageTexts(task, stream, messages);
  const raw = carryRaw ? `${packedRaw},` : "";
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
  return table;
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
