import fc from "fast-check";
import { families, recipesAround } from "../laws/families/table.ts";
import { streamNames } from "../laws/histories.ts";
import { recipes } from "../laws/recipes.ts";
import { Random } from "./random.ts";

export const partitions = 2;
export const writeFaults = ["crash before", "crash after", "fail before", "fail after", "pause"];

/** Limits so low that a handful of records meets them. A seed lowers about half, but fewer of `tickLimits`. */
export const lowLimits = {
  headOffsets: 1,
  liveOffsetsMax: 1,
  compactionFanIn: 2,
  patchesMax: 1,
  inlineBytesMax: 0,
  outboxEntriesMax: 1,
  deliveryRowsMax: 2,
  unreadHolesMax: 1,
  timeBucketsMax: 2,
  rewritesMax: 1,
  predicateRangesMax: 1,
  liveRows: 2,
  batchMergeAgeMs: 0,
  stateIdleMs: 1000,
  stateEntriesBuffered: 1,
  headReadBytes: 1,
  pendingRowsMax: 1,
  openPatchBytesMax: 0,
  batchOpenMs: 0,
  statePressedIdleMs: 20,
  stateMemoryShare: 0.000_004,
  stateEvictionEntries: 1,
  mailboxBytesMax: 300,
  livePushRowsMax: 2,
  quickRows: 1,
  liveBulkRowsMax: 2,
};

/** With these, two records that come together are a burst, and a read of three gets a table of its own. */
export const burstLimits = { burstOffsetsMin: 1, copiedMessagesMax: 2 };

/** With these, any two segments or result files make a page, and two pages a higher one. */
export const indexLimits = { recentEntriesKept: 0, pageEntriesMax: 2, rootPagesMax: 1 };

/** With these, each of an effect's calls is committed by itself, and its memory spills to disk. */
export const effectLimits = { givenRowsBytesMax: 1 };

/** With these, every join in bulk seeks its pairs by time too. */
export const busyKeyLimits = { busyJoinKeyRows: 0 };

/** With these, a long loop gives up its turn at each look at the clock. */
export const turnLimits = { turnMsMax: 0 };

/** Each of these takes work away from the ticks, so with half of them lowered few seeds would have any. */
const tickLimits = ["liveOffsetsMax", "mailboxBytesMax", "livePushRowsMax", "quickRows"];

/**
 * Everything that a seed decides before its run. Most are short, since many small histories find more than a few
 * large ones; one in twenty-five is long. The planted bugs' first seeds depend on every draw here.
 */
export function scenarioOf(seed: number) {
  const random = new Random(seed);
  const isLong = random.oneIn(25);
  const [recipe] = fc.sample(fc.noBias(recipes), { seed, numRuns: 1 });
  const onTime = !random.oneIn(3);
  const lateness = random.pick(0, 3);
  const scale = random.pick([0, 1000], [-15, 1], [Date.parse("2025-10-25T20:00:00Z"), 1_200_000]);
  const slowWhenOld = [{ age: `${2 * scale[1]}ms`, every: "0ms" }, { every: "3s" }];
  const trickles = !random.oneIn(3);
  const newest = { a: 0, b: 0 };
  const arrival = () => {
    const stream = random.pick(...streamNames);
    const tick = onTime ? newest[stream] - lateness + random.below(7) : random.below(30);
    newest[stream] = Math.max(newest[stream], tick);
    const [k, v] = [random.pick("x", "x", "y", null), random.oneIn(8) ? null : random.below(9) - 2];
    return { stream, partition: random.below(partitions), tick, k, v };
  };
  // Each of these comes after the step's upsets, and a little after the last, so that it meets a tick at any stage.
  const trickle = () => ({ ...arrival(), afterMs: random.pick(1, 4, 15, 50, 150) });
  // Each seed has only some kinds of upset, so that those it has meet each other.
  const kinds = upsetsOf(random, onTime).filter((_, at) => at === 0 || random.oneIn(2));
  const step = () => ({
    upsets: Array.from({ length: 1 + random.below(2) }, () => random.pick(...kinds)()),
    arrivals: Array.from({ length: 1 + random.below(trickles ? 3 : 5) }, arrival),
    trickle: Array.from({ length: trickles ? random.below(5) : 0 }, trickle),
    ms: random.pick(10, 40, 150, 600, 600, 1500, 1500),
    restarts: !random.oneIn(4),
  });
  return {
    recipe: recipe.slice(0, isLong ? 5 : random.pick(1, 1, 2, 3)),
    scale,
    lateness,
    onTime,
    streamOptions: {
      recovery: random.pick("newest-first", "newest-first", "oldest-first"),
      archive: { segmentSize: random.pick(200, 500, "1MiB"), segmentAge: random.pick("0s", "2s", "5m") },
    },
    sink: random.pick(undefined, "table", "table", "settled"),
    effect: seed % 4 === 3 ? { when: seed % 8 === 3 ? "always" : "complete", once: seed % 3 === 0 } : undefined,
    onChange: random.pick("keep", "rebuild"),
    freshness: random.pick(undefined, [{ every: "0ms" }], slowWhenOld, slowWhenOld),
    canFollow: random.oneIn(2),
    hasView: random.oneIn(3),
    limits: {
      ...Object.fromEntries(
        Object.entries(lowLimits).filter(([name]) => random.oneIn(tickLimits.includes(name) ? 4 : 2)),
      ),
      ...(seed % 6 === 5 && burstLimits),
      ...(seed % 3 === 1 && indexLimits),
      ...(seed % 5 === 4 && effectLimits),
      ...(seed % 2 === 0 && busyKeyLimits),
      ...(seed % 7 === 2 && turnLimits),
    },
    steps: Array.from({ length: isLong ? 8 + random.below(12) : 2 + random.below(3) }, step),
    /** After the last record, the streams may be declared whole up to this tick, so that more of them settles. */
    advanceTo: random.oneIn(2) ? undefined : random.pick(5, 15, 1000),
  };
}

