import { calendarGrainMs } from "../../base/time/zone-offsets.ts";
import { stepNumber, stepStart } from "../../sql/floor-to.ts";
import type { Session } from "../../sql/session.ts";
import { ident, keyText, type Relation, unionAll } from "../../sql/text.ts";
import { assignSessions, assignWindows, windowColumns } from "../common/evaluation/windows.ts";
import { groupIdSql, windowKeys } from "../common/row-zones.ts";
import { countColumn } from "./definitions/counts.ts";
import type { PartialColumn } from "./definitions/definition.ts";
import { definitionOf } from "./definitions/table.ts";
import type { AggregateNode } from "./functions.ts";
import type { AggregateStep } from "./step.ts";

// A partial aggregate, or partial, sums up some of a group's rows in a form that can be merged with others. For `avg` it
// is a sum and a count. Rows are made into partials, partials are merged, and the merged ones are finished into results.

/** The columns of a step's partials, by name. `_rows` counts the group's rows, so that an emptied group can be dropped. */
export function partialColumnsOf(step: AggregateStep): [string, PartialColumn][] {
  const own = Object.values(step.aggregates).flatMap(namedColumns);
  return [["_rows", countColumn("")], ...own];
}

function namedColumns(aggregate: AggregateNode, at: number): [string, PartialColumn][] {
  const { columns } = definitionOf(aggregate).sql(aggregate);
  return columns.map((column, index) => [`_p${at}_${index}`, column]);
}

/** The names of one aggregate's partial columns. `at` is its place among the step's aggregates. */
export function partialNames(aggregate: AggregateNode, at: number): string[] {
  return namedColumns(aggregate, at).map(([name]) => name);
}

/** Partials for each group and each value of the `frame` expressions, which are named by their keys. `others` are more aggregates. */
function makePartials(
  step: AggregateStep,
  rows: Relation,
  frame: Readonly<Record<string, string>>,
  others: readonly string[] = [],
): Relation {
  const groups = [...Object.entries(frame).map(([name, value]) => `${value} AS ${name}`), ...step.keys.map(ident)];
  const partials = partialColumnsOf(step).map(([name, partial]) => `${partial.make} AS ${name}`);
  return `(SELECT ${[...groups, ...partials, ...others]} FROM ${rows} GROUP BY ${groups.map((_, at) => at + 1)})`;
}

/** Merges partials into one row for each window and group. */
export function mergePartials(step: AggregateStep, partials: Relation): Relation {
  const groups = ["_start", "_end", ...step.keys.map(ident)];
  const merged = partialColumnsOf(step).map(([name, partial]) => `${partial.merge(name)} AS ${name}`);
  return `(SELECT ${[...groups, ...merged]} FROM ${compacted(step, groups, partials)} GROUP BY ${groups})`;
}

/** Readies partials for their columns' `merge`. Each column that has a `compact` moves to rows of its own. */
export function compacted(step: AggregateStep, groups: readonly string[], partials: Relation): Relation {
  const columns = partialColumnsOf(step).filter(([, { compact }]) => compact);
  if (columns.length === 0) return partials;
  const others = `(SELECT * EXCLUDE (${columns.map(([name]) => name)}) FROM _partials)`;
  const own = columns.flatMap(([name, { compact }]) => compact?.(name, groups, "_partials") ?? []);
  return `(WITH _partials AS MATERIALIZED (FROM ${partials}) FROM ${unionAll([others, ...own])})`;
}

/** Gives partials the `_time` and `_id` of the rows that they become. */
export function identifyPartials(step: AggregateStep, partials: Relation): Relation {
  const id = groupIdSql(step.window, keyText(step.columns, step.keys));
  return `(SELECT *, _start AS _time, ${id} AS _id FROM ${partials})`;
}

/** Turns merged partials into the step's rows. */
export function finishPartials(step: AggregateStep, partials: Relation): Relation {
  const frame = step.window.kind === "all" ? [] : windowColumns;
  const values = Object.entries(step.aggregates).map(([name, aggregate], at) => {
    const { finish } = definitionOf(aggregate).sql(aggregate);
    return `${finish(partialNames(aggregate, at))} AS ${ident(name)}`;
  });
  return `(SELECT ${[...frame, ...step.keys.map(ident), ...values, "_time", "_id"]} FROM ${partials})`;
}

/**
 * An aggregate's partials for each window and group. Records are first reduced to panes, the longest stretches that no
 * window's edge cuts, so that overlapping windows copy a pane's partials and not its records.
 */
export async function windowPartials(sql: Session, step: AggregateStep, rows: Relation): Promise<Relation> {
  const { window } = step;
  if (window.kind === "session") return sessionPartials(step, window.gapMs, rows);
  if (window.kind === "own") {
    return makePartials(step, await assignWindows(sql, step, rows, "_time"), { _start: "_start", _end: "_end" });
  }
  const paneMs = window.kind === "fixed" ? commonDivisor(window.widthMs, window.stepMs) : calendarGrainMs;
  const byPane = { ...step, keys: [...step.keys, ...windowKeys(window)] };
  const panes =
    window.kind === "all"
      ? makePartials(byPane, rows, { _pane: "0" })
      : `(SELECT * REPLACE (${stepStart("_pane", paneMs)} AS _pane)
        FROM ${makePartials(byPane, rows, { _pane: stepNumber("_time", paneMs) })})`;
  const windowed = `(SELECT * EXCLUDE (_pane) FROM ${await assignWindows(sql, step, panes, "_pane")})`;
  const isOnePane = window.kind === "all" || (window.kind === "fixed" && window.widthMs === paneMs);
  return isOnePane ? windowed : mergePartials(step, windowed);
}

/** A group's rows in a pane as wide as the gap are all in one session, so only the panes need sorting. */
function sessionPartials(step: AggregateStep, gapMs: number, rows: Relation): Relation {
  const ends = ["min(_time) AS _first", "max(_time) AS _last"];
  const panes = makePartials(step, rows, { _pane: stepNumber("_time", gapMs) }, ends);
  return mergePartials(step, assignSessions(gapMs, step.keys, panes, "_first", "_last"));
}

function commonDivisor(a: number, b: number): number {
  return b === 0 ? a : commonDivisor(b, a % b);
}
