import { join } from "node:path";
import { effect, sqlite } from "continuum-pipeline";
import { expect, onTestFinished, test, vi } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import {
  brief,
  caughtUp,
  dailyOf,
  eastConfig,
  folder,
  hour,
  hourlyOf,
  order,
  orders,
  westHourly,
  westSite,
} from "./table-sites.ts";

test("a roll-up of another site's job follows its revisions, deletes and status, and is sent only what changed", async () => {
  const west = await westSite();
  await west.take(order(1, 10), order(1, 5, "south"), order(2, 20), order(9, 1));
  const east = await folder().open(eastConfig(west));
  expect(await caughtUp(east)).toEqual(["0: 36 provisional"]);
  expect(await brief(east, westHourly)).toEqual(await brief(east, "west/hourly"));

  await west.take(order(9, 2), order(25, 7));
  expect(await caughtUp(east)).toEqual(["0: 38 complete", "24: 7 provisional"]);
  await west.take(order(2, -20));
  expect(await caughtUp(east)).toEqual(["0: 18 complete", "24: 7 provisional"]);
  await east.run({ once: true });
  expect(west.link.sent).toEqual([4, 4, 2, 0]);

  expect(await brief(east, westHourly, { at: hour(1), require: "complete" })).toHaveLength(2);
  await expect(east.query("daily", { require: "complete" })).rejects.toThrow(/"west.hourly" copies is provisional too/);
  await expect(east.rerun("west.hourly")).rejects.toThrow(/copy of another site's table. Re-run its job at that site/);
  expect((await east.verify()).faults).toEqual([]);
});

test("new code at the other site reaches a roll-up, and calls none of its effects", async () => {
  const west = await westSite();
  const billed = [];
  const bill = effect("bill", {}, (row) => void billed.push(row.cents));
  const east = await folder().open(eastConfig(west, { jobs: [dailyOf(westHourly, { sinks: [bill] })] }));
  await east.run({ once: true });
  await west.take(order(1, 10), order(2, 1, "south"), order(25, 7));
  await east.run({ once: true });
  expect(billed.splice(0).sort()).toEqual([11, 7]);

  const doubled = hourlyOf(
    {},
    orders.extend(({ cents }) => ({ cents: cents.mul(2) })),
  );
  await west.deploy(doubled);
  await west.app.run({ once: true });
  expect(await caughtUp(east)).toEqual(["0: 11 outdated", "24: 14 outdated"]);
  await west.app.rerun("hourly");
  expect(await caughtUp(east)).toEqual(["0: 22 complete", "24: 14 provisional"]);
  await west.deploy(
    doubled,
    doubled.results().where(({ region }) => region.eq("north")),
  );
  expect(await caughtUp(east)).toEqual(["0: 20 complete", "24: 14 provisional"]);
  expect(billed).toEqual([]);

  await west.take(order(3, 1));
  await east.run({ once: true });
  expect(billed).toEqual([22]);
});

test("rows that expire at their site stay, and changes that expired unseen are a gap", async () => {
  const west = await westSite(hourlyOf({ keep: "30h" }));
  const day = (n) => Array.from({ length: 24 }, (_, at) => order(24 * n + at, 1));
  await west.take(...day(0), order(24, 1));
  const east = await folder().open(eastConfig(west));
  await east.run({ once: true });
  await west.take(...day(1).slice(1), order(48, 1));
  expect(await caughtUp(east)).toEqual(["0: 24 complete", "24: 24 complete", "48: 1 provisional"]);
  expect((await west.app.query("hourly", { to: hour(12) })).length).toBe(0);

  await west.take(...day(2).slice(1), ...day(3), order(96, 1));
  await west.app.run({ once: true });
  const statuses = (await caughtUp(east)).map((row) => row.replace(/^48: \d+/, "48:"));
  expect(statuses).toEqual(["0: 24 complete", "24: 24 complete", "48: gap", "72: 24 complete", "96: 1 provisional"]);
  await expect(east.query("daily", { from: hour(48), require: "complete" })).rejects.toThrow(/expired at its site/);
});

test("a copy in many replies resumes exactly after either site stops, whatever changes in between", async () => {
  const rowsMax = vi.spyOn(limits, "siteCopyRowsMax", "get").mockReturnValue(8);
  onTestFinished(() => rowsMax.mockRestore());
  const west = await westSite();
  await west.take(...Array.from({ length: 25 }, (_, at) => order(at, 1)));
  const place = folder();
  let east = await place.open(eastConfig(west));

  const stop = new AbortController();
  west.link.before = async ({ kind }) => {
    if (kind === "copy" && west.link.sent.length === 1) stop.abort();
  };
  await expect(east.run({ once: true, signal: stop.signal })).rejects.toThrow();
  await expect(east.query(westHourly, { to: hour(24), require: "complete" })).rejects.toThrow(
    /partial.*yet to be copied/,
  );

  // This record lands between the word of what has changed and the rows.
  west.link.before = async ({ kind }) => {
    if (kind !== "copy") return;
    west.link.before = async () => {};
    await west.take(order(0, 100));
  };
  east = await place.open(eastConfig(west));
  expect(await caughtUp(east)).toEqual(["0: 124 complete", "24: 1 provisional"]);
  expect(Math.max(...west.link.sent)).toBeLessThanOrEqual(12);

  west.link.before = () => Promise.reject(new Error("down"));
  expect(await caughtUp(east)).toEqual(["0: 124 complete", "24: 1 partial"]);
  expect(place.warnings).toEqual([
    expect.stringMatching(/newer rows of "west.hourly" are partial. Site "west" is down/),
  ]);
  west.link.before = async () => {};
  expect(await caughtUp(east)).toEqual(["0: 124 complete", "24: 1 provisional"]);
});

test("a site that is restored from a backup is copied anew, though its changes have the same numbers again", async () => {
  const west = await westSite();
  await west.take(order(1, 10), order(25, 7));
  const east = await folder().open(eastConfig(west));
  await east.run({ once: true });
  const backup = join(west.root, "backup");
  await west.app.backup(backup);
  await west.take(order(26, 1));
  await east.run({ once: true });

  await west.deploy(hourlyOf(), undefined, { catalog: sqlite({ path: "restored.sqlite" }) });
  await west.app.restore(backup);
  await west.take(order(2, 5));
  expect(await caughtUp(east)).toEqual(["0: 15 complete", "24: 8 provisional"]);
});

test("two live sites stay in step, and a run that ends waits for the live one", async () => {
  const west = await westSite();
  const east = await folder().open(eastConfig(west));
  const stop = new AbortController();
  const running = [west.app, east].map((app) => app.run({ signal: stop.signal }));
  const comesTo = (rows) => expect.poll(() => brief(east, "daily"), { timeout: 60_000 }).toEqual(rows);
  try {
    await west.app.append("orders", [order(1, 10)]);
    await comesTo(["0: 10 provisional"]);
    await west.app.append("orders", [order(1, 1)]);
    await comesTo(["0: 11 provisional"]);
    await west.take(order(25, 7));
    expect(await caughtUp(east)).toEqual(["0: 11 complete", "24: 7 provisional"]);
  } finally {
    stop.abort();
    await Promise.all(running);
  }
});
