import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Continuum, type JobOptions, job, sum, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { type Bill, billing, bills, hour, usage, used } from "../engine/sinks/bills.ts";
import { jsonFileSink } from "../engine/sinks/json-file-sink.ts";
import { type Project, testProject } from "../project.ts";

const file = jsonFileSink<Bill>("bills.json");

/** The second version doubles each total, and has no row for one of 4 or less. */
function versions(sinks: JobOptions<Bill>["sinks"], options: JobOptions<Bill> = {}) {
  const next = bills({ sinks, replaces: "bills", ...options }, { name: "v2", factor: 2, above: 4 });
  return [bills({ sinks }), next];
}

function inFile({ root }: Project): string[] {
  const rows: Bill[] = Object.values(JSON.parse(readFileSync(join(root, "bills.json"), "utf8")).rows);
  return rows.map(({ customer, cents }) => `${customer} ${cents}`).sort();
}

async function send(app: Continuum, ...records: ReturnType<typeof used>[]) {
  await app.append(usage, records);
  await app.run({ once: true });
}

test("sinks stand by, move with the effect's memory, stay moved under the old config, and move back", async () => {
  const { calls, sink } = billing();
  const [old, next] = versions([file, sink]);
  const project = await testProject({ jobs: [old] });
  await send(project.app, used("ann", 5), used("bob", 1));
  const both = await project.another({ jobs: [next, old] });
  await send(both, used("cy", 3));
  expect(inFile(project)).toEqual(["ann 5", "bob 1", "cy 3"]);
  expect((await both.status()).jobs[0]?.sinks).toMatchObject([{ fedBy: "bills" }, { fedBy: "bills" }]);

  const sinks = [file, sink].map(({ name }) => ({ name, rejected: 0 }));
  expect(await both.takeover(next, { from: old })).toEqual({ job: "v2", from: "bills", sinks, left: [] });
  expect(inFile(project)).toEqual(["ann 10", "cy 6"]);

  await send(project.app, used("ann", 1), used("cy", -3));
  expect(inFile(project)).toEqual(["ann 10", "cy 6"]);
  expect(project.warnings).toEqual(Array(2).fill(expect.stringContaining('Job "v2" has taken over sink')));
  await both.run({ once: true });
  expect(inFile(project)).toEqual(["ann 12"]);
  expect(calls.splice(0)).toEqual(["ann 5", "bob 1", "cy 3", "cy 3 withdrawn", "ann 12 after 5"]);
  expect(await both.verify()).toMatchObject({ ok: true });

  // The old config knows nothing of the new job.
  await project.app.takeover("bills", { from: "v2" });
  expect(inFile(project)).toEqual(["ann 6", "bob 1"]);
  await send(both, used("ann", 1));
  expect(calls).toEqual(["ann 7 after 12"]);
});

test("an effect that waits for settled rows is called for each once, by whichever job has it then", async () => {
  const { calls, keys, sink } = billing({ when: "complete", once: true });
  const [old, next] = versions([sink]);
  const project = await testProject({ jobs: [old, next] });
  await send(project.app, used("ann", 5, -5), used("bob", 5, -3));
  await project.app.takeover(next, { from: old });
  await project.app.advance(usage, hour(-1));
  await send(await project.another({ jobs: [next] }), used("ann", 1, -5));
  expect(calls).toEqual(["ann 5", "bob 10"]);
  expect(new Set(keys).size).toBe(2);
});

test("beside a live run, an effect makes its last calls for the old job before its first for the new", async () => {
  const bill = billing();
  const [old, next] = versions([bill.sink], { freshness: [{ every: "0ms" }] });
  const project = await testProject({ jobs: [old, next] });
  await send(project.app, used("ann", 5, 0));
  let release = () => {};
  bill.during = () =>
    new Promise<void>((resolve) => {
      release = resolve;
    });
  await project.live(async () => {
    await project.app.append(usage, [used("ann", 1, 0)]);
    await expect.poll(() => bill.calls, { timeout: 20_000 }).toHaveLength(2);
    await project.app.append(usage, [used("bob", 9, 0)]);
    await expect.poll(() => project.app.query(old), { timeout: 20_000 }).toHaveLength(2);
    const command = await project.another();
    await command.takeover(next, { from: old });
    await expect(command.takeover(old, { from: next })).rejects.toThrow("has yet to make its last calls");
    await project.app.append(usage, [used("ann", 1, 0)]);
    await expect
      .poll(() => project.app.query(next), { timeout: 20_000 })
      .toContainEqual(expect.objectContaining({ cents: 14 }));
    bill.during = () => {};
    release();
    await expect
      .poll(() => bill.calls, { timeout: 20_000 })
      .toEqual(["ann 5", "ann 6 after 5", "bob 9", "ann 14 after 6"]);
  });
});