/** A seed's scenario, with a plan that is built around one family of steps. */
export function withFamily(scenario, seed: number, family: string, seals = false) {
  const [recipe] = fc.sample(fc.noBias(recipesAround(family)), { seed, numRuns: 1 });
  const waitsForComplete = scenario.sink === "settled" || scenario.effect?.when === "complete";
  return { ...scenario, recipe: seals || waitsForComplete ? recipe.map(withDeadline) : recipe };
}

/** A step that waits for ever is refused in a job that seals its rows, or has a sink for complete ones. */
function withDeadline(step) {
  const bounded = families[step.family]?.withDeadline;
  return bounded ? { ...step, options: bounded(step.options) } : step;
}

/** A step that looks back for ever is refused over a stream whose archive expires. */
function withinTheArchive(step) {
  if (step.before === "forever") return { ...step, before: 6 };
  const bounded = families[step.family]?.withExpiry;
  return bounded ? { ...step, options: bounded(step.options) } : step;
}

/** A seed's scenario with an archive that is kept for only a few ticks, and often a new version after some of it has gone. */
export function withExpiry(scenario, seed: number) {
  const random = new Random(-seed);
  const { streamOptions, scale, steps } = scenario;
  const recipe = scenario.recipe.map(withinTheArchive);
  const archive = { segmentSize: 200, segmentAge: "0s", keep: `${random.pick(1, 3, 8) * scale[1]}ms` };
  const process = { op: "process", keys: random.pick([], ["k"]), throws: false, back: 0, field: 0 };
  const isLast = (at) => at === steps.length - 1;
  const deploy = random.oneIn(2) ? [{ kind: "new version", stopsOld: true }] : [];
  return {
    ...scenario,
    recipe: random.oneIn(2) ? recipe : [...recipe, process],
    streamOptions: { ...streamOptions, archive },
    // A history is too short for the usual number of records to confirm a time.
    confirmation: { records: seed % 5 === 3 ? 3 : 1 },
    steps: steps.map((step, at) => ({
      ...step,
      ms: Math.max(step.ms, 1500),
      upsets: isLast(at) ? [...step.upsets, ...deploy] : step.upsets,
    })),
  };
}

function upsetsOf(random: Random, onTime: boolean) {
  // Most writes are checkpoints and leases, so some faults wait for an upload, after which more is at stake.
  const atWrite = () => ({
    fault: random.pick(...writeFaults),
    ...(random.oneIn(3) ? { fromUpload: true, writes: random.below(3) } : { writes: random.below(random.pick(4, 12)) }),
  });
  const place = () => ({ stream: random.pick(...streamNames), partition: random.below(partitions) });
  const machine = () => random.pick("first", "second");
  const ms = () => random.pick(100, 1000, 5000);
  const command = () => random.pick("rerun", "rerun", "archive", "run once");
  return [
    () => ({ kind: "write fault", runner: random.below(2), ...atWrite() }),
    () => ({ kind: "second runner", machine: machine(), pauseFirst: random.oneIn(2) && random.below(6) }),
    () => ({ kind: random.pick("store down", "store slow", "catalog down"), ms: ms() }),
    () => ({ kind: "clock jump", ms: random.pick(-20_000, -3000, 16_000, 11 * 60_000, 72 * 60_000) }),
    () => ({ kind: random.pick("unreachable", "open transaction"), ...place(), ms: ms() }),
    () => ({ kind: "delete cache", machine: machine() }),
    () => ({ kind: "kill", afterMs: random.pick(0, 10, 20, 30) }),
    () => ({ kind: "new version", stopsOld: random.oneIn(2) }),
    () => ({
      kind: command(),
      machine: machine(),
      from: random.below(12),
      ticks: 1 + random.below(20),
      ...(random.oneIn(2) && atWrite()),
    }),
    // What a hole covers is known only of records that are on time.
    ...(onTime
      ? [() => ({ kind: random.pick("retention", "retention", "recreate"), ...place(), after: random.below(60) })]
      : []),
  ];
}
