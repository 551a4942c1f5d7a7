import assert from "node:assert/strict";
import type { Continuum, JoinRecord, Named } from "continuum-pipeline";
import { type Item, type LoggedRecord, UnspecifiedTie } from "../reference/items.ts";
import { type History, sourceNames } from "./histories.ts";
import { referenceTable } from "./tables.ts";
import { itemsOf, refusal, type Twin, type World } from "./twin.ts";

export const all = 1_000_000;

/** Sorted text, with floats rounded, so that two bags of rows compare. */
export function bag(values: readonly unknown[]): string[] {
  const tidy = (_: string, value: unknown): unknown => {
    if (typeof value === "number") return Number.isInteger(value) ? value : Number(value.toFixed(7));
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  return values.map((value) => JSON.stringify(value, tidy)).sort();
}

/** Reports print the beginning of time as the year 1. */
const printed = (time: number): string => new Date(Math.max(time, Date.parse("0001-01-01T00:00:00Z"))).toISOString();

/** Among a database's changes a tombstone has only the log's time, which must not move the frontier. */
export function showsProgress({ stream, change }: LoggedRecord): boolean {
  return change !== "tombstone" || !referenceTable(stream).isCaptured;
}

/** The reference's answer, or undefined if it hangs on an unspecified tie. */
export function evaluate(
  twin: Twin,
  records: readonly LoggedRecord[],
  { lateness, scale }: Pick<History, "lateness" | "scale">,
  advancedTo = -Infinity,
): { items: readonly Item[]; world: World } | undefined {
  const newest = (name: string): number =>
    Math.max(
      ...records
        .filter(({ stream }) => stream === name)
        .filter(showsProgress)
        .map(({ time }) => time),
    );
  const frontiers = Object.fromEntries(
    sourceNames.map((name) => [name, Math.max(newest(name) - lateness * scale[1], advancedTo)]),
  );
  const world: World = { records, frontiers, rejects: [], joins: new Map(), known: new Map() };
  try {
    return { items: itemsOf(twin, world), world };
  } catch (error) {
    if (!(error instanceof UnspecifiedTie)) throw error;
  }
}

/** The part of a reject's reason that the reference gives too. */
export function referenceReason(reason: string): string {
  if (/^The condition can't be computed: .* overflows/.test(reason)) return refusal("overflow").message;
  return /<.*>/.exec(reason)?.[0] ?? reason;
}

export async function expectRejects(app: Continuum, job: Named, world: World, when: string): Promise<void> {
  expectRejectsToBe(await app.rejects(job, { limit: all }), world, when);
}

export function expectRejectsToBe(
  { total, rejects }: Awaited<ReturnType<Continuum["rejects"]>>,
  world: World,
  when: string,
): void {
  const found = rejects.map((each) => ["time" in each && each.time, referenceReason(each.reason)]);
  assert.deepEqual(
    bag(found),
    bag(world.rejects.map((each) => [printed(each.time), each.reason])),
    `rejects in ${when}`,
  );
  assert.equal(total, rejects.length);
}

/** Gives the records that it compared. */
export async function expectJoinStates(
  app: Continuum,
  job: Named,
  { joins }: World,
  when: string,
): Promise<JoinRecord[]> {
  const listed = [
    ...((await app.joins(job, { limit: all })).records ?? []),
    ...((await app.joins(job, { limit: all, state: "matched" })).records ?? []),
  ];
  for (const [name, { exact, states }] of joins) {
    const blur = (state: string): string => (exact || state === "matched" ? state : "unmatched");
    const records = listed.filter((record) => record.join === name);
    assert.deepEqual(
      bag(records.map(({ side, time, key, state, reason }) => [side, time, key, blur(reason ?? state)])),
      bag(states.map(({ side, time, key, state }) => [side, printed(time), key, blur(state)])),
      `join ${name} in ${when}`,
    );
  }
  return listed;
}
