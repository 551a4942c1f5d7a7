import { join } from "node:path";
import { expect, test } from "vitest";
import { tinyBench, tinyFolder } from "./tiny-run.ts";

test("the measures that CI has no time for check and print their results on a tiny input", async () => {
  const stdout = await tinyBench(join(tinyFolder(), "results.jsonl"), "formats wide memory-live nexmark");
  expect(stdout.match(/^Catching up .* to JSON: \d/gm)).toHaveLength(3);
  expect(stdout.match(/^First result from a new stream of 500 columns, .*: \d/gm)).toHaveLength(2);
  expect(stdout).toMatch(/^S4\. Peak memory of a live run catching up, by orders: \d/m);
  expect(stdout.match(/^B3\. NEXMark q\d+ .*\n +Continuum \d/gm)).toHaveLength(21);
}, 600_000);
