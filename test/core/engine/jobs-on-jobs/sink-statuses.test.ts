import { count, job } from "continuum-pipeline";
import { expect, test } from "vitest";
import { eventually } from "../../counting.ts";
import { testProject } from "../../project.ts";
import { during, readings } from "../../readings.ts";

/** It keeps each row's status, by the rule that the docs give. */
function statusSink() {
  const rows = new Map();
  const deliver = async ({ changes, statuses }) => {
    for await (const batch of changes)
      for (const { id, time, row } of batch) {
        if (row) rows.set(id, { time, status: row._status });
        else rows.delete(id);
      }
    for (const { from, to, status } of statuses)
      for (const row of rows.values()) if (from <= row.time && row.time < to) row.status = status;
  };
  const sink = { kind: "sink", name: "table", statuses: true, connect: async () => ({ deliver, async close() {} }) };
  return { sink, statuses: () => [...rows.values()].map(({ status }) => status) };
}

test("a sink hears when only another job's rows that cover all time change status", async () => {
  const source = readings();
  const all = source.groupBy().aggregate(() => ({ readings: count() }));
  const total = job("total", all, { freshness: [{ every: "0ms" }] });
  const { sink, statuses } = statusSink();
  const copy = job("copy", total.results(), { freshness: [{ every: "1h" }], sinks: [sink] });
  const project = await testProject({ jobs: [total, copy] });
  await project.app.append(source, during(0, 2));
  await project.run();
  expect(statuses()).toEqual(["provisional"]);
  await project.live(async () => {
    // The first refresh of a run doesn't wait for its freshness level, and may take in the first records.
    await eventually(async () => {
      await project.app.append(source, during(2, 3));
      return (await project.app.query(copy)).map(({ _status }) => _status);
    }).toEqual(["stale"]);
    // Once the job above is up to date, nothing is stale but the row.
    await eventually(() => project.app.query(total)).toMatchObject([{ _status: "provisional" }]);
    await eventually(statuses).toEqual(["stale"]);
  });
  await project.run();
  expect(statuses()).toEqual(["provisional"]);
});
