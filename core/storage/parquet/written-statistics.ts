import type { DuckDBMapValue, DuckDBValue } from "@duckdb/node-api";
import { ident } from "../../sql/text.ts";

/**
 * A column's least and greatest value, as text, from the `column_statistics` of a COPY with RETURN_STATS. Undefined if it
 * has only nulls, or a value so long that DuckDB has cut it short.
 */
export function writtenBounds(statistics: DuckDBValue | undefined, column: string) {
  const ofColumn = valueIn(statistics, ident(column));
  const [least, greatest] = ["min", "max"].map((bound) =>
    valueIn(ofColumn, `${bound}_is_exact`) === "false" ? undefined : valueIn(ofColumn, bound),
  );
  return typeof least === "string" && typeof greatest === "string" ? { least, greatest } : undefined;
}

function valueIn(map: DuckDBValue | undefined, key: string): DuckDBValue | undefined {
  return (map as DuckDBMapValue | null | undefined)?.entries.find((entry) => entry.key === key)?.value;
}
