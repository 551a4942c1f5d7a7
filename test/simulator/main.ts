import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { families } from "../laws/families/table.ts";
import { launch, only } from "./launch.ts";
import { plantedBugs } from "./planted-bugs.ts";

const familyNames = [...Object.keys(families), "all"];
const usage = `Usage: npm run simulate -- [--seeds 1000] [--from 1] [--jobs N] [--every-write] [--expiry | --layers | --sealing | --erasing] [--iceberg] [--family NAME] [--plant BUG]
       npm run simulate -- --replay SEED [--expiry | --layers | --sealing | --erasing] [--iceberg] [--family NAME]

  --every-write  In place of a seed's own faults, crash before and after each of its writes in turn.
  --expiry       Keep the archive for so short a time that records expire.
  --layers       Use plans that read tables and other jobs.
  --sealing      Seal and unseal the job, among late records.
  --erasing      Erase a person, whose records go on arriving.
  --iceberg      Publish Iceberg tables too, and read them back.
  --family       Build each plan around one family of steps: ${familyNames.join(", ")}.
  --plant        Put a bug into the engine, and stop at the first seed that finds it: ${Object.keys(plantedBugs).join(", ")}.
  --replay       Play one seed, and print all that happens.`;

const text = (value) => ({ type: "string", default: value });
const { values } = parseArgs({
  options: {
    seeds: text("1000"),
    from: text("1"),
    jobs: text(String(availableParallelism())),
    replay: { type: "string" },
    family: { type: "string" },
    plant: { type: "string" },
    "every-write": { type: "boolean" },
    expiry: { type: "boolean" },
    layers: { type: "boolean" },
    sealing: { type: "boolean" },
    erasing: { type: "boolean" },
    iceberg: { type: "boolean" },
  },
});
const [count, from, jobs, replay] = [values.seeds, values.from, values.jobs, values.replay ?? 1].map(Number);
const edits = values.plant === undefined ? [] : plantedBugs[values.plant]?.edits;
const areCounts = [count, from, jobs, replay].every((number) => Number.isSafeInteger(number) && number >= 1);
const variants = [values.expiry, values.layers, values.sealing, values.erasing].filter(Boolean);
if (!edits || !areCounts || variants.length > 1 || !familyNames.includes(values.family ?? "all")) {
  console.error(usage);
  process.exit(2);
}
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const totals = {};
const failed = [];
let played = 0;
const shares = Array.from({ length: jobs }, (_, at) => [{ from: from + at, to: from + count, step: jobs }]);
await launch(values.replay ? [only(replay)] : shares, {
  trace: values.replay !== undefined,
  everyWrite: values["every-write"],
  expiry: values.expiry,
  layers: values.layers,
  sealing: values.sealing,
  erasing: values.erasing,
  iceberg: values.iceberg,
  family: values.family,
  edits,
  onOutcome({ name, counts, writes, failure }) {
    for (const [what, times] of Object.entries({ ...counts, writes })) totals[what] = (totals[what] ?? 0) + times;
    if (failure) failed.push(name);
    if (failure) console.log(`Seed ${name} failed. ${failure}\n`);
    if (++played % 250 === 0) console.error(`${played} played, ${failed.length} failed`);
    return values.plant && failure?.includes(plantedBugs[values.plant].law ?? "") ? "stop" : undefined;
  },
});
for (const [what, times] of Object.entries(totals).sort()) console.log(`${String(times).padStart(9)}  ${what}`);
console.log(`${played} played, ${failed.length} failed${failed.length > 0 ? `: ${failed.join("; ")}` : ""}.`);
process.exitCode = failed.length > 0 ? 1 : 0;
