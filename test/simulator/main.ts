import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { launch, seedsFrom } from "./launch.ts";
import { isFoundBy, plantedBugs } from "./planted-bugs.ts";
import { Tally } from "./tally.ts";
import { familyNames, flagsOf, mixedVariantOf, themes } from "./variants.ts";

/** A seed takes seconds at most, so one that takes this long has hung, however busy the machine is. */
const seedMsMax = 10 * 60_000;
const progressEvery = 250;

const usage = `Usage: npm run simulate -- [--seeds 1000] [--from 1] [--jobs N] [--minutes N] [--every-write] [--plant BUG] [VARIANT]
       npm run simulate -- --replay SEED [--plant BUG] [VARIANT]

VARIANT is --mixed, or [--expiry | --layers | --sealing | --erasing] [--iceberg] [--family NAME].

  --mixed        Let each seed's number pick its variant.
  --expiry       Keep the archive for so short a time that records expire.
  --layers       Use plans that read tables and other jobs.
  --sealing      Seal and unseal the job, among late records.
  --erasing      Erase a person, whose records go on arriving.
  --iceberg      Publish Iceberg tables too, and read them back.
  --family       Build each plan around one family of steps: ${familyNames.join(", ")}.
  --minutes      Begin no seed after this long, as after SIGINT or SIGTERM.
  --every-write  In place of a seed's own faults, crash before and after each of its writes in turn.
  --plant        Put a bug into the engine, and stop at the first seed that finds it: ${Object.keys(plantedBugs).join(", ")}.
  --replay       Play one seed, and print all that happens.`;

const text = (value?: string) => ({ type: "string", default: value });
const flags = ["mixed", ...Object.keys(themes), "iceberg", "every-write"];
const { values } = parseArgs({
  options: {
    seeds: text("1000"),
    from: text("1"),
    jobs: text(String(availableParallelism())),
    minutes: text("Infinity"),
    replay: text(),
    family: text(),
    plant: text(),
    ...Object.fromEntries(flags.map((flag) => [flag, { type: "boolean" }])),
  },
});
const isReplay = values.replay !== undefined;
const from = Number(values.replay ?? values.from);
const count = isReplay ? 1 : Number(values.seeds);
const jobs = Number(values.jobs);
const minutes = Number(values.minutes);
const bug = plantedBugs[values.plant];
const chosenThemes = Object.keys(themes).filter((theme) => values[theme]);
const asked = { theme: chosenThemes[0], family: values.family, iceberg: values.iceberg };
const variant = flagsOf(asked) ? asked : (bug?.variant ?? {});
const isValid =
  [count, from, jobs].every((number) => Number.isSafeInteger(number) && number >= 1) &&
  minutes > 0 &&
  chosenThemes.length <= 1 &&
  familyNames.includes(values.family ?? "all") &&
  !(values.mixed && flagsOf(asked)) &&
  (values.plant === undefined || bug);
if (!isValid) {
  console.error(usage);
  process.exit(2);
}

const stop = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stop.abort());

const tally = new Tally();
const minutesGone = () => performance.now() / 60_000;
await launch(seedsFrom(from, count), {
  jobs,
  variant,
  mixed: values.mixed,
  everyWrite: values["every-write"],
  trace: isReplay,
  edits: bug?.edits,
  signal: stop.signal,
  timeoutMs: seedMsMax,
  onOutcome(outcome) {
    const { seed, name, failure } = outcome;
    tally.add(outcome);
    const chosen = flagsOf(values.mixed ? mixedVariantOf(seed) : variant);
    if (failure) console.log(`Seed ${name} failed${chosen && `, with ${chosen}`}. ${failure}\n`);
    if (tally.played % progressEvery === 0)
      console.error(`${tally.played} played in ${minutesGone().toFixed(1)} minutes, ${tally.failed.length} failed`);
    if (minutesGone() >= minutes || (bug && isFoundBy(bug, outcome))) stop.abort();
  },
});

const { played, failed, lastSeed } = tally;
const next = Math.max(from, lastSeed + 1);
console.log(tally.lines().join("\n"));
if (played > 0) console.log(`Played every seed from ${from} to ${lastSeed}.`);
if (next < from + count) console.log(`To go on: --from ${next} --seeds ${from + count - next}`);
console.log(`${played} played, ${failed.length} failed${failed.length > 0 ? `: ${failed.join("; ")}` : ""}.`);
process.exitCode = failed.length > 0 ? 1 : 0;
