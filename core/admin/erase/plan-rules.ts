import { type ErasedField, type ErasureRule, erasedValuesOf } from "../../catalog/stream/erased-values.ts";
import { declaredColumns } from "../../plan/stream-spec.ts";
import type { Table } from "../../sql/session.ts";
import { ident, type Relation, unionAll } from "../../sql/text.ts";
import { columnOfField, storedTextSql } from "../../storage/erased/field-text.ts";
import { type Searched, textsIn } from "../../storage/erased/find-erased.ts";
import { keyedHashSql } from "../../storage/erased/keyed-hash.ts";
import { bareKeySql, isDistinctiveSql, takesWords } from "../../storage/erased/loose-texts.ts";
import { positions } from "../../storage/source/decode/decode-sql.ts";
import { checkExists } from "./check-field.ts";
import type { GivenValues } from "./given-values.ts";
import { resolveField, sameFields } from "./resolve-field.ts";
import { type Search, visitParts } from "./stream-parts.ts";

/** What an erasure would have a stream remember. */
export interface PlannedRules {
  readonly rules: readonly ErasureRule[];
  /** Each value's `hash`, and whether it `is_given` or is a key of a table that follows from one. */
  readonly hashes: Table;
}

/** Turns values into rules and hashes. It looks at the stream's messages only for what its declaration can't say. */
export async function planRules(search: Search, given: GivenValues, newSecret: () => string): Promise<PlannedRules> {
  const { task, snapshot, stream } = search;
  const known = erasedValuesOf(snapshot, stream.name)?.rules ?? [];
  const knownRule = (fields: readonly ErasedField[]): ErasureRule | undefined =>
    known.find((rule) => sameFields(rule.fields, fields));
  const ruleOf = (fields: readonly ErasedField[]): ErasureRule =>
    knownRule(fields) ?? {
      fields: fields.map(({ name, type }) => ({ name, type })),
      secret: newSecret(),
      isKeyed: false,
    };
  const hashesOf = ({ secret }: ErasureRule, texts: Relation, isGiven: boolean): Relation =>
    `(SELECT ${keyedHashSql(secret, "text")} AS hash, ${isGiven} AS is_given FROM ${texts})`;

  // An earlier erasure may have removed the last message that had the field.
  if (!knownRule(given.fields))
    for (const field of given.fields) if (!field.isDeclared) await checkExists(search, given, field);
  const plain = ruleOf(given.fields);
  const rule = { ...plain, isKeyed: plain.isKeyed || (await isKeyedBy(search, plain, given)) };
  const rules = [rule];
  const hashes = [hashesOf(rule, given.texts.name, true)];
  const keys = await keysOfRows(search, given);
  if (keys && keys.texts.rows > 0) {
    const byKey = ruleOf(keys.fields);
    rules.push(byKey);
    hashes.push(hashesOf(byKey, keys.texts.name, false));
  }
  return { rules, hashes: await task.sql.table(unionAll(hashes)) };
}

/** A few messages whose key and field agree may be chance. */
const keyEvidence = { valuesMin: 2, enough: 1000 };

/** Whether each message's key is the rule's field. Only then does a tombstone whose key is `42` belong to customer 42. */
async function isKeyedBy(search: Search, rule: ErasureRule, { texts }: GivenValues): Promise<boolean> {
  const { sql } = search.task;
  const short = `SELECT 1 FROM ${texts.name} WHERE NOT (${isDistinctiveSql("text")}) LIMIT 1`;
  if (!takesWords(rule) || (await sql.rows(short)).length === 0) return false;
  const seen = { agreeing: 0, differing: 0, values: 0 };
  const look = async (part: Searched): Promise<void> => {
    if (!part.messages) return;
    const keyed = `(SELECT ${positions}, ${bareKeySql("try(decode(key))")} AS bare FROM ${part.messages} WHERE key IS NOT NULL)`;
    const [[agreeing = 0, all = 0, values = 0] = []] =
      await sql.numbers(`SELECT count(*) FILTER (bare = _hashed), count(*),
      count(DISTINCT bare) FROM ${keyed} JOIN ${await textsIn(search.task, search.stream, rule.fields, part)} USING (${positions})`);
    seen.agreeing += agreeing;
    seen.differing += all - agreeing;
    seen.values += values;
  };
  await visitParts(search, look, () => seen.differing > 0 || seen.agreeing >= keyEvidence.enough);
  return seen.differing === 0 && seen.values >= keyEvidence.valuesMin;
}

/**
 * For a table: the keys of the rows whose latest value is one of those given. Such a row must lose every version, or an
 * older one would become current.
 */
async function keysOfRows(
  search: Search,
  given: GivenValues,
): Promise<{ fields: ErasedField[]; texts: Table } | undefined> {
  const { task, stream } = search;
  const keys = stream.table?.keys;
  if (!keys || given.fields.every((field) => keys.includes(columnOfField(stream, field) ?? ""))) return undefined;
  const fields = keys.toSorted().map((key) => resolveField(stream, key));
  const key = storedTextSql(declaredColumns(stream), fields);
  const order = `[epoch_us(${ident(stream.time)}), _offset]`;
  const latest = await task.sql.create(["text VARCHAR", "place BIGINT[]", "is_given BOOLEAN"]);
  await visitParts(search, async (part) => {
    const versions = `(SELECT ${key} AS text, ${order} AS place,
      bool_or(nfc_normalize(_hashed) IN (SELECT text FROM ${given.texts.name})) AS is_given
      FROM ${part.rows} JOIN ${await textsIn(task, stream, given.fields, part)} USING (${positions}) GROUP BY 1, 2)`;
    await task.sql.run(
      `INSERT INTO ${latest} SELECT text, max(place), arg_max(is_given, place) FROM ${versions} GROUP BY 1`,
    );
  });
  const texts = await task.sql.table(`(SELECT text FROM ${latest} GROUP BY 1 HAVING arg_max(is_given, place))`);
  return { fields, texts };
}
