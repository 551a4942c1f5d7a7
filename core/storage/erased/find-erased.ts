import { limits } from "../../base/limits.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import type { ErasedField, ErasedValues, ErasureRule } from "../../catalog/stream/erased-values.ts";
import { declaredColumns, type StreamSpec } from "../../plan/stream-spec.ts";
import type { Table } from "../../sql/session.ts";
import { parquet, type Relation, unionAll } from "../../sql/text.ts";
import { positions } from "../source/decode/decode-sql.ts";
import { messageTexts } from "../source/decode/message-texts.ts";
import type { ReadTask, SqlTask } from "../tasks/task.ts";
import { itemsSql, listedField, storedItemsSql } from "./field-items.ts";
import { jsonSlotOf, slotsOf, storedTextSql, textSql, withFieldsOfMessages } from "./field-text.ts";
import { keyedHashSql } from "./keyed-hash.ts";
import { keyTextsSql, rejectTextsSql } from "./loose-texts.ts";

/** Rules, and a relation with the `hash` of each of their values. */
export interface Matcher {
  readonly rules: readonly ErasureRule[];
  readonly hashes: Relation;
}

/** Some of a stream's messages, in both of their forms. */
export interface Searched {
  /** The accepted records, with today's columns and their positions. */
  readonly rows: Relation;
  /** Those that are kept as they came. */
  readonly messages: Relation | undefined;
}

export async function matcherOf(task: ReadTask, { rules, file }: ErasedValues): Promise<Matcher> {
  return { rules, hashes: parquet(await task.localPaths([file])) };
}

/** A table of the positions of the messages that have an erased value, each once, with the `hashes` that it matched. */
export async function findErased(
  task: SqlTask,
  stream: StreamSpec,
  { rules, hashes }: Matcher,
  searched: Searched,
): Promise<Table> {
  const found: Relation[] = [];
  for (const rule of rules) {
    const { stored, storedLists, parsed } = await readFields(task, stream, rule.fields, searched);
    const texts = [
      ...(stored ? [stored] : []),
      ...(storedLists ? [eachItem(storedLists)] : []),
      ...(parsed ? await textsOfMessages(task, rule, parsed, searched.rows) : []),
    ];
    if (texts.length === 0) continue;
    // A value is in many messages, and is hashed once.
    const { name } = await task.sql.table(`(FROM ${unionAll(texts)} WHERE _hashed IS NOT NULL)`);
    const hashed = `(SELECT _hashed, ${keyedHashSql(rule.secret, "_hashed")} AS hash FROM (SELECT DISTINCT _hashed FROM ${name}))`;
    found.push(`(FROM ${name} JOIN (FROM ${hashed} SEMI JOIN ${hashes} USING (hash)) USING (_hashed))`);
  }
  const none = `(SELECT ${positions}, NULL::VARCHAR AS hash FROM ${searched.rows} LIMIT 0)`;
  return task.sql.table(`(SELECT ${positions}, list(hash) AS hashes FROM ${unionAll([none, ...found])} GROUP BY ALL)`);
}

/** Messages with their positions. `_hashed` is the text of the rule's fields, and `_items` those of a list in its field. */
interface FieldTexts {
  /** The records whose columns have the fields. */
  readonly stored: Relation | undefined;
  /** The records whose columns have such a list. */
  readonly storedLists: Relation | undefined;
  /** The messages that are not in `stored`, as they came and as `messageTexts` gives them. `_hashed` is null if a field can't be read. */
  readonly parsed: Relation | undefined;
}

/** Takes a rule's fields from a record's columns where it can, since that saves parsing the message. */
async function readFields(
  task: SqlTask,
  stream: StreamSpec,
  fields: readonly ErasedField[],
  { rows, messages }: Searched,
): Promise<FieldTexts> {
  const text = storedTextSql(declaredColumns(stream), fields);
  const stored = text && `(SELECT ${positions}, ${text} AS _hashed FROM ${rows} WHERE _hashed IS NOT NULL)`;
  const storedItems = storedItemsSql(declaredColumns(stream), fields);
  const storedLists = storedItems && `(SELECT ${positions}, ${storedItems} AS _items FROM ${rows})`;
  const others = messages && stored ? await messagesBeside(task, messages, stored) : messages;
  if (!others) return { stored, storedLists, parsed: undefined };
  const texts = await messageTexts(task, withColumns(stream, slotsOf(fields)), others);
  const read = `(SELECT ${positions}, key, value, headers, ${texts(false)})`;
  const listed = listedField(fields);
  const items = listed
    ? `CASE WHEN _hashed IS NULL THEN ${itemsSql(listed.type, jsonSlotOf(0))} END`
    : "NULL::VARCHAR[]";
  const plain = `(SELECT *, ${textSql(fields)} AS _hashed FROM ${withFieldsOfMessages(fields, read)})`;
  return { stored, storedLists, parsed: `(SELECT *, ${items} AS _items FROM ${plain})` };
}

function eachItem(lists: Relation): Relation {
  return `(SELECT ${positions}, unnest(_items) AS _hashed FROM ${lists})`;
}

