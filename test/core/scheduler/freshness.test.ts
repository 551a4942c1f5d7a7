import { embeddedLog, job, t } from "continuum-pipeline";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { Deployment, eventually, live, statuses, streamStatus, totals } from "../deployment.ts";
import { during, expectedTotals, hour, hourly, readings } from "../readings.ts";

test("a slow level lags and says so, and one query spans the levels with no gap or overlap", async () => {
  const clock = new VirtualClock();
  const freshness = [{ age: "1h", every: "50ms" }, { age: "3h", every: "1h" }, { every: "1d" }];
  const app = await new Deployment(clock).open({ jobs: [hourly(readings(), { freshness })] });
  const history = during(0, 6);
  const late = [0.1, 3.1, 5.1].map((at) => ({ sensor: "late", value: 100, at: hour(at) }));
  const moving = () => {
    clock.advance("100ms");
    return totals(app);
  };
  await app.append("readings", history);
  await app.run({ once: true });
  await live(app, async () => {
    // Every level has had its first turn once this shows.
    history.push({ sensor: "first", value: 1, at: hour(5.8) });
    await app.append("readings", history.slice(-1));
    await eventually(moving).toEqual(expectedTotals(history));

    await app.append("readings", late);
    await eventually(moving).toEqual(expectedTotals([...history, ...late.slice(2)]));
    expect(await statuses(app)).toBe("stale complete complete stale complete provisional");
    clock.advance("1h");
    await eventually(moving).toEqual(expectedTotals([...history, ...late.slice(1)]));
    clock.advance("1d");
    await eventually(moving).toEqual(expectedTotals([...history, ...late]));
    expect(await statuses(app)).toBe("complete complete complete complete complete provisional");
  });
});

test("a range that is a gap still takes in a late record, when its slow level has its turn", async () => {
  const clock = new VirtualClock();
  const deployment = new Deployment(clock);
  const log = embeddedLog({ partitions: 1 });
  const freshness = [{ age: "1h", every: "50ms" }, { every: "1h" }];
  const app = await deployment.open({ log, jobs: [hourly(readings(), { freshness })] });
  await app.append("readings", during(0, 1).slice(0, 1));
  await app.run({ once: true });
  await app.archive();
  // The log drops the second record before it is read, which makes the first hour a gap.
  await app.append("readings", during(0, 6).slice(1));
  await (await deployment.connect(log)).trim?.("readings", 0, 2);
  const kept = during(0, 6).toSpliced(1, 1);
  const moving = () => {
    clock.advance("100ms");
    return totals(app);
  };
  await app.run({ once: true });
  await live(app, async () => {
    // Every level has had its first turn once this shows.
    kept.push({ sensor: "first", value: 1, at: hour(5.8) });
    await app.append("readings", kept.slice(-1));
    await eventually(moving).toEqual(expectedTotals(kept));

    const [old, recent] = [0.1, 5.9].map((at) => ({ sensor: "late", value: 100, at: hour(at) }));
    await app.append("readings", [old, recent]);
    await eventually(moving).toEqual(expectedTotals([...kept, recent]));
    expect(await statuses(app)).toMatch(/^gap /);
    clock.advance("1h");
    await eventually(moving).toEqual(expectedTotals([...kept, recent, old]));
    expect(await statuses(app)).toMatch(/^gap /);
  });
});

test("editing the levels computes nothing again, and a late record only its own time", async () => {
  const deployment = new Deployment();
  const seen: number[] = [];
  const copies = (freshness: { age?: string; every: string }[]) => {
    const copied = readings().map({ value: t.int() }, ({ value }) => {
      seen.push(value);
      return { value };
    });
    return job("copies", copied, { freshness });
  };
  const first = await deployment.open({ jobs: [copies([{ every: "1s" }])] });
  await first.append("readings", during(0, 6));
  await first.run({ once: true });
  expect(seen.splice(0)).toHaveLength(24);

  const edited = await deployment.open({ jobs: [copies([{ age: "2h", every: "50ms" }, { every: "200ms" }])] });
  await live(edited, async () => {
    await edited.append("readings", [{ sensor: "late", value: 100, at: hour(-24 * 400) }]);
    await eventually(() => edited.query("copies")).toHaveLength(25);
  });
  expect(seen).toEqual([100]);
  expect((await edited.query("copies")).map((row) => row._status)).not.toContain("outdated");
});

test("keep expires old results, a late record doesn't bring them back, and a longer keep does", async () => {
  const clock = new VirtualClock();
  const deployment = new Deployment(clock);
  const app = await deployment.open({ jobs: [hourly(readings(), { keep: "2h" })] });
  const late = { sensor: "late", value: 100, at: hour(0.5) };
  await app.append("readings", during(0, 6));
  await app.run({ once: true });
  expect(await totals(app)).toEqual(expectedTotals(during(3, 6)));
  await live(app, async () => {
    await app.append("readings", [late, ...during(6, 8)]);
    await eventually(() => totals(app, { from: hour(5) })).toEqual(expectedTotals(during(5, 8)));
    await eventually(() => {
      clock.advance("1s");
      return totals(app);
    }).toEqual(expectedTotals(during(5, 8)));
  });
  expect((await streamStatus(app)).accepted).toBe(33);
  await expect(totals(app, { from: hour(0), to: hour(1), require: "complete" })).rejects.toThrow(/"keep"/);

  const longer = await deployment.open({ jobs: [hourly()] });
  await live(longer, () => eventually(() => totals(longer)).toEqual(expectedTotals([late, ...during(0, 8)])));
});
