import { countDistinct, job, quantile, stddev, stream, t, tumbling } from "continuum-pipeline";
import { expect } from "vitest";
import { Deployment } from "../../deployment.ts";

const visits = stream("visits", { columns: { user: t.string(), ms: t.int(), at: t.timestamp() }, time: "at" });
const daily = visits.window(tumbling("1d")).aggregate((visit) => ({
  users: countDistinct(visit.user),
  median: quantile(visit.ms, 0.5),
  spread: stddev(visit.ms),
}));
const visit = (ms: number) => ({ user: `user-with-a-long-name-${ms}`, ms, at: Date.UTC(2026, 0, 1) + (ms % 1000) });

/** One group has `size` different values at 64 MiB, and then one more. No work may fail and be tried again. */
export async function expectManyValuesToSpill(size: number): Promise<void> {
  const deployment = new Deployment();
  const app = await deployment.open({ jobs: [job("daily", daily)], memory: "64MiB" });
  await app.append(
    visits,
    Array.from({ length: size }, (_, ms) => visit(ms)),
  );
  await app.run({ once: true });
  expect(await app.query("daily")).toMatchObject([{ users: size, median: (size - 1) / 2 }]);
  await app.append(visits, [visit(size)]);
  await app.run({ once: true });
  const spread = expect.closeTo(Math.sqrt(((size + 1) * (size + 2)) / 12), 4);
  expect(await app.query("daily")).toMatchObject([{ users: size + 1, median: size / 2, spread }]);
  expect(deployment.complaints).toEqual([]);
}
