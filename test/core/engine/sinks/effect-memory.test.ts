import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { allTime } from "../../../../core/base/time/ranges.ts";
import { cutTable } from "../../../../core/catalog/job/layers.ts";
import { eraseGivenRows } from "../../../../core/engine/sinks/effects/erase-given-rows.ts";
import { givenTable } from "../../../../core/engine/sinks/effects/given-row.ts";
import { Session } from "../../../../core/sql/session.ts";
import { layersOf, readResults } from "../../../../core/storage/results/read-results.ts";
import { type Project, testProject } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";
import { billing, bills, send, usage, used } from "./bills.ts";

/** The text of every row that the effect remembers. */
function remembered(project: Project): Promise<string[]> {
  return project.internals.runtime.tasks.run(undefined, async (task) => {
    const rows = await readResults(task, await task.snapshot(), givenTable("bills", "bill"), [allTime]);
    return (await task.sql.rows(`SELECT concat(_id, "row") FROM ${rows} ORDER BY _time, _id`)).map(String);
  });
}

test("a warm tick that corrects a given row runs no SQL, even once the memory has spilled to disk", async () => {
  setLimits({ givenRowsBytesMax: 600 });
  const { calls, sink } = billing();
  const project = await testProject({ jobs: [bills({ sinks: [sink], freshness: [{ every: "0ms" }] })] });
  const customers = ["a", "b", "c", "d", "e"];
  await send(project.app, ...customers.map((name) => used(name, 1, 0)));
  const tick = async (name: string) => {
    const before = calls.length;
    await project.log.append("usage", [[{ partition: 0, value: JSON.stringify(used(name, 1, 0)) }]]);
    await expect.poll(() => calls.length, { timeout: 20_000, interval: 2 }).toBe(before + 1);
  };
  const statements = vi.spyOn(Session.prototype, "run");
  const tasks = vi.spyOn(project.internals.runtime.tasks, "run");
  onTestFinished(() => vi.restoreAllMocks());
  await project.live(async () => {
    for (const name of ["a", "b", "c"]) await tick(name);
    // The job takes its first records in bulk, until it has joined the ticks. The archiver looks at them too.
    for (let seen = 0; seen < statements.mock.calls.length; ) {
      seen = statements.mock.calls.length;
      await Promise.all(tasks.mock.results.map(({ value }) => value));
      await tick("z");
    }
    expect(statements).toHaveBeenCalled();
    statements.mockClear();
    for (const name of ["d", "e", "f", "a", "b"]) await tick(name);
    expect(statements.mock.calls).toEqual([]);
  });
  expect(calls.slice(-5)).toEqual(["d 2 after 1", "e 2 after 1", "f 1", "a 3 after 2", "b 3 after 2"]);
  await send(project.app, used("a", 1, 0));
  expect(calls.at(-1)).toBe("a 4 after 3");
  expect(project.warnings).toEqual([]);
});

test("the memory is compacted and indexed, passes keep with its rows, and goes with its effect", async () => {
  setLimits({ patchesMax: 1, inlineBytesMax: 0, recentEntriesKept: 0, pageEntriesMax: 2, rootPagesMax: 1 });
  const { calls, sink } = billing();
  const project = await testProject({ jobs: [bills({ sinks: [sink] })] });
  const layers = async () =>
    layersOf(await project.internals.runtime.catalog.snapshot(), givenTable("bills", "bill"), [allTime]);
  for (let at = -10; at < -2; at++) await send(project.app, used("ann", 1, at));
  await project.run();
  expect((await layers()).length).toBeLessThan(4);
  await send(project.app, used("ann", 1, -10));
  expect(calls.at(-1)).toBe("ann 2 after 1");

  const briefly = await project.another({ jobs: [bills({ sinks: [sink], keep: "1h" })] });
  await send(briefly, ...Array.from({ length: 20 }, () => used("bob", 1, -2)));
  expect(await remembered(project)).toHaveLength((await briefly.query("bills")).length);
  await (await project.another({ jobs: [bills({})] })).run({ once: true });
  expect(await layers()).toEqual([]);
});

