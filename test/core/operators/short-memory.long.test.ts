import { job, last, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { Deployment } from "../deployment.ts";

const visits = stream("visits", { columns: { user: t.int(), url: t.string(), at: t.timestamp() }, time: "at" });
const users = 400_000;
const urlOf = (visit) => `https://example.com/${String(visit).padStart(120, "x")}`;

test("the last text of each of 400,000 groups over all time is found in 64 MiB", async () => {
  const deployment = new Deployment();
  const latest = visits.groupBy("user").aggregate((visit) => ({ url: last(visit.url) }));
  const app = await deployment.open({ jobs: [job("latest", latest)], memory: "64MiB" });
  const all = Array.from({ length: 2 * users }, (_, n) => ({
    user: n % users,
    url: urlOf(n),
    at: Date.UTC(2026, 0, 1) + n,
  }));
  await app.append(visits, all);
  await app.run({ once: true });
  const rows = await app.query("latest");
  expect([rows.length, rows.every(({ user, url }) => url === urlOf(users + user))]).toEqual([users, true]);
  expect(deployment.complaints).toEqual([]);
});

test("a job copies 100,000 rows of 2 KB in 256 MiB", async () => {
  const deployment = new Deployment();
  const app = await deployment.open({ jobs: [job("copy", visits)], memory: "256MiB" });
  const wide = (n) => ({ user: n, url: urlOf(n).repeat(15), at: Date.UTC(2026, 0, 1) });
  await app.append(
    visits,
    Array.from({ length: 100_000 }, (_, n) => wide(n)),
  );
  await app.run({ once: true });
  expect(await app.sql('SELECT count(DISTINCT url) AS urls FROM "copy"')).toMatchObject({ rows: [{ urls: 100_000 }] });
  expect(deployment.complaints).toEqual([]);
});
