import { calendar, count, hopping, job, session, sum, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { countPerTen, eventStream, second } from "../counting.ts";
import { testProject } from "../project.ts";

const [left, right] = [eventStream("left"), eventStream("right")];
const paired = job("paired", left.join("partner", right, { on: { k: "k" }, within: { after: "5s" }, type: "left" }));

test("a left join's match replaces its null, and the unmatched wait until the frontier passes the deadline", async () => {
  const project = await testProject({ jobs: [paired] });
  const { app } = project;
  const unmatched = async () => (await app.joins(paired, { side: "left" })).records;
  await app.append(left, [
    { at: second(8), k: "k" },
    { at: second(8), k: "j" },
  ]);
  await project.run();
  expect(await app.query(paired)).toMatchObject([{ partner: null, _status: "provisional" }, { partner: null }]);
  await app.append(right, [{ at: second(12), k: "k" }]);
  await project.run();
  expect((await app.query(paired)).filter(({ k }) => k === "k")).toMatchObject([{ partner: { at: second(12) } }]);
  expect(await unmatched()).toMatchObject([
    { key: "j", state: "pending", reason: "waiting", deadline: second(13).toISOString() },
  ]);
  await app.advance(left, second(20));
  await app.advance(right, second(13));
  expect(await unmatched()).toMatchObject([{ key: "j", state: "pending", reason: "stalled" }]);
  await app.advance(right, 13_001);
  expect(await unmatched()).toMatchObject([{ key: "j", state: "expired", reason: null }]);
  await project.run();
  expect((await app.query(paired)).map((row) => row._status)).toEqual(["complete", "complete"]);
});

test("a matched row never gets a null as time moves on", async () => {
  const project = await testProject({ jobs: [paired] });
  for (const side of [left, right]) await project.app.append(side, [{ at: second(10), k: "k" }]);
  for (const time of [10, 12, 20]) {
    for (const side of [left, right]) await project.app.advance(side, second(time));
    await project.run();
    expect(await project.app.query(paired)).toMatchObject([{ k: "k", partner: { k: "k" } }]);
  }
});

test.each([
  ["latest", 11],
  ["first", 10],
] as const)("a tie for the %s partner breaks by position, in either tier", async (pick, price) => {
  const priced = job("priced", left.join("price", right, { on: { k: "k" }, within: { before: "forever" }, pick }));
  const project = await testProject({ jobs: [priced] });
  // Offsets 9 and 10, which text would put in the wrong order.
  await project.app.append(right, Array(9).fill({ at: second(5), k: "other" }));
  await project.app.append(
    right,
    [10, 11].map((v) => ({ at: second(5), k: "k", v })),
  );
  await project.app.append(left, [{ at: second(5), k: "k" }]);
  await project.run();
  expect(await project.app.query(priced)).toMatchObject([{ price: { v: price } }]);
  await project.app.archive({ trim: true });
  await project.reopen({ loseCache: true });
  expect(await project.app.rerun(priced)).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

async function resultsOf(flow: Parameters<typeof job>[1], ...arrivals: (Date | string | number)[][]) {
  const project = await testProject({ jobs: [job("subject", flow)] });
  for (const times of arrivals) {
    await project.app.append(
      left,
      times.map((at) => ({ at })),
    );
    await project.run();
  }
  return project.app.query("subject");
}

test("a second window takes all of the first's output", async () => {
  const flow = countPerTen(left)
    .window(tumbling("20s"))
    .aggregate((row) => ({ n: sum(row.n) }));
  expect(await resultsOf(flow, [second(1)], [second(11)], [second(45)])).toMatchObject([
    { windowStart: second(0), windowEnd: second(20), n: 2, _status: "complete" },
    { windowStart: second(40), n: 1, _status: "provisional" },
  ]);
});

test("the hour that daylight saving repeats is two windows, in a day of 25 hours", async () => {
  const times = ["2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"];
  const per = (unit: "hour" | "day") =>
    left.window(calendar(unit, { zone: "Europe/Berlin" })).aggregate(() => ({ n: count() }));
  expect(await resultsOf(per("hour"), times)).toMatchObject([
    { windowStart: new Date("2025-10-26T00:00:00Z"), windowEnd: new Date("2025-10-26T01:00:00Z"), n: 1 },
    { windowStart: new Date("2025-10-26T01:00:00Z"), windowEnd: new Date("2025-10-26T02:00:00Z"), n: 1 },
  ]);
  expect(await resultsOf(per("day"), times)).toMatchObject([
    { windowStart: new Date("2025-10-25T22:00:00Z"), windowEnd: new Date("2025-10-26T23:00:00Z"), n: 2 },
  ]);
});

test("a record is in every hopping window that holds it, when the step does not divide the width", async () => {
  const flow = left.window(hopping("1000ms", "300ms")).aggregate(() => ({ n: count() }));
  const rows = await resultsOf(flow, [1_700_000_000_050]);
  expect(rows.map((row) => Number(row.windowStart))).toEqual([1_699_999_999_200, 1_699_999_999_500, 1_699_999_999_800]);
});

test("a late record merges two sessions, but one exactly a gap away does not join", async () => {
  const flow = left.window(session("10s")).aggregate(() => ({ n: count() }));
  expect(await resultsOf(flow, [0, 18, 28].map(second), [second(9)])).toMatchObject([
    { windowStart: second(0), windowEnd: second(28), n: 3 },
    { windowStart: second(28), windowEnd: second(38), n: 1 },
  ]);
});
