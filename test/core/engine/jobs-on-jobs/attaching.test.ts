import { expect, test } from "vitest";
import { eventually } from "../../counting.ts";
import { testProject, watchingCommits } from "../../project.ts";
import { during, hour } from "../../readings.ts";
import { dayTotals, expectedDays, rollups } from "./rollups.ts";

/** A project of two levels, with each job's part in the ticks by its name. `hooks.onCommit` sees each commit's entries. */
async function watched(options = {}) {
  const { source, jobs } = rollups(options);
  const hooks = { onCommit(_entries) {} };
  const catalog = watchingCommits((entries) => hooks.onCommit(entries));
  const project = await testProject({ jobs, faults: { catalog } });
  const sent = during(0, 30);
  await project.app.append(source, sent);
  await project.run();
  const live = {};
  const { ticker } = project.internals.runtime;
  const subscribe = ticker.subscribe.bind(ticker);
  ticker.subscribe = (job) => {
    live[job.name] = job;
    return subscribe(job);
  };
  const append = (): Promise<void> => {
    const reading = { sensor: "s0", value: 1, at: hour(30 + sent.length / 100_000) };
    sent.push(reading);
    return project.log.append("readings", [[{ partition: 0, value: JSON.stringify(reading) }]]);
  };
  return { project, sent, hooks, live, append };
}

test("a job attaches although a tick has gone by in which the job above held changes back", async () => {
  const seldom = { freshness: [{ every: "1h" }] };
  const { project, sent, hooks, live, append } = await watched({ hours: seldom, days: seldom });
  await project.live(async () => {
    await eventually(() => live.hourly?.attachment && live.daily?.attachment).toBeDefined();
    let ticks = 0;
    hooks.onCommit = (entries) => {
      if (entries.some(({ collection }) => collection === "read/readings")) ticks++;
    };
    const attach = live.daily.attach.bind(live.daily);
    // Under steady traffic, records come during every refresh. The first may wait for a fill, and so miss its tick.
    live.daily.attach = async (refreshedAt) => {
      live.daily.attach = attach;
      await append();
      await eventually(() => project.internals.runtime.ticker.feedOf("hourly").hasUnpublished).toBe(true);
      const before = ticks;
      await append();
      await eventually(() => ticks).toBeGreaterThan(before);
      await attach(refreshedAt);
    };
    live.daily.restart();
    await eventually(() => live.daily.attachment).toBeDefined();
    live.hourly.hurry();
    await eventually(() => {
      live.daily.hurry();
      return dayTotals(project.app);
    }).toEqual(expectedDays(sent));
  });
  expect(project.warnings).toEqual([]);
});

test("a job attaches again after the job above has detached in the middle of a tick's commit", async () => {
  const { project, sent, hooks, live, append } = await watched();
  await project.live(async () => {
    await eventually(() => live.hourly?.attachment && live.daily?.attachment).toBeDefined();
    let hasDetached = false;
    hooks.onCommit = (entries) => {
      if (hasDetached || !entries.some(({ collection }) => collection === "changelog/hourly")) return;
      hasDetached = true;
      live.hourly.detach();
    };
    await append();
    await eventually(() => hasDetached).toBe(true);
    await eventually(() => dayTotals(project.app)).toEqual(expectedDays(sent));
    await eventually(() => live.daily.attachment).toBeDefined();
  });
  expect(project.warnings).toEqual([]);
});
