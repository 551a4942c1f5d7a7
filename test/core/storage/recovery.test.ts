import { embeddedLog } from "continuum-pipeline";
import { expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { Deployment, eventually, live, streamStatus, totals } from "../deployment.ts";
import { HeldLog } from "../held-log.ts";
import { during, expectedTotals, hour, hourly, readings } from "../readings.ts";

const archive = { segmentSize: "32KiB" };
const backlog = during(0, 12, 500);

test("a restart shows the head first, works backwards beside new records, and ends as an in-order run does", async () => {
  const log = new HeldLog(embeddedLog({ partitions: 1 }));
  const deployment = new Deployment();
  const app = await deployment.open({ log, jobs: [hourly(readings({ archive }))] });
  const all = [...backlog];
  const sendMore = async () => {
    const next = { sensor: "new", value: 1, at: hour(12 + all.length / 100_000) };
    all.push(next);
    await app.append("readings", [next]);
  };
  await app.append("readings", backlog);
  log.allows = ({ from }) => from >= 4000;
  await live(app, async () => {
    await sendMore();
    await eventually(() => totals(app, { from: hour(9) })).toEqual(expectedTotals(all.slice(4500)));
    expect(await totals(app, { to: hour(8) })).toEqual({});
    const [waiting] = (await app.status()).jobs[0]?.ranges ?? [];
    expect(waiting).toMatchObject({ status: "partial", reason: expect.stringMatching(/offsets .* not read yet/) });

    log.allows = ({ from }) => from >= 2000;
    await eventually(() => totals(app, { from: hour(6), to: hour(8) })).toEqual(expectedTotals(all.slice(3000, 4000)));
    const { unread, rate, secondsLeft } = await streamStatus(app);
    expect(unread).toBeGreaterThanOrEqual(2000);
    expect(unread).toBeLessThanOrEqual(3000);
    expect(rate).toBeGreaterThan(0);
    expect(secondsLeft).toBe(Math.ceil(unread / (rate ?? 0)));
    expect(await totals(app, { to: hour(4) })).toEqual({});
    await expect(totals(app, { to: hour(4), require: "complete" })).rejects.toThrow(/partial/);

    log.allows = () => true;
    await eventually(() => sendMore().then(() => totals(app, { to: hour(12), require: "complete" }))).toEqual(
      expectedTotals(backlog),
    );
    await eventually(() => totals(app)).toEqual(expectedTotals(all));
    await eventually(() => streamStatus(app)).toMatchObject({ unread: 0, rate: null, accepted: all.length });
  });
  expect(deployment.complaints).toEqual([]);

  const inOrder = await new Deployment().open({ jobs: [hourly(readings({ recovery: "oldest-first" }))] });
  await inOrder.append("readings", all);
  await inOrder.run({ once: true });
  expect(await app.query("hourly")).toEqual(await inOrder.query("hourly"));
});

test("oldest-first reads in order, and completes the past while the rest still waits", async () => {
  const log = new HeldLog(embeddedLog({ partitions: 1 }));
  const app = await new Deployment().open({ log, jobs: [hourly(readings({ archive, recovery: "oldest-first" }))] });
  await app.append("readings", backlog);
  log.allows = ({ from }) => from < 2000;
  await live(app, async () => {
    await eventually(() => totals(app, { to: hour(3), require: "complete" })).toEqual(
      expectedTotals(backlog.slice(0, 1500)),
    );
    expect(await totals(app, { from: hour(8) })).toEqual({});
    log.allows = () => true;
    await eventually(() => totals(app)).toEqual(expectedTotals(backlog));
  });
  const starts = log.reads.map(({ from }) => from);
  expect(starts.length).toBeGreaterThan(5);
  expect(starts).toEqual(starts.toSorted((a, b) => a - b));
});

test("a backlog moves the frontier as it is read, without waiting for the next look at a quiet log", async () => {
  const log = new HeldLog(embeddedLog({ partitions: 1 }));
  const app = await new Deployment().open({ log, jobs: [hourly(readings({ archive, recovery: "oldest-first" }))] });
  await app.append("readings", backlog);
  log.waitsForNews = true;
  await live(app, () =>
    eventually(() => totals(app, { to: hour(11), require: "complete" })).toEqual(
      expectedTotals(backlog.slice(0, 5500)),
    ),
  );
});

test("skipOlderThan leaves a loud gap, which a re-run beside the live run fills", async () => {
  const deployment = new Deployment();
  const config = () => ({ jobs: [hourly(readings({ archive, recovery: { skipOlderThan: "3h" } }))] });
  const [app, operator] = [await deployment.open(config()), await deployment.open(config())];
  await app.append("readings", backlog);
  await live(app, async () => {
    await eventually(() => streamStatus(app)).toMatchObject({
      unread: 0,
      holes: [{ kind: "skipped", fromOffset: "0" }],
    });
    // Nothing recent is skipped, and the cut needs a run of old records to be sure of.
    const cut = Number((await streamStatus(app)).holes[0]?.toOffset);
    expect(cut).toBeLessThanOrEqual(4499);
    expect(cut).toBeGreaterThanOrEqual(4499 - limits.skipEvidenceRecords);
    await eventually(() => totals(app)).toEqual(expectedTotals(backlog.slice(cut)));
    expect(deployment.complaints.join()).toMatch(/warn: Offsets 0 to \d+ of "readings", partition \d, were skipped/);
    await expect(totals(app, { to: hour(3), require: "complete" })).rejects.toThrow(/gap.*re-run/);

    // The frontier moves at the checkpoint after a read, and a re-run takes none.
    await eventually(async () => (await streamStatus(app)).frontier).not.toBeNull();
    const plan = await operator.rerun("hourly", { to: hour(9), dryRun: true });
    expect(plan.reads).toMatchObject([{ skippedOffsets: cut }]);
    await operator.rerun("hourly", { to: hour(9) });
    expect(await totals(operator, { to: hour(9), require: "complete" })).toEqual(
      expectedTotals(backlog.slice(0, 4500)),
    );
    await eventually(() => totals(app)).toEqual(expectedTotals(backlog));
    expect((await streamStatus(app)).holes).toEqual([]);
  });
});
