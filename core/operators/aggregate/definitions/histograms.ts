import { plain } from "../../../plan/expressions/expr-node.ts";
import type { Relation } from "../../../sql/text.ts";
import { type CarriedPartial, carriedList, concatenated, type PartialColumn } from "./definition.ts";

// A histogram says how many values fell in each bucket. As a partial it is a list of entries, one for each bucket that
// has any. An entry is one BIGINT, which is small and quick to sort: 19 bits for the bucket, and then 44 for its count.

const countBits = 44;

export function histogramEntrySql(bucket: string, count: string): string {
  return `((${bucket})::BIGINT << ${countBits} | (${count})::BIGINT)`;
}

export function bucketOfEntry(entry: string): string {
  return `(${entry} >> ${countBits})`;
}

export function countOfEntry(entry: string): string {
  return `(${entry} & ${2 ** countBits - 1})`;
}

/** `bucket` is SQL for a row's bucket, or for null if the row has no value. */
export function histogramColumn(bucket: string): PartialColumn {
  return {
    make: `list_transform(map_entries(histogram(${bucket})), lambda _e: ${histogramEntrySql("_e.key", "_e.value")})`,
    merge: concatenated,
    compact(column, groups, partials) {
      const entries = summedEntries(groups, `(SELECT ${[...groups, `unnest(${column}) AS _value`]} FROM ${partials})`);
      return `(SELECT ${[...groups, `list(_value) AS ${column}`]} FROM ${entries} GROUP BY ALL HAVING count(*) > 0)`;
    },
  };
}

/** Adds up rows whose `_value` is an entry, leaving one for each group and bucket. */
export function summedEntries(groups: readonly string[], entries: Relation): Relation {
  const bucket = bucketOfEntry("_value");
  const sum = histogramEntrySql(bucket, `sum(${countOfEntry("_value")})`);
  return `(SELECT ${[...groups, `${sum} AS _value`]} FROM ${entries} GROUP BY ${[...groups, bucket]})`;
}

/** Carries a histogram as two lists: its buckets in order, and their counts. */
export function carriedHistogram(entries: string): CarriedPartial[] {
  return [bucketOfEntry("_e"), countOfEntry("_e")].map((part) =>
    carriedList(`list_transform(list_sort(${entries}), lambda _e: ${part})`, plain("int")),
  );
}
