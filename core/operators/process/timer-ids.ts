import { sortableText } from "../../base/live/values.ts";
import { remembered } from "../../base/remembered.ts";
import { timerStepsOf } from "../common/analysis/tree.ts";
import type { ProcessStep } from "./step.ts";
import { nameText, type PendingTimer, roundText, timeText } from "./timer-entries.ts";

// Calls and rows of one time are ordered by id. A timer's rows have ids that begin with `~`, which puts them after those of
// records. They can be the records of a later step, so the id of a timer's call has a second `~`, which no row's id has.

const callPrefix = "~~";

/** The call of a record that has waited for the horizon is a timer's, but its rows have the ids of the record's own. */
const waitedPrefix = `${callPrefix}!`;

/** The rows of a later step's timers come after those that it makes of an earlier step's. */
const depthText = remembered((step: ProcessStep): string => sortableText(timerStepsOf(step).length));

export function timerCallId(step: ProcessStep, key: string, { due, round, name, record }: PendingTimer): string {
  if (record) return waitedPrefix + name;
  return `${callPrefix}${depthText(step)}${key}${timeText(due)}:${roundText(round)}${nameText(name)}`;
}

export function isTimerCall(id: string): boolean {
  return id.startsWith(callPrefix);
}

export const isTimerCallSql = `starts_with(_id, '${callPrefix}')`;

/** What the ids of a call's rows begin with. */
export function rowIdOf(callId: string): string {
  if (callId.startsWith(waitedPrefix)) return callId.slice(waitedPrefix.length);
  return isTimerCall(callId) ? callId.slice(1) : callId;
}

export const rowIdSql = `CASE WHEN starts_with(_id, '${waitedPrefix}') THEN _id[${waitedPrefix.length + 1}:]
  WHEN ${isTimerCallSql} THEN _id[2:] ELSE _id END`;