test("a takeover that dies at any commit leaves all of the old rows or all of the new, and can be repeated", async () => {
  const [old, next] = versions([file]);
  const project = await testProject({ jobs: [old, next] });
  await send(project.app, used("ann", 5), used("bob", 1));
  const rowsOf = { bills: ["ann 5", "bob 1"], v2: ["ann 10"] };
  let [from, to] = ["bills", "v2"];
  let survived = 0;
  for (let hasDied = true; hasDied; survived++) {
    let commits = 0;
    const dying = await project.another({
      faults: {
        catalog: (real) => ({
          commit: (...args) => (++commits > survived ? Promise.reject(new Error("dead")) : real.commit(...args)),
        }),
      },
    });
    await dying.takeover(to, { from }).catch(() => {});
    hasDied = commits > survived;
    await dying.close();
    expect(Object.values(rowsOf)).toContainEqual(inFile(project));
    const [sink] = (await project.app.status()).jobs.find(({ name }) => name === to)?.sinks ?? [];
    if (inFile(project).join() !== rowsOf[to].join()) expect(sink?.fedBy ?? sink?.awaitsFill).toBeOneOf([from, true]);
    await project.internals.runtime.catalog.commit((draft) => {
      for (const name of draft.ids("lease")) draft.delete("lease", name);
    });
    await project.app.takeover(to, { from });
    expect(inFile(project)).toEqual(rowsOf[to]);
    [from, to] = [to, from];
  }
  expect(survived).toBeGreaterThan(5);
});

test("it replaces no sealed row with another, though the new job has been sealed too", async () => {
  const [old, next] = [bills({ sinks: [file] }), bills({ sinks: [file], replaces: "bills" }, { name: "v2" })];
  const project = await testProject({ jobs: [old, next] });
  await send(project.app, used("ann", 1, -5), used("bob", 5, -9));
  await project.app.seal(old, { to: hour(-8) });
  await send(project.app, used("bob", 100, -9));
  await project.app.seal(next, { to: hour(-8) });
  await expect(project.app.takeover(next, { from: old })).rejects.toThrow('the sealed rows of "bills", in 1 of them');
  expect(inFile(project)).toEqual(["ann 1", "bob 5"]);
});

test("it is refused, with a remedy, until it is safe", async () => {
  const bill = billing();
  const sinks = [file, bill.sink];
  const [old, next] = versions(sinks);
  const project = await testProject({ jobs: [old] });
  await send(project.app, ...Array.from({ length: 20 }, () => used("ann", 1, -5)), used("bob", 5, -9));
  const both = await project.another({ jobs: [old, next] });
  const taking = (app = both, from = "bills", name = "v2") => expect(app.takeover(name, { from })).rejects;
  await taking().toThrow('Job "v2" has not run, so it is not caught up. Run it beside "bills" first');
  await both.run({ once: true });
  await taking(both, "v2").toThrow("from itself");
  await taking(both, "bils").toThrow("The jobs that feed sinks are: bills.");
  await taking(await project.another({ jobs: [versions([])[1]] })).toThrow('It feeds "bill", "file:bills.json".');

  await send(project.app, used("ann", 1));
  await taking().toThrow(/Job "v2" is not caught up.*run --once/);
  await send(await project.another({ jobs: [next] }), used("ann", 1));
  await taking().toThrow(/Job "bills" is behind "v2".*--force/);
  await both.rerun(old);
  await taking().toThrow('Effect "bill" has calls waiting for job "bills".');
  await both.seal(old, { to: hour(-8) });
  await taking().toThrow(`run "continuum seal v2 --to ${hour(-8).toISOString()}"`);

  const totals = usage.window(tumbling("1h")).groupBy("customer");
  const renamed = totals.aggregate((row) => ({ total: sum(row.cents) }));
  const others = [
    job("renamed", renamed, { sinks: [jsonFileSink("bills.json")], replaces: "bills" }),
    bills({ sinks: [file], replaces: "bills", keep: "1h" }, { name: "brief" }),
  ];
  const app = await project.another({ jobs: others });
  await app.run({ once: true });
  await taking(app, "bills", "renamed").toThrow('Column "cents" is int in "bills", and missing from "renamed".');
  await taking(app, "bills", "brief").toThrow(/Job "brief" is a gap from .*"keep"/);
  expect(inFile(project)).toEqual(["ann 21", "bob 5"]);
  expect(await app.takeover("brief", { from: "bills", force: true })).toMatchObject({ left: ["bill"] });
  expect(inFile(project)).toEqual(["ann 22"]);
  expect(() => bills({ replaces: "bills" })).toThrow("It replaces itself.");
});
