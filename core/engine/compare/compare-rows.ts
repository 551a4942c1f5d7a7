import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Session, Table } from "../../sql/session.ts";
import { countChanges, countLabels } from "./count-changes.ts";
import { allChanges, listChanges } from "./list-changes.ts";
import { pairRows, type Sides } from "./pair-rows.ts";
import type { Comparison, ListingOptions, RowChange } from "./reports.ts";

/** For a caller to use before long work. */
export function checkListing({ limit }: Pick<ListingOptions, "limit">): void {
  if (limit !== undefined && !(Number.isSafeInteger(limit) && limit >= 0))
    throw invalid(`The limit is ${limit}.`, "Give a whole number.");
}

/**
 * Counts and lists the differences between two sets of rows. Each side is read once, and only the rows that are listed
 * reach JavaScript. `byLabel` counts the differences by the text of `sides.label`, which `Change` declares as a field.
 */
export async function compareRows<Change extends RowChange = RowChange>(
  sql: Session,
  sides: Sides,
  listing: ListingOptions<Change>,
): Promise<{ comparison: Comparison<Change>; byLabel: Record<string, number> }> {
  checkListing(listing);
  return reportPairs(sql, await pairRows(sql, sides), sides, listing);
}

/** The same, from what `pairRows` gave. */
export async function reportPairs<Change extends RowChange>(
  sql: Session,
  pairs: Table,
  sides: Sides,
  { limit = limits.changesListedDefault, onChanges }: ListingOptions<Change>,
): Promise<{ comparison: Comparison<Change>; byLabel: Record<string, number> }> {
  const counts = await countChanges(sql, pairs, sides);
  const batches: Change[][] = [];
  for await (const batch of listChanges<Change>(sql, pairs, sides, limit)) batches.push(batch);
  await onChanges?.(allChanges(sql, pairs, sides));
  return {
    comparison: { ...counts, rows: batches.flat(), truncated: pairs.rows > limit },
    byLabel: sides.label ? await countLabels(sql, pairs) : {},
  };
}
