import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { outcomesOf, seedsFrom } from "./launch.ts";
import { plantedBugs } from "./planted-bugs.ts";
import { searchFor } from "./search-for-bug.ts";
import { subjects } from "./tally.ts";

const first = 400_000;

const bugsOfVariants = Object.keys(plantedBugs).filter((name) => plantedBugs[name].variant);

test.each(bugsOfVariants)("the simulator finds a planted bug, by a seed that passes without it: %s", async (name) => {
  const seed = await searchFor(name);
  expect(seed).toBeDefined();
  const [unplanted] = await outcomesOf([seed], { variant: plantedBugs[name].variant });
  expect(unplanted.failure).toBeUndefined();
});

test("mixed seeds meet every subject, and each replays exactly whatever was played before it", async () => {
  const seeds = [...seedsFrom(first, 30)];
  const outcomes = await outcomesOf(seeds, { mixed: true });
  expect(outcomes.filter(({ failure }) => failure)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining(Object.values(subjects)));
  expect(await outcomesOf(seeds.toReversed(), { mixed: true })).toEqual(outcomes.toReversed());
});

test("a process that dies or hangs fails only the seed in hand", async () => {
  const opening = "const root = mkdtempSync(";
  const troubles = `if (seed === ${first}) process.kill(process.pid, "SIGKILL"); while (seed === ${first + 1});`;
  const edits = [["test/simulator/simulate.ts", opening, troubles + opening]];
  const outcomes = await outcomesOf(seedsFrom(first, 3), { edits, timeoutMs: 30_000 });
  expect(outcomes.map(({ failure }) => failure)).toEqual([
    "Its process ended with SIGKILL.",
    "Its process was still at it after 30 s.",
    undefined,
  ]);
});

function startCommand(...flags) {
  const main = fileURLToPath(new URL("main.ts", import.meta.url));
  return spawn(process.execPath, ["--import", "tsx", main, "--jobs", "1", "--from", String(first), ...flags]);
}

test("a run that is out of minutes says where to go on", async () => {
  const output = await text(startCommand("--mixed", "--seeds", "100", "--minutes", "0.0001").stdout);
  expect(output).toContain(`Played every seed from ${first} to ${first}.\nTo go on: --from ${first + 1} --seeds 99\n`);
});

test("a run that gets SIGTERM ends the seed in hand", async () => {
  const command = startCommand("--mixed", "--replay", String(first));
  const [output, exited] = [text(command.stdout), once(command, "exit")];
  // A replay begins by printing its scenario.
  await once(command.stderr, "data");
  command.kill("SIGTERM");
  expect(await output).toContain(`Played every seed from ${first} to ${first}.\n1 played, 0 failed.`);
  expect(await exited).toEqual([0, null]);
});
