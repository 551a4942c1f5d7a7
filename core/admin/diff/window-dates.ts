import { quote } from "../../sql/text.ts";
import type { Match } from "../import/match-columns.ts";
import type { DiffPlan } from "./plan-diff.ts";

// A script names a window by its day or its month, and means that day where the window is.

/** The zone of a column that holds midnights somewhere other than UTC, unless the user has named one. */
export function windowZoneOf({ identity, columns }: DiffPlan, name: string): string | undefined {
  const type = columns[name];
  const isUnzoned = identity.edges?.includes(name) && type?.kind === "timestamp" && type.zone === undefined;
  return isUnzoned && identity.dayZone !== "UTC" ? identity.dayZone : undefined;
}

/** Moves a time that was read as UTC to its window's zone, if its text is a date, or a midnight with no offset. */
export function inWindowZone(plan: DiffPlan, name: string, time: string, text: string): string {
  const zone = windowZoneOf(plan, name);
  if (!zone) return time;
  const type = plan.columns[name];
  const format = type?.kind === "timestamp" ? type.format : undefined;
  const isDateFormat = format !== undefined && !/%-?[HIzZTXc]/.test(format);
  const isLocalMidnight = [
    `regexp_full_match(${text}, '[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ]00:00(?::00(?:[.]0+)?)?)?')`,
    ...(isDateFormat ? [`try_strptime(${text}, ${quote(format)}) IS NOT NULL`] : []),
  ].join(" OR ");
  return `CASE WHEN ${isLocalMidnight} THEN timezone(${quote(zone)}, make_timestamp(epoch_us(${time}))) ELSE ${time} END`;
}

/** Reads a month, such as 2026-03, as its first day where it stands for the edge of a window. */
export function withFirstDay({ identity }: DiffPlan, match: Match): Match {
  const { name, field } = match;
  if (!identity.edges?.includes(name) || field.kind === "typed") return match;
  const isMonth = `regexp_full_match(${field.text}, '[0-9]{4}-[0-9]{2}')`;
  const day = `${field.text} || '-01'`;
  const text = `CASE WHEN ${isMonth} THEN ${day} ELSE ${field.text} END`;
  const value = field.kind === "json" ? `CASE WHEN ${isMonth} THEN to_json(${day}) ELSE ${field.value} END` : text;
  return { ...match, field: { ...field, text, value } };
}
