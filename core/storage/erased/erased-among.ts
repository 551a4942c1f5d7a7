import type { Schema } from "../../base/schema/data-type.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { erasedValuesOf } from "../../catalog/stream/erased-values.ts";
import { declaredColumns, type StreamSpec } from "../../plan/stream-spec.ts";
import type { Relation } from "../../sql/text.ts";
import type { ReadTask } from "../tasks/task.ts";
import { storedItemsSql } from "./field-items.ts";
import { storedFieldSql, storedTextSql } from "./field-text.ts";
import { matcherOf } from "./find-erased.ts";
import { keyedHashSql } from "./keyed-hash.ts";

/** The declared columns that any of a stream's erased values is compared with. */
export function erasedColumnsOf(snapshot: Snapshot, stream: StreamSpec): string[] {
  const fields = erasedValuesOf(snapshot, stream.name)?.rules.flatMap((rule) => rule.fields) ?? [];
  return Object.entries(declaredColumns(stream)).flatMap(([name, type]) =>
    fields.some((field) => storedFieldSql({ [name]: type }, field) ?? storedItemsSql({ [name]: type }, [field]))
      ? [name]
      : [],
  );
}

/** The rows that have an erased value, of a relation with some of a stream's columns. A rule that needs others is skipped. */
export async function erasedAmong(
  task: ReadTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  relation: Relation,
): Promise<Relation> {
  const values = erasedValuesOf(snapshot, stream.name);
  if (!values) return `(FROM ${relation} WHERE false)`;
  const names = (await task.sql.run(`FROM ${relation} LIMIT 0`)).columnNames();
  const columns: Schema = Object.fromEntries(
    Object.entries(declaredColumns(stream)).filter(([name]) => names.includes(name)),
  );
  const { rules, hashes } = await matcherOf(task, values);
  const tests = rules.flatMap(({ fields, secret }) => {
    const text = storedTextSql(columns, fields);
    const items = storedItemsSql(columns, fields);
    const isErased = (value: string): string => `${keyedHashSql(secret, value)} IN (SELECT hash FROM ${hashes})`;
    const erasedItems = `(SELECT coalesce(list(DISTINCT _text), []) FROM (SELECT unnest(${items}) AS _text FROM ${relation}) WHERE ${isErased("_text")})`;
    return [...(text ? [isErased(text)] : []), ...(items ? [`list_has_any(${items}, ${erasedItems})`] : [])];
  });
  return `(FROM ${relation} WHERE ${tests.join(" OR ") || "false"})`;
}
