import { groupQueries } from "./group-queries.ts";
import { joinQueries } from "./join-queries.ts";
import { rowQueries } from "./row-queries.ts";
import { windowQueries } from "./window-queries.ts";

const byNumber = ([a], [b]) => a.localeCompare(b, "en", { numeric: true });

/**
 * Each query three times: as a `flow` of our builder, in Flink SQL with the `columns` of its results, and in DuckDB's
 * SQL, which gives the right answer. `compared` lists the columns that must be equal.
 *
 * A query `reads` streams, and `looksUp` a table. It `isUpdating` if Flink revises its rows, and `holdsAll` if it has a
 * join that never lets a record go.
 */
export const queries = Object.fromEntries(
  Object.entries({ ...rowQueries, ...windowQueries, ...joinQueries, ...groupQueries }).sort(byNumber),
);
