import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { Folder } from "../app/cli/command.ts";
import { expectEveryFileToMatch, flightsFiles } from "./flights-expected.ts";

test("every expected file matches on the embedded tiers", async () => {
  const project = new Folder(flightsFiles("continuum.config.ts"));
  onTestFinished(() => project.remove());
  await expectEveryFileToMatch(project, async () => {
    await project.text("archive --trim");
  });
});

test("the tour shows both tiers, the blizzard's unmatched flights and a re-run", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", "jobs/flights/tour.ts"]);
  expect(stdout).toMatch(/Z +archive +[\d,]+\n.*Z +log +[\d,]+\n/s);
  expect(stdout).toMatch(/^2013-02-07T23:00.* JFK .*^2013-02-08T00:00.* JFK /ms);
  expect(stdout).toMatch(/left +6,431 +141 +169/);
  expect(stdout).toContain("0 rows added, 0 changed, 0 removed.");
});
