import { count, job, max, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { catalogRows } from "../catalog-rows.ts";
import { Deployment, eventually, live, statuses, totals } from "../deployment.ts";
import { during, expectedTotals, hour, hourly, readings } from "../readings.ts";

const history = during(0, 4);
const late = { sensor: "late", value: 100, at: hour(1.1) };

async function deployed() {
  const deployment = new Deployment();
  const old = await deployment.open({ jobs: [hourly()] });
  await old.append("readings", history);
  await old.run({ once: true });
  return { deployment, old };
}

test("a new version stops the old process, recomputes what was open, and going back takes rollback", async () => {
  const { deployment, old } = await deployed();
  const stopped = old.run().catch((error: Error) => error.message);
  await eventually(async () => (await old.status()).jobs[0]?.owner).not.toBeNull();
  const next = await deployment.open({ jobs: [hourly(readings(), {}, 4)] });
  await live(next, async () => {
    expect(await stopped).toMatch(/is now at version .* start it again with the new code/);
    await eventually(() => totals(next)).toEqual({ ...expectedTotals(history), ...expectedTotals(during(3, 4), 4) });
    expect(await statuses(next)).toBe("outdated outdated outdated provisional");

    await next.append("readings", [late]);
    await eventually(() => statuses(next)).toBe("outdated complete outdated provisional");
    expect(await totals(next, { from: hour(1), to: hour(2) })).toEqual(expectedTotals([...during(1, 2), late], 4));
  });
  await expect(old.run()).rejects.toThrow(/--rollback/);
  await expect(old.rerun("hourly")).rejects.toThrow(/--rollback/);
  await old.run({ once: true, rollback: true });
  expect(await statuses(old)).toBe("complete outdated complete provisional");
  await old.rerun("hourly");
  expect(await totals(old)).toEqual(expectedTotals([...history, late]));
});

test("old processes stop though no refresh is due, whether they own the job or stand by", async () => {
  const { deployment } = await deployed();
  const slow = () => deployment.open({ jobs: [hourly(readings(), { freshness: [{ every: "1d" }] })] });
  const ends: string[] = [];
  for (const app of [await slow(), await slow()]) app.run().catch((error: Error) => ends.push(error.message));
  await eventually(() => deployment.logged.join()).toMatch(/Standing by: .* job "hourly"/);
  const next = await deployment.open({ jobs: [hourly(readings(), {}, 4)] });
  await live(next, async () => {
    await eventually(() => ends.join()).toMatch(/is now at version.*is now at version/);
    await eventually(() => statuses(next)).toBe("outdated outdated outdated provisional");
  });
});

test("onChange: rebuild recomputes history with no command", async () => {
  const { deployment } = await deployed();
  const next = await deployment.open({ jobs: [hourly(readings(), { onChange: "rebuild" }, 4)] });
  await live(next, () => eventually(() => totals(next)).toEqual(expectedTotals(history, 4)));
  expect(await statuses(next)).toBe("complete complete provisional");
});

test("a job whose columns changed reads across old and new results", async () => {
  const { deployment } = await deployed();
  const peaks = readings()
    .window(tumbling("1h"))
    .aggregate((reading) => ({ readings: count(), peak: max(reading.value) }));
  const next = await deployment.open({ jobs: [job("hourly", peaks)] });
  await live(next, () => eventually(() => statuses(next)).toBe("outdated outdated outdated provisional"));
  const rows = await next.query("hourly");
  expect(rows.map(({ readings, peak }) => [readings, peak])).toEqual([
    [4, null],
    [4, null],
    [4, null],
    [4, 6],
  ]);
  expect(rows[0]).not.toHaveProperty("total");
  expect(await next.rerun("hourly")).toMatchObject({ added: 0, changed: 3, removed: 0 });
});

test("a dry run shows the widened range, each tier's share and the difference, and registers nothing", async () => {
  const { deployment, old } = await deployed();
  await old.archive();
  await old.append("readings", [late]);
  await old.run({ once: true });
  const before = catalogRows(deployment.directory);
  const next = await deployment.open({ jobs: [hourly(readings(), {}, 4)] });
  expect(await next.rerun("hourly", { from: hour(0.5), to: hour(1.5), dryRun: true })).toMatchObject({
    from: hour(0).toISOString(),
    to: hour(2).toISOString(),
    reads: [{ stream: "readings", archiveRows: 8, logRows: 1, segments: 1 }],
    added: 0,
    changed: 1,
    removed: 1,
  });
  await Promise.all([next.status(), next.query("hourly")]);
  expect(catalogRows(deployment.directory)).toEqual(before);
});

test("readers see all of a re-run or none while records keep coming, and a second one changes nothing", async () => {
  const { deployment } = await deployed();
  const config = () => ({ jobs: [hourly(readings(), {}, 4)] });
  const [next, operator] = [await deployment.open(config()), await deployment.open(config())];
  const range = { from: hour(0), to: hour(3) };
  const [before, after] = [expectedTotals(during(0, 3)), expectedTotals(during(0, 3), 4)];
  const all = [...history];
  await live(next, async () => {
    let swapped = false;
    const rerun = operator.rerun("hourly", range).finally(() => {
      swapped = true;
    });
    while (!swapped) {
      all.push({ sensor: "new", value: 9, at: hour(4 + all.length / 1000) });
      await next.append("readings", all.slice(-1));
      expect([before, after]).toContainEqual(await totals(next, range));
    }
    expect(await rerun).toMatchObject({ added: 0, changed: 2, removed: 1 });
    expect(await totals(next, range)).toEqual(after);
    expect(await operator.rerun("hourly", range)).toMatchObject({ added: 0, changed: 0, removed: 0 });
    await eventually(() => totals(next)).toEqual(expectedTotals(all, 4));
  });
  expect(deployment.complaints).toEqual([]);
});

test("a re-run with new code for one job stops only that job, and /healthz says so until it is rolled back", async () => {
  const deployment = new Deployment();
  const config = (minimum?: number) => {
    const source = readings();
    return { jobs: [hourly(source, {}, minimum), job("copy", source)] };
  };
  const [old, fixed] = [await deployment.open(config()), await deployment.open(config(4))];
  const { url } = await old.serve({ port: 0 });
  const health = () => fetch(`${url}/healthz`).then(async (reply) => `${reply.status} ${await reply.text()}`);
  await old.append("readings", history);
  await live(old, async () => {
    await eventually(() => totals(old)).toEqual(expectedTotals(history));
    await fixed.rerun("hourly");
    await eventually(() => deployment.complaints).toEqual([expect.stringMatching(/^error: Job "hourly" is now at/)]);
    expect(await health()).toMatch(/^503 .*hourly.* is now at version .* start it again with the new code/);

    await old.append("readings", [late]);
    await eventually(() => old.query("copy")).toHaveLength(history.length + 1);
    expect(await totals(fixed)).toEqual(expectedTotals(history, 4));

    await old.rerun("hourly", { rollback: true });
    await old.append("readings", [late]);
    await eventually(() => totals(old)).toEqual(expectedTotals([...history, late, late]));
    expect(await health()).toMatch(/^200/);
  });
});
