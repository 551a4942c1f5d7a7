import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { childScript } from "../../connectors/child-script.ts";
import { Deployment, eventually, live, totals } from "../deployment.ts";
import { during, expectedTotals, hour, hourly, readings } from "../readings.ts";

test("a second run stands by, and takes over from a killed one without waiting for its leases", async () => {
  // The standby's clock never reaches the leases' expiry, so only knowing of the death can free them.
  const clock = new VirtualClock("now-1d");
  const deployment = new Deployment(clock);
  const standby = await deployment.open({ jobs: [hourly()] });
  const owner = async () => (await standby.status()).jobs[0]?.owner?.split(" ").at(-1);
  await standby.append("readings", during(0, 2));
  const { child, exited } = childScript(new URL("run-until-killed.ts", import.meta.url), deployment.root);
  await eventually(() => totals(standby)).toEqual(expectedTotals(during(0, 2)));

  await live(standby, async () => {
    await eventually(() => deployment.logged.filter((line) => line.includes("Standing by"))).toHaveLength(2);
    expect(await owner()).toBe(String(child.pid));
    await standby.append("readings", during(2, 3));
    child.kill("SIGKILL");
    await exited;
    await standby.append("readings", during(3, 4));
    await eventually(() => {
      clock.advance("100ms");
      return totals(standby);
    }).toEqual(expectedTotals(during(0, 4)));
    expect(await owner()).toBe(String(process.pid));
  });
  expect(await owner()).toBeUndefined();
  expect(deployment.complaints).toEqual([]);
});

test("run --once beside a live run returns with everything up to date, however slow the levels", async () => {
  const deployment = new Deployment();
  const config = () => ({ jobs: [hourly(readings(), { freshness: [{ every: "1d" }] })] });
  const [first, second] = [await deployment.open(config()), await deployment.open(config())];
  await live(first, async () => {
    await eventually(async () => (await second.status()).jobs[0]?.owner).not.toBeNull();
    for (const to of [2, 4]) {
      await second.append("readings", during(to - 2, to));
      await second.run({ once: true });
      expect(await totals(second)).toEqual(expectedTotals(during(0, to)));
      expect(await totals(second, { to: hour(to - 1), require: "complete" })).toEqual(
        expectedTotals(during(0, to - 1)),
      );
    }
  });
});
