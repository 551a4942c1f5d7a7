import type { Expr, Flow, Job } from "continuum-pipeline";
import type { Item, LoggedRecord, Reject, Row } from "../reference/items.ts";
import type { JoinState } from "../reference/join.ts";

/** The columns that every generated flow has. It may have more. */
export interface Pair {
  k: string | null;
  v: number | null;
}

/** One evaluation of the reference: its input, and what it finds beside rows. */
export interface World {
  readonly records: readonly LoggedRecord[];
  readonly frontiers: Readonly<Record<string, number>>;
  readonly rejects: Reject[];
  /** `exact` unless a side has windows, whose frontier depends on how cautious the engine is. */
  readonly joins: Map<string, { readonly exact: boolean; readonly states: readonly JoinState[] }>;
  readonly known: Map<Twin, readonly Item[]>;
}

/** A flow for the engine, and the same for the reference. */
export interface Twin {
  readonly flow: Flow<Pair>;
  readonly evaluate: (world: World) => readonly Item[];
  /** The time before which its rows are settled, or NaN if it has windows. */
  readonly frontier: (world: World) => number;
  /** The paths of its whole numbers. */
  readonly fields: readonly (readonly string[])[];
  readonly framed: boolean;
  /** Some of its rows cover all time, so no window can hold them. */
  readonly timeless: boolean;
}

/** A job, and the twin of its flow. */
export interface JobTwin {
  readonly job: Job<Pair>;
  readonly twin: Twin;
}

/** A shared flow is evaluated once, so its rejects count once. */
export function itemsOf(twin: Twin, world: World): readonly Item[] {
  const items = world.known.get(twin) ?? twin.evaluate(world);
  world.known.set(twin, items);
  return items;
}

export interface Field {
  readonly of: (row: object) => number | null;
  readonly ref: (row: object) => Expr<number | null>;
}

export function fieldOf(twin: Twin, choice = 0): Field {
  const path = twin.fields.at(-1 - (choice % twin.fields.length)) ?? [];
  const follow = (row: object): unknown => path.reduce<unknown>((at, name) => (at as Row | null)?.[name] ?? null, row);
  return { of: follow as Field["of"], ref: follow as Field["ref"] };
}

/** The message says which step refused which record. */
export function refusal(step: string, ...values: unknown[]): RangeError {
  return new RangeError(`<${step} ${values.map(String).join(" ")}>`);
}

/** A chain of self-joins squares its rows at each step, and the reference is too naive to follow for long. */
export class TooLarge extends Error {}
