import { typeIn } from "../../base/schema/data-type.ts";
import { isGroupedByZone } from "../../operators/common/row-zones.ts";
import type { Grouping } from "../../operators/common/step-shapes.ts";
import { keepsPartner } from "../../operators/join/pairing.ts";
import { isComputed } from "../../operators/over/columns.ts";
import type { SelectStep } from "../../operators/select/step.ts";
import type { Step } from "../../operators/step.ts";

/** Which of a plan's columns say what a row is about, under the names that they have at its end. */
export interface RowIdentity {
  /** Its window's start and its group, or a table's key. Undefined if it has none, or has dropped some of them. */
  readonly key?: readonly string[] | undefined;
  /** Whether the plan makes sure that no two rows have the same key. */
  readonly isUnique?: boolean | undefined;
  /** The column that holds its event time. */
  readonly time?: string | undefined;
  /** The columns that hold its window's start and end. */
  readonly edges?: readonly string[] | undefined;
  /** The zone in which those are at midnight, for a calendar window of a day or more. */
  readonly dayZone?: string | undefined;
}

export function identityOf(step: Step): RowIdentity {
  switch (step.kind) {
    case "scan":
      return { time: step.stream.time };
    case "results":
      return identityOf(step.job.plan);
    case "mirror":
      return { key: step.keys.length > 0 ? step.keys : undefined, time: step.time };
    case "table":
      return { ...byName(step, step.input), key: step.keys, isUnique: true };
    case "aggregate": {
      const window = windowOf(step);
      return { ...window, key: window.time ? [window.time, ...endKey(step), ...step.keys] : step.keys, isUnique: true };
    }
    case "top":
      return step.window.kind === "own" ? identityOf(step.input) : windowOf(step);
    case "where":
    case "distinct":
      return identityOf(step.input);
    case "select":
      return renamed(identityOf(step.input), (name) => copyOf(step, name));
    case "call":
      return step.call.mode === "fold" || step.call.mode === "filter"
        ? identityOf(step.input)
        : byName(step, step.input);
    case "process":
      return { time: byName(step, step.input).time };
    case "over":
      return renamed(identityOf(step.input), (name) => (isComputed(step, name) ? undefined : name));
    case "unnest":
      return byName(step, step.input);
    case "join":
    case "lookup":
      // The rows that a full join makes of right records have nulls for all of the left's columns.
      if (step.type === "full") return {};
      return keepsPartner(step.type) ? byName(step, step.left) : identityOf(step.left);
    case "union":
      return step.inputs[0] ? byName(step, step.inputs[0]) : {};
  }
}

/** Two zones' windows can share a start and not an end. A group's own zone tells them apart as well as the end does. */
function endKey(step: Grouping): string[] {
  return step.window.kind !== "rowCalendar" || isGroupedByZone(step) ? [] : ["windowEnd"];
}

function windowOf({ window }: Grouping): RowIdentity {
  if (window.kind === "all") return {};
  const dayZone = window.kind === "calendar" && window.unit !== "hour" ? window.zone : undefined;
  return { time: "windowStart", edges: ["windowStart", "windowEnd"], dayZone };
}

/** The column of a `select` that is an input column as it was. One that keeps the name comes first. */
function copyOf({ values }: SelectStep, name: string): string | undefined {
  const copies = Object.entries(values).flatMap(([as, value]) =>
    value.kind === "column" && value.name === name ? [as] : [],
  );
  return copies.includes(name) ? name : copies[0];
}

/** For a step that may repeat or rewrite rows: a column that keeps its name and kind is taken to keep its meaning. */
function byName(step: Step, input: Step): RowIdentity {
  const kept = (name: string): string | undefined =>
    typeIn(step.columns, name)?.kind === typeIn(input.columns, name)?.kind ? name : undefined;
  return { ...renamed(identityOf(input), kept), isUnique: false };
}

function renamed(identity: RowIdentity, nameOf: (name: string) => string | undefined): RowIdentity {
  const all = (names: readonly string[]): string[] => names.flatMap((name) => nameOf(name) ?? []);
  const key = identity.key && all(identity.key);
  return {
    ...identity,
    key: key?.length === identity.key?.length ? key : undefined,
    time: identity.time && nameOf(identity.time),
    edges: all(identity.edges ?? []),
  };
}