/**
 * The position and `_hashed` of each message in which some fields can be read. A list gives a row that `_is_item` for each
 * of its items. An empty one gives empty text, which is nobody's value.
 */
export async function textsIn(
  task: SqlTask,
  stream: StreamSpec,
  fields: readonly ErasedField[],
  searched: Searched,
): Promise<Relation> {
  const { stored, storedLists, parsed } = await readFields(task, stream, fields, searched);
  const columns = `${positions}, NULL::VARCHAR AS _hashed, false AS _is_item`;
  const all = [`(SELECT ${columns} FROM ${searched.rows} LIMIT 0)`];
  const items = "CASE WHEN len(_items) = 0 THEN [''] ELSE _items END";
  if (stored) all.push(`(SELECT ${positions}, _hashed, false AS _is_item FROM ${stored})`);
  if (storedLists) all.push(`(SELECT ${positions}, unnest(${items}) AS _hashed, true AS _is_item FROM ${storedLists})`);
  if (parsed) {
    const texts = `(SELECT ${positions}, coalesce(${items}, [_hashed]) AS _texts, _items IS NOT NULL AS _is_item FROM ${parsed})`;
    all.push(`(SELECT ${positions}, unnest(_texts) AS _hashed, _is_item FROM ${texts})`);
  }
  return `(FROM ${unionAll(all)} WHERE _hashed IS NOT NULL)`;
}

/** A format may leave out the fields that no column asks for. */
function withColumns(stream: StreamSpec, more: Schema): StreamSpec {
  const { columns, table } = stream;
  if (!table) return { ...stream, columns: { ...columns, ...more } };
  return { ...stream, table: { ...table, columns: { ...table.columns, ...more } } };
}

/** The messages that are not among some rows. Usually there are none, which is found without reading any message's bytes. */
async function messagesBeside({ sql }: SqlTask, messages: Relation, rows: Relation): Promise<Relation | undefined> {
  const others = await sql.table(`(SELECT ${positions} FROM ${messages} ANTI JOIN ${rows} USING (${positions}))`);
  return others.rows > 0 ? `(FROM ${messages} SEMI JOIN ${others.name} USING (${positions}))` : undefined;
}

/** Bytes as text, with a comma for each one that is not UTF-8. */
export function lossyTextSql(bytes: string): string {
  return `coalesce(try(decode(${bytes})), replace(decode(${bytes}, 'replace'), '?', ','))`;
}

/** A text has several times its size in words, so no message may give more than its start. */
function startOf(text: string): string {
  return `left(${text}, ${limits.looseTextLengthMax})`;
}

/** Each message's `_hashed`, or if its fields can't be read, each text that may be their value. */
async function textsOfMessages(
  { sql }: SqlTask,
  rule: ErasureRule,
  parsed: Relation,
  rows: Relation,
): Promise<Relation[]> {
  const isReject = "_hashed IS NULL AND _accepted IS NULL";
  const { name } = await sql.table(`(SELECT ${positions}, _hashed, _items,
    CASE WHEN _hashed IS NULL AND key IS NOT NULL THEN ${startOf(`coalesce(_key, ${lossyTextSql("key")})`)} END AS _loose_key,
    CASE WHEN ${isReject} THEN ${startOf(`coalesce(_text, ${lossyTextSql("value")})`)} END AS _loose_value,
    CASE WHEN ${isReject} THEN ${startOf(lossyTextSql("headers"))} END AS _loose_headers
    FROM ${parsed} LEFT JOIN (SELECT ${positions}, true AS _accepted FROM ${rows}) USING (${positions}))`);
  const hasText = "coalesce(_loose_value, _loose_headers) IS NOT NULL";
  // The patterns are slow to compile, and most reads need none of them.
  const [[keys, rejects] = []] = await sql.numbers(
    `SELECT count(_loose_key), count(*) FILTER (${hasText}) FROM ${name}`,
  );
  const listed = (texts: string, where: string): Relation =>
    `(SELECT ${positions}, unnest(${texts}) AS _hashed FROM ${name} WHERE ${where})`;
  return [
    `(SELECT ${positions}, _hashed FROM ${name})`,
    eachItem(name),
    ...(keys ? [listed(keyTextsSql(rule, "_loose_key"), "_loose_key IS NOT NULL")] : []),
    ...(rejects ? [listed(rejectTextsSql(rule, "_loose_value", "_loose_headers"), hasText)] : []),
  ];
}

/** A relation's rows that are at none of the positions found. */
export function without(relation: Relation, found: Table): Relation {
  return `(FROM ${relation} ANTI JOIN ${found.name} USING (${positions}))`;
}

/** A relation's rows that are at the positions found. */
export function among(relation: Relation, found: Table): Relation {
  return `(FROM ${relation} SEMI JOIN ${found.name} USING (${positions}))`;
}

export async function deleteFound({ sql }: SqlTask, table: Relation, found: Table): Promise<void> {
  if (found.rows > 0)
    await sql.run(`DELETE FROM ${table} WHERE (${positions}) IN (SELECT ${positions} FROM ${found.name})`);
}
