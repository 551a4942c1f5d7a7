import type { Session } from "../../sql/session.ts";
import { ident, type Relation } from "../../sql/text.ts";

/**
 * What is left of a string that has been through CSV. Many writers give a null and empty text alike, `query` puts a '
 * before a formula, and reading makes a line feed of every line end.
 */
export function asInCsv(text: string): string {
  const unguarded = `regexp_replace(${text}, '^''([-=+@\\t\\r\\n])', '\\1')`;
  return `nullif(regexp_replace(${unguarded}, '\\r{1,2}\\n|\\r', chr(10), 'g'), '')`;
}

/** A CSV's rows, with the job's own string in a column of the key wherever CSV may have changed that. */
export async function withJobStrings(
  sql: Session,
  rows: Relation,
  column: string,
  jobRows: Relation,
): Promise<Relation> {
  const name = ident(column);
  const mayHaveChanged = `${name} IS NULL OR ${name} = '' OR starts_with(${name}, '''') OR contains(${name}, chr(10))`;
  const written = await sql.table(`(SELECT DISTINCT ${name} AS _written FROM ${rows} WHERE ${mayHaveChanged})`);
  if (written.rows === 0) return rows;
  // If the job has several strings that CSV would make alike, the one that is just as written comes first.
  const meant = await sql.table(`(SELECT _written, true AS _isMeant,
      CASE WHEN count(_isOwn) = 0 THEN ${asInCsv("_written")}
        ELSE first(_own ORDER BY _own IS DISTINCT FROM _written, _own) END AS _meant
    FROM ${written.name} LEFT JOIN (SELECT DISTINCT ${name} AS _own, true AS _isOwn FROM ${jobRows})
    ON ${asInCsv("_own")} IS NOT DISTINCT FROM ${asInCsv("_written")} GROUP BY _written)`);
  return `(SELECT _rows.* REPLACE (CASE WHEN _isMeant THEN _meant ELSE ${name} END AS ${name})
    FROM ${rows} _rows LEFT JOIN ${meant.name} ON ${name} IS NOT DISTINCT FROM _written)`;
}
