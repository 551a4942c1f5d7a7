import { embeddedLog, IncompleteError } from "continuum-pipeline";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { Deployment, eventually, live, statuses, streamStatus, totals } from "../deployment.ts";
import { during, expectedTotals, hour, hourly, readings } from "../readings.ts";

test("with progress by events, newer records complete a window and a late one revises it", async () => {
  const app = await new Deployment().open({ jobs: [hourly(readings({ lateness: "30m" }))] });
  const late = { sensor: "late", value: 100, at: hour(0.5) };
  await live(app, async () => {
    await app.append("readings", during(0, 3).slice(0, -2));
    await eventually(() => statuses(app)).toBe("complete provisional provisional");
    const refusal = await totals(app, { require: "complete" }).catch((error) => error);
    expect(refusal).toBeInstanceOf(IncompleteError);
    expect(refusal.message).toMatch(/provisional from 2024-03-01T01:00.*newer records arrive/);
    await app.append("readings", [...during(0, 3).slice(-2), late]);
    await eventually(() => totals(app, { to: hour(2), require: "complete" })).toEqual(
      expectedTotals([...during(0, 2), late]),
    );
  });
});

test("with progress by the clock, a quiet stream completes as time passes", async () => {
  const clock = new VirtualClock(hour(2));
  const app = await new Deployment(clock).open({ jobs: [hourly(readings({ progress: "clock", lateness: "10m" }))] });
  await app.append("readings", during(0, 2));
  await live(app, async () => {
    await eventually(() => statuses(app)).toBe("complete provisional");
    clock.advance("10m");
    await eventually(() => statuses(app)).toBe("complete complete");
  });
});

test("with manual progress, only advance completes anything", async () => {
  const app = await new Deployment().open({ jobs: [hourly(readings({ progress: "manual" }))] });
  await live(app, async () => {
    await app.append("readings", during(0, 3));
    await eventually(() => statuses(app)).toBe("provisional provisional provisional");
    expect((await app.status()).jobs[0]?.ranges[0]?.reason).toContain("continuum advance readings");
    await app.advance("readings", hour(2));
    await eventually(() => statuses(app)).toBe("complete complete provisional");
  });
});

test("a loss is named in the log, in status and in the catalog, and the run goes on until it is accepted", async () => {
  const clock = new VirtualClock(hour(2));
  const deployment = new Deployment(clock);
  const app = await deployment.open({ log: embeddedLog({ partitions: 1 }), jobs: [hourly()] });
  await app.append("readings", during(0, 2));
  await app.run({ once: true });
  await app.archive();
  clock.set(hour(3.5));
  await app.append("readings", during(2, 3));
  await (await deployment.connect(embeddedLog())).trim?.("readings", 0, 10);

  await live(app, async () => {
    const hole = { kind: "lost", partition: 0, fromOffset: "8", toOffset: "10" };
    await eventually(async () => (await streamStatus(app)).holes).toMatchObject([hole]);
    expect(deployment.complaints).toEqual([expect.stringMatching(/^error: Offsets 8 to 10 .* were lost/)]);
    clock.set(hour(6));
    await app.append("readings", during(4, 6));
    await eventually(() => statuses(app)).toBe("complete gap gap complete provisional");
    await expect(totals(app, { to: hour(5), require: "complete" })).rejects.toThrow(/offsets 8 to 10 .*--accept/);

    expect((await app.catalog("readings", { accept: true })).holes).toMatchObject([{ ...hole, accepted: true }]);
    expect(await statuses(app)).toBe("complete complete complete complete provisional");
    expect((await streamStatus(app)).holes).toEqual([]);
  });
  await app.run({ once: true });
  expect((await app.catalog("readings")).holes).toMatchObject([{ accepted: true }]);
});
