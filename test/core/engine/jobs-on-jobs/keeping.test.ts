import { beforeEach, expect, test } from "vitest";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { during, hour, hourly, hourOf, readings } from "../../readings.ts";
import { daily, dayTotals, expectedDays, rollups } from "./rollups.ts";

beforeEach(confirmAtOnce);

const sixDays = during(0, 144, 1);

/** Records are kept for a day, hours for three, and days for ever. */
async function tiered() {
  const source = readings({ archive: { keep: "1d", segmentAge: "0s" } });
  const { hours, jobs } = rollups({ source, hours: { keep: "3d" } });
  const project = await testProject({ jobs });
  // The first four days come at once, and the oldest of them is past both limits as it arrives.
  for (const [from, to] of [
    [0, 96],
    [96, 120],
    [120, 144],
  ]) {
    await project.app.append(source, sixDays.slice(from, to));
    await project.run();
  }
  return { project, source, hours };
}

test("days outlive their hours and records, and can be re-run from the hours that are left", async () => {
  const { project } = await tiered();
  const { app } = project;
  expect(hourOf((await app.query("readings"))[0].at)).toBeGreaterThanOrEqual(96);
  expect(hourOf((await app.query("hourly"))[0].windowStart)).toBe(71);
  expect(await dayTotals(app)).toEqual(expectedDays(sixDays));

  await expect(app.rerun("hourly", { from: hour(72) })).rejects.toThrow(/has expired/);
  expect(await app.rerun("daily", { from: hour(72) })).toMatchObject({ added: 0, changed: 0, removed: 0 });
  await expect(app.rerun("daily")).rejects.toThrow(/Run it again with --from 2024-03-04/);
  expect(await dayTotals(app)).toEqual(expectedDays(sixDays));
  expect(project.warnings).toEqual([]);
});

test.each(["tick", "bulk"])("a record older than the hours that are kept makes its day a gap, by %s", async (path) => {
  const { project, source } = await tiered();
  await project.app.append(source, [{ sensor: "s0", value: 1000, at: hour(30) }]);
  await runBy(project, path);
  const expected = expectedDays(sixDays);
  expect(await dayTotals(project.app)).toEqual({ ...expected, 1: expected[1].replace("complete", "gap") });
});

test("a job that is added once hours have expired is a gap where it lacks them", async () => {
  const source = readings();
  const hours = hourly(source, { keep: "3d" });
  const project = await testProject({ jobs: [hours] });
  await project.app.append(source, sixDays);
  await project.run();
  const app = await project.another({ jobs: [hours, daily(hours)] });
  await app.run({ once: true });
  const { 3: third, 4: fourth, 5: fifth } = expectedDays(sixDays);
  expect(await dayTotals(app)).toEqual({ 2: `${sixDays[71].value} gap`, 3: third, 4: fourth, 5: fifth });
});

test.each(["30d", undefined])("days stay as they are when the hours' keep grows to %s", async (keep) => {
  const { project, source } = await tiered();
  const app = await project.another({ jobs: rollups({ source, hours: { keep } }).jobs });
  await app.run({ once: true });
  expect(await dayTotals(app)).toEqual(expectedDays(sixDays));
  await expect(app.rerun("daily")).rejects.toThrow(/Run it again with --from 2024-03-04/);
});

test("days that a renamed job above can't make again keep their rows, as a gap", async () => {
  const { project, source } = await tiered();
  const hours = hourly(source, {}, 0, "hours");
  const app = await project.another({ jobs: [hours, daily(hours)] });
  await app.run({ once: true });
  expect(await dayTotals(app)).toEqual(expectedDays(sixDays, 0, "gap"));
});

test("days stay outdated once the outdated hours that they came from have expired", async () => {
  const { project, source } = await tiered();
  const app = await project.another({ jobs: rollups({ source, hours: { keep: "3d" }, least: -1 }).jobs });
  await app.run({ once: true });
  const { 0: first, 1: second } = expectedDays(sixDays, 0, "outdated");
  expect(await dayTotals(app)).toMatchObject({ 0: first, 1: second });
  await expect(app.query("daily", { to: hour(48), require: "complete" })).rejects.toThrow(/can't be replaced/);
});

test("rows stay past their keep for a job that needs all of them, with a warning", async () => {
  const { source, withOverall } = rollups({ days: { keep: "1d" } });
  const project = await testProject({ jobs: withOverall });
  await project.app.append(source, sixDays);
  await project.run();
  expect(await project.app.query("overall")).toMatchObject([{ readings: 144, _status: "provisional" }]);
  expect(project.warnings).toEqual([expect.stringContaining('"overall" needs all of the rows of "daily"')]);
});
