import fc from "fast-check";
import type { Path } from "../core/paths.ts";

export const streamNames = ["a", "b"] as const;
export const tableNames = ["plain", "captured"] as const;
export const sourceNames = [...streamNames, ...tableNames] as const;
export const partitions = 3;

/** What a table's version is, if not a plain write. A list has the columns that a write leaves as they were. */
export type Change = "tombstone" | "delete" | "truncate" | "snapshot" | readonly ("u" | "v")[];

export type Arrival = readonly [
  stream: (typeof sourceNames)[number],
  partition: number,
  tick: number,
  k: string | null,
  v: number | null,
  change?: Change,
];

/** Something that happens to a project, and must change no result. */
export type Upset = "archive" | "trim" | "reopen" | "lose cache" | "wait" | readonly [rerunFrom: number, ticks: number];

/** Something that happens to the live operators' state, which is only a cache. */
export type StateUpset = "spill" | "evict" | "clear" | "age" | readonly [forgetFrom: number, ticks: number];

/** Records arrive, then come the `before` and `state` upsets, a run, and the `after` upsets. */
export interface Round {
  readonly arrivals: readonly Arrival[];
  readonly before?: readonly Upset[];
  readonly after?: readonly Upset[];
  readonly state?: readonly StateUpset[];
  /** How the records reach the results, in the play that mixes the paths. */
  readonly path?: Path;
}

export interface History {
  /** The time of tick 0, and the length of a tick, in milliseconds. */
  readonly scale: readonly [origin: number, tick: number];
  readonly lateness: number;
  /** Whether the live operators drop the state for any time that their latest push didn't need. */
  readonly isForgetful?: boolean;
  /** The engine's limits that are lowered. */
  readonly limits?: Readonly<Record<string, number>>;
  readonly rounds: readonly Round[];
}

const arrivals: fc.Arbitrary<Arrival> = fc.tuple(
  fc.constantFrom(...streamNames),
  fc.nat(partitions - 1),
  fc.oneof(fc.nat(30), fc.constantFrom(9, 10, 20)),
  fc.constantFrom("x", "x", "x", "y", "y", null),
  fc.option(fc.integer({ min: -2, max: 6 }), { freq: 8 }),
);

const upset = fc.oneof(
  { weight: 3, arbitrary: fc.constantFrom<Upset>("archive", "trim", "reopen", "lose cache", "wait") },
  { weight: 1, arbitrary: fc.tuple(fc.nat(30), fc.integer({ min: 1, max: 15 })) },
);
// Most rounds are quiet, since only a project that stays open keeps its operators' state.
const upsets = fc.oneof(
  { weight: 2, arbitrary: fc.constant([]) },
  { weight: 1, arbitrary: fc.array(upset, { maxLength: 2 }) },
);

const stateUpsets = fc.array(
  fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom<StateUpset>("spill", "spill", "spill", "evict", "clear", "age") },
    { weight: 1, arbitrary: fc.tuple(fc.nat(30), fc.integer({ min: 1, max: 15 })) },
  ),
  { maxLength: 2 },
);
const path = fc.noBias(fc.constantFrom<Path>("tick", "tick", "push", "push", "partials", "partials", "bulk"));

const round = fc.record(
  {
    arrivals: fc.array(arrivals, { minLength: 1, maxLength: 8 }),
    before: upsets,
    after: upsets,
    state: stateUpsets,
    path,
  },
  { noNullPrototype: true },
);

export const histories: fc.Arbitrary<History> = fc.record(
  {
    scale: fc.constantFrom<History["scale"]>(
      [0, 1000],
      [-15, 1],
      [-15_000, 1000],
      [Date.parse("2025-10-25T20:00:00Z"), 1_200_000],
      [Date.parse("2025-04-05T10:00:00Z"), 900_000],
    ),
    lateness: fc.constantFrom(0, 3),
    isForgetful: fc.boolean(),
    rounds: fc.array(round, { minLength: 1, maxLength: 6 }),
  },
  { noNullPrototype: true },
);

/** The same records, each moved forward just enough to be on time. */
export function madeOnTime(history: History): History {
  // A table has no version from before time 0.
  const newest = { a: 0, b: 0, plain: history.lateness, captured: history.lateness };
  const onTime = ([stream, partition, tick, k, v, change]: Arrival): Arrival => {
    const moved = newest[stream] - history.lateness + (tick % 7);
    newest[stream] = Math.max(newest[stream], moved);
    // A snapshot's row counts at time 0 too, and so is always late.
    return [stream, partition, moved, k, v, change === "snapshot" ? undefined : change];
  };
  return { ...history, rounds: history.rounds.map((each) => ({ ...each, arrivals: each.arrivals.map(onTime) })) };
}

export const onTimeHistories: fc.Arbitrary<History> = histories.map(madeOnTime);

const denseRound = fc.record(
  { arrivals: fc.array(fc.noBias(arrivals), { minLength: 4, maxLength: 8 }), state: fc.noBias(stateUpsets), path },
  { noNullPrototype: true },
);

/** Enough records, in enough runs of one open project, that most runs revise earlier rows. */
export const denseHistories: fc.Arbitrary<History> = fc
  .tuple(histories, fc.array(denseRound, { minLength: 5, maxLength: 5 }))
  .map(([history, rounds]) => ({
    ...history,
    rounds: rounds.map((each, at) => ({ ...each, before: at === 3 ? ["trim"] : [] })),
  }));

/** Most versions are plain writes, and few are truncates, each of which sends a job to bulk. */
export const changesOf: Record<(typeof tableNames)[number], readonly (Change | undefined)[]> = {
  plain: [undefined, undefined, undefined, "tombstone"],
  captured: [
    ...Array<undefined>(6),
    ...(["tombstone", "tombstone", "tombstone", "delete", "delete", "snapshot", "snapshot", "truncate"] as const),
    ...([["v"], ["v"], ["u"], ["u", "v"]] as const),
  ],
};

const versions = tableNames.map((name) =>
  fc
    .tuple(arrivals, fc.constantFrom(...changesOf[name]))
    .map(([[, partition, tick, k, v], change]): Arrival => [name, partition, tick, k, v, change]),
);

/** Adds versions of both tables to each round, and often lowers the limits of lookups and of a job's list of changes. */
export function withTables(streamHistories: fc.Arbitrary<History>): fc.Arbitrary<History> {
  const added = fc.array(fc.noBias(fc.array(fc.oneof(...versions), { maxLength: 8 })), { minLength: 6, maxLength: 6 });
  const limits = fc.constantFrom<History["limits"]>(
    {},
    { lookupVersions: 1, lookupLookBackMs: 0, resultChangesMax: 1 },
    { lookupVersions: 1, lookupLookBackMs: 0, resultChangesMax: 2 },
    { lookupVersions: 2, lookupLookBackMs: 3000, resultChangesMax: 3 },
  );
  return fc.tuple(streamHistories, added, fc.noBias(limits)).map(([history, added, limits]) => ({
    ...history,
    // Neither a log's timestamp nor the time of a change can be before 1970.
    scale: [Math.max(history.scale[0], 0), history.scale[1]],
    limits,
    rounds: history.rounds.map((each, at) => ({ ...each, arrivals: [...each.arrivals, ...(added[at] ?? [])] })),
  }));
}