test("a restore keeps the memory and the waiting changes, and a lost file of it costs only previous", async () => {
  setLimits({ inlineBytesMax: 0 });
  const bill = billing({ once: true });
  const project = await testProject({ jobs: [bills({ sinks: [bill.sink] })] });
  await send(project.app, used("ann", 5), used("bob", 5));
  await send(await project.another({ jobs: [], streams: [usage] }), used("bob", -5));
  await project.app.rerun("bills");
  const backup = join(project.root, "backup");
  await project.app.backup(backup);
  await send(project.app, used("cy", 1));
  await project.app.append(usage, [used("cy", 1), used("ann", 1)]);

  await project.closeAll();
  rmSync(join(project.directory, "catalog.sqlite"));
  await project.reopen();
  await project.app.restore(backup);
  await project.run();
  expect(bill.calls.splice(0).slice(2)).toEqual(["bob 5 withdrawn", "cy 1", "bob 5 withdrawn", "cy 2"]);
  expect(bill.keys.slice(4)).toEqual(bill.keys.slice(2, 4));
  expect(await project.app.verify()).toMatchObject({ ok: true });

  const folder = join(project.directory, "store/jobs/bills");
  for (const name of readdirSync(folder))
    if (name.startsWith("given.")) rmSync(join(folder, name), { recursive: true });
  expect((await project.app.verify()).faults[0]?.remedy).toContain("go on without the rows that it remembers");
  expect(await project.app.verify({ repair: true })).toMatchObject({ ok: true });
  await send(project.app, used("ann", 1), used("cy", -2), used("di", 1));
  expect(bill.calls).toEqual(["di 1"]);
});

test("an effect of the first release has no previous for its earlier rows, and once holds for them", async () => {
  const [plain, once] = [billing(), billing({ once: true })];
  const project = await testProject({ jobs: [bills({ sinks: [plain.sink, { ...once.sink, name: "once" }] })] });
  await send(project.app, used("ann", 5), used("bob", 5));
  await send(await project.another({ jobs: [], streams: [usage] }), used("waiting", 5));
  await project.app.rerun("bills");
  await project.internals.runtime.catalog.commit((draft) => {
    for (const { memory: _, ...entry } of draft.all("sink", "bills")) {
      cutTable(draft, "bills", givenTable("bills", entry.name).name, [allTime]);
      draft.put("sink", entry.name, entry, "bills");
    }
  });
  await send(project.app, used("ann", 1), used("bob", -5));
  await send(project.app, used("ann", 1));
  expect(plain.calls.slice(2)).toEqual(["waiting 5", "ann 6", "ann 7 after 6"]);
  expect(once.calls.slice(2)).toEqual(["waiting 5"]);
});

test("erased rows leave the memory with no call, and one that the job still has takes its present values", async () => {
  const { calls, sink } = billing();
  const first = bills({ sinks: [sink] });
  const project = await testProject({ jobs: [first] });
  await send(project.app, used("ann", 5), used("bob", 77), used("cy", 9), used("anna", 9));
  await send(project.app, used("anna", -9));
  const next = bills({ sinks: [sink] }, { factor: 2, above: 10 });
  const app = await project.another({ jobs: [next] });
  await app.rerun("bills");
  await project.live(async () => {
    const isErased = async () => `contains(_id, 'ann') OR contains("row", ',77,')`;
    await eraseGivenRows(project.internals.runtime, next.spec, isErased, undefined);
    expect(await remembered(project)).toEqual([expect.stringContaining(",154,"), expect.stringContaining(",9,")]);
    await app.append(usage, [used("ann", 1), used("bob", 1), used("cy", 1)]);
    await expect
      .poll(() => calls.slice(5), { timeout: 20_000 })
      .toEqual(["ann 12", "bob 156 after 154", "cy 20 after 9"]);
  }, app);
});
