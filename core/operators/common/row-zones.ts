import { assert } from "../../base/errors.ts";
import { calendarWindowAt } from "../../base/time/calendar.ts";
import type { Range } from "../../base/time/ranges.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import type { StepWindow } from "../../plan/windows.ts";
import type { Step } from "../step.ts";
import type { ExtendInput } from "./analysis/hoist.ts";
import { unusedName } from "./analysis/hoist.ts";
import type { Grouping } from "./step-shapes.ts";

// What `aggregate` and `top` share for a calendar whose zone comes from each row.

/** The expression for each row's zone, if the window has one. */
export function zoneExpressions(window: StepWindow): ExprNode[] {
  return window.kind === "rowCalendar" ? [window.zone] : [];
}

/** Computes a step's zone in its input, beside its other `hoisted` columns, so that an unknown one is a reject there. */
export function withHoisted<S extends Grouping>(
  step: S,
  hoisted: Readonly<Record<string, ExprNode>>,
  extendInput: ExtendInput,
): S {
  const { window } = step;
  if (window.kind !== "rowCalendar")
    return Object.keys(hoisted).length === 0 ? step : { ...step, input: extendInput(hoisted) };
  const column = unusedName(step.input.columns, "zone of the window");
  const input = extendInput({ [column]: window.zone, ...hoisted });
  return { ...step, input, window: { ...window, zone: columnNode(input.columns, column) } };
}

/** The input's column that has each row's zone, in a plan that is ready to run. */
export function zoneColumnOf({ zone }: Extract<StepWindow, { kind: "rowCalendar" }>): string {
  assert(zone.kind === "column", "a window's zone has been hoisted");
  return zone.name;
}

/** How long a step's windows are, if each row has its own zone, going by the one that starts 1970. Otherwise zero. */
export function rowCalendarMs(step: Step): number {
  if (!("window" in step) || step.window.kind !== "rowCalendar") return 0;
  return calendarWindowAt(0, step.window.unit, "UTC").to;
}

/** Whether a step's zone is simply one of its keys, so that each group has only one. */
export function isGroupedByZone({ window, input, keys }: Grouping): boolean {
  if (window.kind !== "rowCalendar") return false;
  const zone = window.zone.kind === "column" && input.kind === "select" ? input.values[window.zone.name] : window.zone;
  const [text] = zone?.kind === "call" ? zone.args : [];
  return text?.kind === "column" && keys.includes(text.name);
}

/** The input's columns that a row's window depends on, beside its time. */
export function windowKeys(window: StepWindow): string[] {
  return window.kind === "rowCalendar" ? [zoneColumnOf(window)] : [];
}

/**
 * Names a window and group, and is the id of an aggregate's row. Two zones' windows can share a start and not an end, so
 * their ids have the end too. It goes last, so that groups still sort by their keys.
 */
export function groupId(window: StepWindow, { from, to }: Range, key: string): string {
  if (window.kind === "all") return key;
  return window.kind === "rowCalendar" ? `${from}${key}${to}` : from + key;
}

/** The same in SQL, for a row with `_start` and `_end`. */
export function groupIdSql(window: StepWindow, key: string): string {
  if (window.kind === "all") return key;
  const id = `(_start // 1000)::VARCHAR || ${key}`;
  return window.kind === "rowCalendar" ? `${id} || (_end // 1000)::VARCHAR` : id;
}
