import { job } from "continuum-pipeline";
import { expect, test } from "vitest";
import { eventStream, second } from "../../counting.ts";
import { statesOf } from "../../operator-states.ts";
import { runBy, withLimits } from "../../paths.ts";
import { testProject } from "../../project.ts";

const [left, right] = [eventStream("left"), eventStream("right")];
const ofOneKey = (from: number, length: number) =>
  Array.from({ length }, (_, at) => ({ at: second(from + at), k: "hot", v: at }));

test("in a join with no end, a new record doesn't go over its key's history", async () => {
  const joined = (options) => left.join("r", right, { on: { k: "k" }, ...options });
  const jobs = [
    job("semi", joined({ within: { after: "forever" }, type: "semi" })),
    job("full", joined({ within: { before: "forever" }, type: "full", pick: "latest" })),
  ];
  const project = await testProject({ jobs });
  for (const side of [left, right]) await project.app.append(side, ofOneKey(0, 200));
  await runBy(project, "tick");

  for (const side of [left, right]) await project.app.append(side, ofOneKey(200, 1));
  // A push that looked at more rows than this would be handed over to bulk work.
  expect(await withLimits({ livePushRowsMax: 10 }, () => runBy(project, "tick"))).toEqual(["tick"]);
  for (const each of jobs) expect(await project.app.query(each)).toHaveLength(201);
});

test("a distinct with no end keeps nothing for a duplicate", async () => {
  const firsts = job("firsts", left.distinct({ by: "k", within: "forever" }));
  const project = await testProject({ jobs: [firsts] });
  const bytesAfter = async (records): Promise<number> => {
    await project.app.append(left, records);
    expect(await runBy(project, "tick")).toEqual(["tick"]);
    return statesOf(project).reduce((sum, state) => sum + state.heapBytes, 0);
  };
  const bytes = await bytesAfter(ofOneKey(0, 1));
  expect(bytes).toBeGreaterThan(0);
  expect(await bytesAfter(ofOneKey(1, 200))).toBe(bytes);
  expect(await project.app.query(firsts)).toMatchObject([{ at: second(0) }]);
});
