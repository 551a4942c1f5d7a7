import { allTime, type Ranges, until } from "../../base/time/ranges.ts";
import type { TableSpec } from "../../plan/stream-spec.ts";
import { snapshotsFrom } from "../../plan/table-spec.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { ident, micros, names, partitionBy, quote, type Relation } from "../../sql/text.ts";

// The bulk form of the rules by which versions make a table's rows. `versions.ts` has the live form.

/**
 * A table's versions with all of their values, and `_goneFrom`: the time from which each one's row is removed, unless a
 * later version has replaced it by then. For a removal that is its own time.
 */
export function resolvedVersions(table: TableSpec, stored: Relation): Relation {
  const isRemoval = `_change IN ('tombstone', 'delete') OR ${table.deleted ? exprSql(table.deleted) : "false"}`;
  if (!table.isCaptured)
    return `(SELECT ${names(table.columns)}, _time, _id, CASE WHEN ${isRemoval} THEN _time END AS _goneFrom FROM ${stored})`;
  const truncates = `(SELECT list(struct_pack(ms := _time, id := _id)) AS _truncates FROM ${stored} WHERE _change = 'truncate')`;
  const firstLater = "list_min(list_filter(_truncates, lambda _t: _t > struct_pack(ms := _time, id := _id))).ms";
  const before = (value: string): string =>
    `last_value(CASE WHEN _change IS DISTINCT FROM 'tombstone' AND ${value} END IGNORE NULLS) OVER _earlier`;
  const values = Object.keys(table.columns).map((name) => {
    if (table.keys.includes(name)) return ident(name);
    const isUnchanged = `list_contains(_unchanged, ${quote(name)}) IS true`;
    const carried = before(`NOT ${isUnchanged} THEN struct_pack(v := ${ident(name)})`);
    return `CASE WHEN ${isUnchanged} THEN (${carried}).v ELSE ${ident(name)} END AS ${ident(name)}`;
  });
  const previous = before("true THEN struct_pack(id := _id, isDelete := _change IS NOT DISTINCT FROM 'delete')");
  // A tombstone has the log's time, which is later than that of the changes around it. So one that the log has before the
  // version that it seems to follow removes nothing. After a delete, it has nothing to add.
  const isVoid = `_change IS NOT DISTINCT FROM 'tombstone' AND (_previous.id > _id OR _previous.isDelete) IS true`;
  const versions = `(SELECT ${values}, _time, _id, _change, ${previous} AS _previous
    FROM ${withSnapshotsBackdated(table, stored)} WHERE _change IS DISTINCT FROM 'truncate'
    WINDOW _earlier AS (${partitionBy(table.keys)} ORDER BY _time, _id ROWS UNBOUNDED PRECEDING))`;
  return `(SELECT ${names(table.columns)}, _time, _id, CASE WHEN ${isRemoval} THEN _time ELSE ${firstLater} END AS _goneFrom
    FROM ${versions}, ${truncates} WHERE NOT (${isVoid}))`;
}

/** Stored versions, with a second copy of each row of a snapshot at `snapshotsFrom`. */
export function withSnapshotsBackdated({ isCaptured }: TableSpec, stored: Relation): Relation {
  if (!isCaptured) return stored;
  const from = micros(snapshotsFrom);
  const times = `CASE WHEN _change = 'snapshot' AND _time > ${from} THEN [${from}, _time] ELSE [_time] END`;
  return `(SELECT * REPLACE (unnest(${times}) AS _time) FROM ${stored})`;
}

/** A table's rows as they were at a time, in milliseconds. */
export function rowsAsOf(table: TableSpec, stored: Relation, time: number): Relation {
  const latest = `(FROM ${resolvedVersions(table, stored)} WHERE _time <= ${micros(time)}
    QUALIFY row_number() OVER (${partitionBy(table.keys)} ORDER BY _time DESC, _id DESC) = 1)`;
  return `(SELECT * EXCLUDE (_goneFrom) FROM ${latest} WHERE _goneFrom IS NULL OR _goneFrom > ${micros(time)})`;
}

/** The times of the versions that decide a table's rows at some times. A later snapshot can decide earlier rows. */
export function versionTimesFor({ isCaptured }: TableSpec, times: Ranges): Ranges {
  const last = times.at(-1);
  return last ? until(isCaptured ? allTime.to : last.to) : [];
}
