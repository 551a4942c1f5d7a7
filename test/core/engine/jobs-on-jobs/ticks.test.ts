import { expect, onTestFinished, test, vi } from "vitest";
import { Session } from "../../../../core/sql/session.ts";
import { eventually } from "../../counting.ts";
import { testProject, watchingCommits } from "../../project.ts";
import { during, hour } from "../../readings.ts";
import { dayTotals, expectedDays, rollups } from "./rollups.ts";

/** A project that notes which jobs' rows each commit changes. */
async function watched(options = {}) {
  const { source, withOverall } = rollups(options);
  const commits: string[] = [];
  const catalog = watchingCommits((entries) => {
    const changed = entries.flatMap(({ collection }) => /^changelog\/(.*)/.exec(collection)?.[1] ?? []);
    if (changed.length > 0) commits.push([...new Set(changed)].sort().join(" "));
  });
  const project = await testProject({ jobs: withOverall, faults: { catalog } });
  const sent = during(0, 30);
  await project.app.append(source, sent);
  await project.run();
  const append = (reading): Promise<void> => {
    sent.push(reading);
    return project.log.append("readings", [[{ partition: 0, value: JSON.stringify(reading) }]]);
  };
  const send = async (reading): Promise<void> => {
    await append(reading);
    await eventually(() => project.app.query("overall")).toMatchObject([{ readings: sent.length }]);
  };
  return { project, commits, sent, append, send };
}

const reading = (count: number) => ({ sensor: "s0", value: 1, at: hour(30 + count / 100) });

test.each([
  ["at once", {}],
  ["seldom", { hours: { freshness: [{ every: "1h" }] } }],
])("a record reaches three levels of jobs in one commit with no SQL, if the first publishes %s", async (_, options) => {
  const { project, commits, sent, append, send } = await watched(options);
  await project.live(async () => {
    // A job attaches after a refresh, and then fills its state.
    let count = 0;
    await eventually(async () => {
      await send(reading(count++ / 100));
      return commits.slice(-2);
    }).toEqual(Array(2).fill("daily hourly overall"));
    const statements = vi.spyOn(Session.prototype, "run");
    onTestFinished(() => vi.restoreAllMocks());
    commits.length = 0;
    for (const count of [1, 2, 3]) {
      await append(reading(count + 5));
      await eventually(() => commits.length).toBeGreaterThanOrEqual(count);
    }
    expect(commits).toEqual(Array(3).fill("daily hourly overall"));
    expect(statements.mock.calls).toEqual([]);
  });
  expect(await dayTotals(project.app)).toEqual(expectedDays(sent));
  expect(await project.app.query("overall")).toMatchObject([{ readings: sent.length }]);
  expect(project.warnings).toEqual([]);
});

test("a live job follows late records and another process's re-runs of the job above", async () => {
  const { project, sent, send } = await watched();
  const other = await project.another();
  await project.live(async () => {
    for (let count = 0; count < 12; count++) {
      const sending = send(count % 3 === 0 ? { ...reading(count), at: hour(count) } : reading(count));
      if (count % 4 === 1) await other.rerun("hourly");
      await sending;
    }
    await eventually(() => dayTotals(project.app)).toEqual(expectedDays(sent));
    await eventually(() => project.app.query("overall")).toMatchObject([{ readings: sent.length }]);
  });
  expect(project.warnings).toEqual([]);
});
