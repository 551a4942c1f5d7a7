import { job } from "continuum-pipeline";
import { expect, test, vi } from "vitest";
import { JournaledState } from "../../../../connectors/sqlite/journaled-state.ts";
import { jobIn } from "../../../../core/catalog/job/read.ts";
import { eventually } from "../../deployment.ts";
import { pathsTaken, runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { alerts, minute, ping, pingsOf, silenceOf } from "./silence.ts";

test("in a live run, ticks fire timers by the clock alone, and write nothing while none is due", async () => {
  const pings = pingsOf({ progress: "clock" });
  const copy = job(
    "copy",
    pings.select(({ device, at }) => ({ device, at })),
  );
  const jobs = [job("silent", silenceOf(pings)), copy, job("below", silenceOf(copy.results()))];
  const project = await testProject({ jobs });
  const { app, clock } = project;
  const { catalog } = project.internals.runtime;
  const both = async () => [await alerts(app), await alerts(app, "below")];
  await project.live(async () => {
    await app.append(pings, [ping("a", -30), ping("b", -10), ping("c", -5)]);
    await eventually(both).toEqual([["a@-10"], ["a@-10"]]);

    const frontier = async () => (await app.status()).streams[0].frontier;
    const idle = async () => {
      const before = jobIn(catalog.latest, jobs[0].spec).revision;
      for (let looks = 0; looks < 3; looks++) await eventually(frontier).not.toBe(await frontier());
      return jobIn(catalog.latest, jobs[0].spec).revision - before;
    };
    await eventually(idle).toBe(0);
    const paths = await pathsTaken(async () => {
      clock.skip(12 * 60_000);
      await eventually(both).toEqual(Array(2).fill(["a@-10", "b@10"]));
    });
    expect(paths).toEqual(["tick"]);
  });
  expect(project.warnings).toEqual([]);
});

test("a timer waits for the backlog that may cancel it", async () => {
  const pings = pingsOf({ progress: "clock" });
  const calls: string[] = [];
  const project = await testProject({ jobs: [job("silent", silenceOf(pings, calls))] });
  await project.app.append(pings, [ping("a", 0)]);
  await project.run();
  project.clock.set(minute(25).getTime());
  await project.app.append(pings, [ping("a", 15)]);
  // This notes the new record and moves the frontier past the timer, but reads nothing.
  await project.app.advance(pings, minute(25));
  await project.app.rerun("silent");
  await project.run();
  expect(calls.filter((call) => call.endsWith("!"))).toEqual([]);
});

test("what a tick does with the state doesn't depend on how many timers are pending", async () => {
  const pings = pingsOf();
  const workWith = async (pending: number) => {
    const project = await testProject({ jobs: [job("silent", silenceOf(pings))] });
    const { app } = project;
    await app.append(pings, [ping("first", -10), ...Array.from({ length: pending }, (_, at) => ping(`d${at}`, 0))]);
    await project.run();
    await app.append(pings, [ping("warm", 1)]);
    await runBy(project, "tick");
    await app.advance(pings, minute(15));
    await app.append(pings, [ping("d1", 16)]);
    const spies = ["get", "set", "addMember", "removeMember", "firstMembers"].map((name) =>
      vi.spyOn(JournaledState.prototype, name),
    );
    expect(await runBy(project, "tick")).toContain("tick");
    const work = {
      calls: spies.map((spy) => spy.mock.calls.length),
      read: spies[4].mock.results.flatMap(({ value }) => value).length,
    };
    vi.restoreAllMocks();
    expect(await alerts(app)).toEqual(["first@10"]);
    return work;
  };
  expect(await workWith(3000)).toEqual(await workWith(10));
});
