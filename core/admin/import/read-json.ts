import { statSync } from "node:fs";
import { invalid, isKind } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Session } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";
import { fieldAt } from "../../storage/source/decode/decode-value.ts";
import { fewAtATime } from "./few-at-a-time.ts";
import { linesOf, literalPath } from "./read-lines.ts";
import { engineDetail } from "./reading-errors.ts";
import { type FileField, type Records, sliceOfTable } from "./records.ts";

/** One value on each line, one array of them, or objects that each spread over several lines. */
export type JsonLayout = "lines" | "array" | "unstructured";

export function jsonLayoutOf(name: string, head: string): JsonLayout | undefined {
  if (/^\s*\[\s*[{\]]/.test(head)) return "array";
  if (/^\s*\{ *\n\s*"/.test(head)) return "unstructured";
  return /^\s*\{\s*["}]/.test(head) || /\.(jsonl?|ndjson)(\.gz)?$/i.test(name) ? "lines" : undefined;
}

export async function readJson(sql: Session, path: string, layout: JsonLayout): Promise<Records> {
  const texts =
    layout === "lines"
      ? `(FROM ${linesOf(path)} WHERE NOT regexp_full_match(_text, '\\s*'))`
      : `(SELECT ordinality AS _line, json::VARCHAR AS _text FROM read_json_objects(${literalPath(path)},
          format = '${layout}', hive_partitioning = false, maximum_object_size = ${limits.recordBytesMax}) WITH ORDINALITY)`;
  const table = await sql
    .table(`(SELECT *, coalesce(try(json_type(_text)) = 'OBJECT', false) AS _isObject FROM ${texts})`)
    .catch((error: unknown) => {
      const detail = isKind(error, "invalid") ? engineDetail(error) : undefined;
      if (detail === undefined) throw error;
      throw invalid(`Its JSON can't be read: ${detail}.`, "Mend it, or write one object on each line.");
    });
  const object = "(CASE WHEN _isObject THEN _text END)";
  const recordBytes = statSync(path).size / Math.max(table.rows, 1);
  const all = fewAtATime(sliceOfTable(table.name)(0, table.rows), table.rows, recordBytes);
  const names = await namesIn(sql, `(SELECT ${object} AS j FROM ${all})`, 10 * limits.columnsMax);
  const fields = names.map((name): FileField => {
    const { text, json } = fieldAt(object, [name]);
    return { name, value: json, text, kind: "json" };
  });
  return {
    count: table.rows,
    unit: layout === "lines" ? "line" : "record",
    fields,
    slice: sliceOfTable(table.name),
    original: { text: "_text", object },
    notes: [],
  };
}

/** The names in some JSON objects, in the order in which they are written. */
export async function namesIn(sql: Session, objects: Relation, limit: number): Promise<string[]> {
  const rows = await sql.rows(`SELECT name FROM (SELECT unnest(names) AS name, generate_subscripts(names, 1) AS place
    FROM (SELECT json_keys(j) AS names FROM ${objects})) GROUP BY name ORDER BY min(place), name LIMIT ${limit}`);
  return rows.map(([name]) => String(name));
}
