import { count, job, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { eventStream } from "../../counting.ts";
import { testProject } from "../../project.ts";
import { checkRandomQueries } from "./random-queries.ts";

const day = (n: number): Date => new Date(Date.UTC(2026, 0, n));
const events = eventStream("events");

test("leaving out files never changes an answer", () => checkRandomQueries(1, 40));

test("a query fetches only the segments that its conditions on time allow", async () => {
  const fetched: string[] = [];
  const store = (real) => ({
    get(key: string, path: string) {
      fetched.push(key);
      return real.get(key, path);
    },
  });
  const project = await testProject({ streams: [events], faults: { store } });
  const days = [1, 2, 3, 4];
  for (const n of days) {
    await project.app.append(events, [{ at: day(n), k: "k", v: n }]);
    await project.run();
    await project.app.archive();
  }
  const { files } = await project.app.catalog(events, { files: true });
  expect(files).toHaveLength(days.length);

  const sinceSecond = `(now() - timestamptz '2026-01-02 12:00')`;
  const cases = {
    "from events where at >= '2026-01-02' and at < '2026-01-03'": [2],
    "from events where at::date = '2026-01-01' or date_trunc('day', at) in ('2026-01-04')": [1, 4],
    "from events where not (at between '2026-01-02' and '2026-01-03' or at > '2026-01-03')": [1],
    [`from events where at > now() - ${sinceSecond}`]: [3, 4],
    "with e(t) as (select at from events) from e where t::date > '2026-01-03'": [4],
    "from events x join events y using (k) where x.at::date = '2026-01-01' and y.at = '2026-01-03'": [1, 3],
    "from (from events where at::date = '2026-01-02') e, unnest([e.v, 1])": [2],
    "with events as (select 1) from events": [],
    "describe events": [],
    "from events where at < '2026-01-02' or v = 3": days,
  };
  for (const [query, expected] of Object.entries(cases)) {
    await project.reopen({ loseCache: true });
    fetched.length = 0;
    await project.app.sql(query);
    const isFetched = (n: number): boolean => fetched.some((key) => files[n - 1].path.endsWith(key));
    expect(days.filter(isFetched), query).toEqual(expected);
  }
});

test("a condition on a window's start or end narrows what is read of a job", async () => {
  const daily = job(
    "daily",
    events.window(tumbling("1d")).aggregate(() => ({ n: count() })),
  );
  const project = await testProject({ jobs: [daily] });
  await project.app.append(
    events,
    [1, 2, 3].map((n) => ({ at: day(n), k: null, v: n })),
  );
  await project.run();

  // The last day is provisional, so a query that read it would be refused.
  for (const where of ["windowStart < '2026-01-03'", "windowEnd <= '2026-01-03'"]) {
    const { rows } = await project.app.sql(`select sum(n) as n from daily where ${where}`, { require: "complete" });
    expect(rows).toEqual([{ n: 2 }]);
  }
  await expect(project.app.sql("from daily where windowEnd <= '2026-01-04'", { require: "complete" })).rejects.toThrow(
    '"daily" is provisional from 2026-01-03',
  );
});

test("rows from other code are not left out by their event time, since their time column may have another", async () => {
  const project = await testProject({
    jobs: [
      job(
        "copy",
        events.extend((row) => ({ at: row.at.plus("10d") })),
      ),
    ],
  });
  await project.app.append(events, [{ at: day(1), k: null, v: 1 }]);
  await project.run();

  const changed = await project.another({ jobs: [job("copy", events)] });
  expect((await changed.sql("select v from copy where at::date = '2026-01-11'")).rows).toEqual([{ v: 1 }]);
});
