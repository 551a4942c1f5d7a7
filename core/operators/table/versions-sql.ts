import { allTime, type Ranges, until } from "../../base/time/ranges.ts";
import type { TableSpec } from "../../plan/stream-spec.ts";
import { snapshotsFrom } from "../../plan/table-spec.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { ident, micros, names, partitionBy, quote, type Relation } from "../../sql/text.ts";
import { isWriteOrDeleteSql } from "../../storage/whole-versions.ts";

// The bulk form of the rules by which versions make a table's rows. `versions.ts` has the live form.

/**
 * A table's versions with all of their values, and `_goneFrom`: the time from which each one's row is removed, unless a
 * later version has replaced it by then. For a removal that is its own time.
 */
export function resolvedVersions(table: TableSpec, stored: Relation): Relation {
  const isRemoval = `_change IN ('tombstone', 'delete') OR ${table.deleted ? exprSql(table.deleted) : "false"}`;
  if (!table.isCaptured)
    return `(SELECT ${names(table.columns)}, _time, _id, CASE WHEN ${isRemoval} THEN _time END AS _goneFrom FROM ${stored})`;
  const place = "struct_pack(ms := _time, id := _id)";
  const truncates = `(SELECT list(${place}) AS _truncates FROM ${stored} WHERE _change = 'truncate')`;
  const withTruncates = `(SELECT * EXCLUDE (_truncates), list_min(list_filter(_truncates, lambda _t: _t > ${place})) AS _nextTruncate
    FROM ${withoutVoidSnapshots(table, stored)}, ${truncates})`;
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
  // A key starts afresh after each truncate.
  const versions = `(SELECT ${values}, _time, _id, _change, _nextTruncate, ${previous} AS _previous FROM ${withTruncates}
    WINDOW _earlier AS (${partitionBy([...table.keys, "_nextTruncate"])} ORDER BY _time, _id ROWS UNBOUNDED PRECEDING))`;
  return `(SELECT ${names(table.columns)}, _time, _id, CASE WHEN ${isRemoval} THEN _time ELSE _nextTruncate.ms END AS _goneFrom
    FROM ${versions} WHERE NOT (${isVoid}))`;
}

/**
 * The versions of each key, without those of snapshots that would hide a better one. A snapshot is dated some time after
 * the moment that it shows, so a change that the log has after its row outranks it even with an earlier time. And only a
 * key's first version is worth backdating.
 */
function withoutVoidSnapshots(table: TableSpec, stored: Relation): Relation {
  const isVoid = `CASE _change WHEN 'backdated' THEN row_number() OVER _earlier > 1
    WHEN 'snapshot' THEN last_value(CASE WHEN ${isWriteOrDeleteSql} THEN _id END IGNORE NULLS) OVER _earlier > _id END`;
  return `(FROM ${withSnapshotsBackdated(table, stored)} WHERE _change IS DISTINCT FROM 'truncate'
    WINDOW _earlier AS (${partitionBy(table.keys)} ORDER BY _time, _id ROWS UNBOUNDED PRECEDING)
    QUALIFY (${isVoid}) IS NOT true)`;
}

/** Stored versions, with a "backdated" copy of each row of a snapshot at `snapshotsFrom`. */
export function withSnapshotsBackdated({ isCaptured }: TableSpec, stored: Relation): Relation {
  if (!isCaptured) return stored;
  const from = micros(snapshotsFrom);
  const withCopy = (column: string, inCopy: string): string =>
    `unnest(CASE WHEN _change = 'snapshot' AND _time > ${from} THEN [${inCopy}, ${column}] ELSE [${column}] END) AS ${column}`;
  return `(SELECT * REPLACE (${withCopy("_time", `${from}`)}, ${withCopy("_change", "'backdated'")}) FROM ${stored})`;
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
